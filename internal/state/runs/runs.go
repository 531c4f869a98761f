// Package runs lays out muster's state folder, and finds what is in it.
//
//	runs/ID/          one run: its settings, journal, long output, change record, patches and waiting orders
//	projects/NAME/    one project: its private git store and its slots
//	claims/HASH       a lock on an output file, a branch or a batch that a run is at work on
//	evals/ID/         one evaluation, with a state folder for each of its trials
package runs

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text"
)

// State is the path of the state folder.
type State string

// Run is one run's folder.
type Run struct {
	ID, Dir string
	// Project, Task and Started are zero if the journal cannot be read.
	Project string
	Task    string
	Started time.Time
}

// Output is the folder of the run's long output.
func (r Run) Output() string { return filepath.Join(r.Dir, "output") }

// Nested is the folder in which the changes of an agent's own workers are measured.
func (r Run) Nested(agent string) string { return filepath.Join(r.Dir, "nested", agent) }

// Outside is the folder in which an agent's outside programs keep their state.
func (r Run) Outside(agent string) string { return filepath.Join(r.Dir, "outside", agent) }

// Create makes the folder of a new run, and holds it until release is called.
func (s State) Create(project string) (run Run, release func() error, err error) {
	return s.CreateAs(project, NewID())
}

// NewID returns an id that no run has.
func NewID() string {
	return time.Now().UTC().Format(idTime) + strings.ToLower(rand.Text()[:6])
}

// IsID reports whether id has the form of those that [NewID] returns.
func IsID(id string) bool { return idForm().MatchString(id) }

var idForm = text.Regexp(`^\d{8}-\d{6}-[a-z2-7]{6}$`)

// idTime is the layout of the time with which an id starts.
const idTime = "20060102-150405-"

// CreateAs is [State.Create] for a run that has its id already, as from another machine.
func (s State) CreateAs(project, id string) (run Run, release func() error, err error) {
	run = Run{ID: id, Project: project, Started: time.Now().UTC()}
	run.Dir = filepath.Join(string(s), "runs", run.ID)
	if err := os.MkdirAll(run.Dir, 0o700); err != nil {
		return run, nil, fmt.Errorf("create the run's folder: %w; set XDG_STATE_HOME to a folder that you can write", err)
	}
	release, err = run.Hold()
	return run, release, err
}

// lockRetryDelay outlasts the moment for which [Run.Alive] takes the lock.
const lockRetryDelay = 20 * time.Millisecond

func (r Run) lock() *flock.Flock { return flock.New(filepath.Join(r.Dir, "lock")) }

// Hold claims the run until release is called. It fails if another caller holds the run.
func (r Run) Hold() (release func() error, err error) {
	lock := r.lock()
	held, err := lock.TryLock()
	if err == nil && !held {
		time.Sleep(lockRetryDelay)
		held, err = lock.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", r.ID, err)
	}
	if !held {
		return nil, fmt.Errorf("run %s: it is still running; wait for it, or stop it", r.ID)
	}
	return lock.Close, nil
}

// Alive reports whether some process holds the run.
func (r Run) Alive() bool {
	lock := r.lock()
	free, lockErr := lock.TryRLock()
	closeErr := lock.Close()
	return lockErr == nil && closeErr == nil && !free
}

// In reports whether the run belongs to the project at an absolute path.
func (r Run) In(project string) bool { return ondisk.Resolve(r.Project) == ondisk.Resolve(project) }

// List returns every run, newest first.
func (s State) List() []Run {
	root := filepath.Join(string(s), "runs")
	entries, _ := os.ReadDir(root) // no folder, no runs
	var runs []Run
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		run := Run{ID: entry.Name(), Dir: filepath.Join(root, entry.Name())}
		run.readStart()
		var move moved
		if err := run.Load(movedFile, &move, &move.Version); err == nil {
			run.Project = move.Project
		}
		runs = append(runs, run)
	}
	slices.SortFunc(runs, func(a, b Run) int { return b.Started.Compare(a.Started) })
	return runs
}

// Find returns the run whose id is, starts with or ends with id. For "" it is the project's latest.
func (s State) Find(project, id string) (Run, error) {
	found := slices.DeleteFunc(s.List(), func(r Run) bool {
		if id == "" {
			return !r.In(project)
		}
		return !strings.HasPrefix(r.ID, id) && !strings.HasSuffix(r.ID, id)
	})
	switch {
	case len(found) == 0 && id == "":
		return Run{}, fmt.Errorf("there is no run for %s; use the folder that the run had, or name the run", project)
	case len(found) == 0:
		return Run{}, fmt.Errorf("there is no run %q in %s", id, filepath.Join(string(s), "runs"))
	case len(found) > 1 && id != "":
		return Run{}, fmt.Errorf("%q fits %d runs, such as %s and %s; give more of the id", id, len(found), found[0].ID, found[1].ID)
	}
	return found[0], nil
}

// JournalFile is the journal's name in its run's folder.
const JournalFile = "journal.jsonl"

// readStart sets Project, Task and Started from the journal's first record, which has them in every format version.
// It sets none if the journal does not start with a run.
func (r *Run) readStart() {
	file, err := os.Open(filepath.Join(r.Dir, JournalFile))
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	var start struct {
		Time time.Time
		Run  struct{ Dir, Task string }
	}
	line, err := bufio.NewReader(file).ReadBytes('\n')
	if err == nil && json.Unmarshal(line, &start) == nil && start.Run.Dir != "" {
		r.Project = start.Run.Dir
		r.Task = start.Run.Task
		r.Started = start.Time
	}
}
