// Package runs lays out muster's state folder, and finds what is in it.
//
//	runs/ID/          one run: its settings, journal, long output, change record and patches
//	projects/NAME/    one project: its private git store and its slots
//	evals/ID/         one evaluation, with a state folder for each of its trials
package runs

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// State is the path of the state folder.
type State string

// Run is one run's folder.
type Run struct {
	ID, Dir string
	// Project and Started are zero if the journal cannot be read.
	Project string
	Started time.Time
}

// Output is the folder of the run's long output.
func (r Run) Output() string { return filepath.Join(r.Dir, "output") }

// Nested is the folder in which the changes of an agent's own workers are measured.
func (r Run) Nested(agent string) string { return filepath.Join(r.Dir, "nested", agent) }

// ErrAlive reports a run that some process is still working on.
var ErrAlive = errors.New("it is still running; wait for it, or stop it")

// Create makes the folder of a new run, and holds it until release is called.
func (s State) Create(project string) (run Run, release func() error, err error) {
	return s.CreateAs(project, newID())
}

func newID() string {
	return time.Now().UTC().Format(idTime) + strings.ToLower(rand.Text()[:6])
}

const idTime = "20060102-150405-"

// CreateAs is [State.Create] for a run that has its id from another machine.
func (s State) CreateAs(project, id string) (run Run, release func() error, err error) {
	run = Run{ID: id, Project: project, Started: time.Now().UTC()}
	run.Dir = filepath.Join(string(s), "runs", run.ID)
	if err := os.MkdirAll(run.Dir, 0o700); err != nil {
		return run, nil, fmt.Errorf("create the run's folder: %w; set XDG_STATE_HOME to a folder that you can write", err)
	}
	release, err = run.Hold()
	return run, release, err
}

// lookTime outlasts the moment for which [Run.Alive] takes the lock.
const lookTime = 20 * time.Millisecond

// Hold claims the run for this caller, or fails with [ErrAlive].
func (r Run) Hold() (release func() error, err error) {
	lock := flock.New(filepath.Join(r.Dir, "lock"))
	held, err := lock.TryLock()
	if err == nil && !held {
		time.Sleep(lookTime)
		held, err = lock.TryLock()
	}
	if err == nil && !held {
		err = ErrAlive
	}
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", r.ID, err)
	}
	return lock.Close, nil
}

// Alive reports whether some process holds the run.
func (r Run) Alive() bool {
	lock := flock.New(filepath.Join(r.Dir, "lock"))
	free, err := lock.TryRLock()
	return errors.Join(err, lock.Close()) == nil && !free
}

// In reports whether the run belongs to the project at an absolute path.
func (r Run) In(project string) bool { return canonical(r.Project) == canonical(project) }

// List returns every run, newest first.
func (s State) List() []Run {
	root := filepath.Join(string(s), "runs")
	entries, _ := os.ReadDir(root) // no folder, no runs
	var runs []Run
	for _, entry := range entries {
		run := Run{ID: entry.Name(), Dir: filepath.Join(root, entry.Name())}
		if first, err := readJournalStart(run.Dir); err == nil {
			run.Project, run.Started = first.Run.Dir, first.Time
		}
		if to := (moved{}); run.Load(movedFile, &to, &to.Version) == nil {
			run.Project = to.Project
		}
		if entry.IsDir() {
			runs = append(runs, run)
		}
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

func canonical(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return resolved
	}
	return path
}

// Project is the path of a project's folder in the state folder.
type Project string

// Project returns the folder for the project at an absolute path.
func (s State) Project(path string) Project {
	sum := sha256.Sum256([]byte(canonical(path)))
	return Project(filepath.Join(string(s), "projects", fmt.Sprintf("%x", sum[:6])))
}

// Store is the folder of the project's private git store.
func (p Project) Store() string { return filepath.Join(string(p), "store") }

// Slots is the folder of the project's slots.
func (p Project) Slots() string { return filepath.Join(string(p), "slots") }

// Verifiers is the folder of the slots in which only verification runs, so that it never sees a worker's leftovers.
func (p Project) Verifiers() string { return filepath.Join(string(p), "verifiers") }

// Checkout returns the top of the repository in a slot or verifier that holds dir.
// It goes by the path alone, since what is on disk there is a worker's to change.
func (p Project) Checkout(dir string) (top string, ok bool) {
	const depth = 4 // slots/N/tree/NAME
	rel, err := filepath.Rel(string(p), dir)
	parts := strings.Split(rel, string(filepath.Separator))
	if err != nil || !filepath.IsLocal(rel) || len(parts) < depth {
		return "", false
	}
	return filepath.Join(string(p), filepath.Join(parts[:depth]...)), true
}

// BuildCache is where the project's sandboxed commands keep their caches.
// Projects do not share one, so that one cannot plant a result for another.
func (p Project) BuildCache(cacheDir string) string {
	return filepath.Join(cacheDir, "build", filepath.Base(string(p)))
}

// The lock lies beside the folder, so that it outlives the folder's removal.
func (p Project) lock() *flock.Flock { return flock.New(string(p) + ".lock") }

// Use keeps the store from being cleaned until release is called. Any number may use it at once.
func (p Project) Use() (release func() error, err error) {
	if err := os.MkdirAll(filepath.Dir(string(p)), 0o700); err != nil {
		return nil, err
	}
	lock := p.lock()
	return lock.Close, lock.RLock()
}

// Own is [Project.Use] for one caller alone. It reports false if the project is in use.
func (p Project) Own() (release func() error, ok bool) {
	lock := p.lock()
	ok, err := lock.TryLock()
	return lock.Close, ok && err == nil
}

// Projects lists the folders of all projects.
func (s State) Projects() []Project {
	root := filepath.Join(string(s), "projects")
	entries, _ := os.ReadDir(root) // no folder, no projects
	var projects []Project
	for _, entry := range entries {
		if entry.IsDir() {
			projects = append(projects, Project(filepath.Join(root, entry.Name())))
		}
	}
	return projects
}
