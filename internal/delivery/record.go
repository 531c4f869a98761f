// Package delivery keeps the record of what a run changed, and takes that change to the
// user: to the working tree, to a branch or to a patch, and back again.
package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/muster/muster/internal/gitstore"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/orchestrator"
)

const (
	recordFile    = "change.json"
	recordVersion = 1
)

// Record is a run's change, as commits of its project's store. It is saved before anything
// that it describes is acted on, so that it also serves after a crash.
type Record struct {
	Version int `json:"version"`
	// Store names the project's folder in the state folder.
	Store string `json:"store"`
	// Start is the user's tree when the first writer began; Head and Branch are what it stood on.
	Start  string `json:"start"`
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Tip has everything that landed, and Verify is its verdict, if it has one.
	Tip    string               `json:"tip"`
	Verify orchestrator.Verdict `json:"verify,omitempty"`
	// Delivered is the last commit that reached the user whole, and To says where.
	Delivered string `json:"delivered,omitempty"`
	To        string `json:"to,omitempty"`
	// Writes are the deliveries to the working tree that have not been undone.
	Writes []Write `json:"writes,omitempty"`
	// Patches are the files in the run's patches folder: work that is nowhere else.
	Patches []string `json:"patches,omitempty"`
}

// Write is the user's tree before and after one delivery.
type Write struct {
	Before string `json:"before"`
	After  string `json:"after"`
	// Whole is the commit that was delivered, if no part of it conflicted.
	Whole string `json:"whole,omitempty"`
}

// Load reads a run's record. The error is [os.ErrNotExist] if no writer had a slot in it.
func Load(run runs.Run) (Record, error) {
	var r Record
	path := filepath.Join(run.Dir, recordFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if r.Version > recordVersion {
		return r, fmt.Errorf("%s was written by a newer muster; upgrade to use it", path)
	}
	return r, nil
}

// Recorded reports whether a run has a record.
func Recorded(run runs.Run) bool {
	_, err := Load(run)
	return !errors.Is(err, os.ErrNotExist)
}

// Undelivered reports whether the run holds work that the user does not have.
func (r Record) Undelivered() bool {
	return len(r.Patches) > 0 || r.Tip != r.Start && r.Tip != r.Delivered
}

// Commits lists what the store must keep for the record.
func (r Record) Commits() []string {
	commits := []string{r.Start, r.Tip}
	for _, w := range r.Writes {
		commits = append(commits, w.Before, w.After)
	}
	return commits
}

// Change is a [Record] with the store that it refers to. It is safe for concurrent use, and must be closed.
type Change struct {
	Store   *gitstore.Store
	run     runs.Run
	release func() error

	mu     sync.Mutex
	record Record
}

func open(ctx context.Context, state runs.State, run runs.Run, env []string) (*Change, error) {
	project := state.Project(run.Project)
	release, err := project.Use()
	if err != nil {
		return nil, err
	}
	store, err := gitstore.Open(ctx, gitstore.Options{Project: run.Project, Dir: project.Store(), Env: env, Exclude: []string{string(state)}})
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return &Change{Store: store, run: run, release: release}, nil
}

// Begin starts a run's change from the user's tree as it is.
func Begin(ctx context.Context, state runs.State, run runs.Run, env []string) (*Change, gitstore.Snapshot, error) {
	c, err := open(ctx, state, run, env)
	if err != nil {
		return nil, gitstore.Snapshot{}, err
	}
	start, err := c.Store.Snapshot(ctx)
	if err == nil {
		err = c.Update(func(r *Record) {
			*r = Record{Version: recordVersion, Store: filepath.Base(string(state.Project(run.Project))),
				Start: start.Commit, Head: start.Head, Branch: start.Branch, Tip: start.Commit}
		})
	}
	if err != nil {
		return nil, start, errors.Join(err, c.Close())
	}
	return c, start, nil
}

// Open returns the change of an earlier run.
func Open(ctx context.Context, state runs.State, run runs.Run, env []string) (*Change, error) {
	record, err := Load(run)
	if err != nil {
		return nil, err
	}
	c, err := open(ctx, state, run, env)
	if err == nil {
		c.record = record
	}
	return c, err
}

// Close lets the store be cleaned.
func (c *Change) Close() error { return c.release() }

// Record returns the record as last saved.
func (c *Change) Record() Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record
}

// Update saves the record as edit leaves it. If that fails, the record stays as it was.
func (c *Change) Update(edit func(*Record)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.record
	next.Writes, next.Patches = slices.Clone(next.Writes), slices.Clone(next.Patches)
	edit(&next)
	data, err := json.Marshal(next)
	if err == nil {
		err = replaceFile(filepath.Join(c.run.Dir, recordFile), func(w io.Writer) error { _, err := w.Write(data); return err })
	}
	if err != nil {
		return fmt.Errorf("record the run's change: %w", err)
	}
	c.record = next
	return nil
}

// replaceFile writes a file whole or not at all.
func replaceFile(path string, write func(io.Writer) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".muster-")
	if err != nil {
		return err
	}
	if err = cmp.Or(write(temp), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // err says what matters
	}
	return err
}
