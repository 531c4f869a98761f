package delivery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/treelock"
)

// Change is a [Record] with the store that it refers to. It is safe for concurrent use, and must be closed.
type Change struct {
	Store *gitstore.Store
	// Waiter waits while another muster writes to the working tree. It may be set before a delivery or an undo.
	Waiter treelock.Waiter
	// Autorun may be set before a delivery.
	Autorun Autorun
	// Request, if set, returns what the user had asked for when a step was made. A commit gives it as its reason.
	Request func(Step) string
	// Subject, if set, is that of each commit, with {title} for the task's title.
	Subject string
	run     runs.Run
	release func() error

	// saving is held while the record is written, and mu only for a moment.
	saving  sync.Mutex
	mu      sync.Mutex
	record  Record
	pending []*update

	startManifests startManifests
	lastComparison atomic.Pointer[comparison]
}

// OpenStore returns a Change that has only its store, and no record.
func OpenStore(ctx context.Context, state runs.State, run runs.Run, env []string, hide ...string) (*Change, error) {
	if _, err := os.Stat(run.Project); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("the project's folder %s is gone; put it back, or run muster resume in a copy of it", run.Project)
	}
	project := state.Project(run.Project)
	release, err := project.Use()
	if err != nil {
		return nil, err
	}
	store, err := gitstore.Open(ctx, gitstore.Options{
		Project: run.Project,
		Dir:     project.Store(),
		Env:     env,
		Private: private.New(hide),
		Exclude: append(sandbox.Credentials(configs.Env(env).Home(), configs.Env(env).List()), string(state), configs.Env(env).ConfigDir()),
	})
	if err != nil {
		return nil, errors.Join(err, release())
	}
	gitstore.RemoveLeftovers(project.Store())
	return &Change{Store: store, Waiter: treelock.Waiter{GiveUp: ctx.Done()}, run: run, release: release}, nil
}

// Begin starts a run's change from the user's tree as it is. hide is the setting sandbox.hide.
func Begin(ctx context.Context, state runs.State, run runs.Run, env []string, hide ...string) (*Change, gitstore.Snapshot, error) {
	return Target{}.Begin(ctx, state, run, env, hide...)
}

// Begin is like the function [Begin], but starts from the target's branch if the change goes onto that.
func (t Target) Begin(ctx context.Context, state runs.State, run runs.Run, env []string, hide ...string) (*Change, gitstore.Snapshot, error) {
	c, err := OpenStore(ctx, state, run, env, hide...)
	if err != nil {
		return nil, gitstore.Snapshot{}, err
	}
	c.record = Record{Version: recordVersion, Store: filepath.Base(string(state.Project(run.Project))), Hide: hide}
	if t.Onto {
		c.record.Onto = t.Branch
	}
	start, err := c.NextRound(ctx)
	if err != nil {
		return nil, start, errors.Join(err, c.Close())
	}
	return c, start, nil
}

// Open returns the change of an earlier run. hide, if given, replaces the setting sandbox.hide that it had.
func Open(ctx context.Context, state runs.State, run runs.Run, env []string, hide ...string) (*Change, error) {
	record, err := Load(run)
	if err != nil {
		return nil, err
	}
	if len(hide) > 0 {
		record.Hide = hide
	}
	c, err := OpenStore(ctx, state, run, env, record.Hide...)
	if err != nil {
		return nil, err
	}
	c.record = record
	return c, nil
}

// NextRound starts over from the user's tree as it is. What earlier rounds wrote there can still be undone.
func (c *Change) NextRound(ctx context.Context) (gitstore.Snapshot, error) {
	began := time.Now().UTC()
	start, err := c.snapshot(ctx)
	if err != nil {
		return start, err
	}
	var index string
	if c.Record().Onto == "" { // otherwise the user's index belongs to another branch
		index, err = c.Store.RecordIndex(ctx, start)
	}
	if ctx.Err() != nil {
		return start, ctx.Err()
	}
	if err != nil {
		start.LeftOut = append(start.LeftOut, gitstore.ShownAsCommitted(err))
	}
	return start, c.Update(func(r *Record) {
		if r.Tip != r.Start {
			r.Earlier = append(r.Earlier, [2]string{r.Start, r.Tip})
		}
		*r = Record{
			Version:  r.Version,
			Store:    r.Store,
			Hide:     r.Hide,
			Start:    start.Commit,
			Head:     start.Head,
			Branch:   start.Branch,
			Index:    index,
			Began:    began,
			Tip:      start.Commit,
			Earlier:  r.Earlier,
			Writes:   r.Writes,
			Undone:   r.Undone,
			Reverts:  r.Reverts,
			History:  r.History,
			Exported: r.Exported,
			Patches:  r.Patches,
			Work:     Work{Shelved: r.Shelved, Stranded: r.Stranded},
		}
	})
}

func (c *Change) snapshot(ctx context.Context) (gitstore.Snapshot, error) {
	if onto := c.Record().Onto; onto != "" {
		return c.Store.SnapshotOf(ctx, onto)
	}
	return c.Store.Snapshot(ctx)
}

// Owner returns the run whose change this is.
func (c *Change) Owner() runs.Run { return c.run }

// Close lets the store be cleaned.
func (c *Change) Close() error {
	c.Store.Close()
	return c.release()
}

// Record returns the record as last saved. Its slices and maps are for reading only.
func (c *Change) Record() Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record
}

// update is a call of Update. The lock saving guards its result.
type update struct {
	edit func(*Record)
	done bool
	err  error
}

// Update saves the record as edit leaves it, and removes the patches that it dropped.
// If that fails, the record stays as it was. Calls that wait together share one write, and its
// failure, so edit may run on another goroutine.
func (c *Change) Update(edit func(*Record)) error {
	own := &update{edit: edit}
	c.mu.Lock()
	c.pending = append(c.pending, own)
	c.mu.Unlock()
	c.saving.Lock()
	defer c.saving.Unlock()
	if own.done {
		return own.err
	}
	c.mu.Lock()
	updates := c.pending
	c.pending = nil
	c.mu.Unlock()
	err := c.save(updates)
	for _, u := range updates {
		u.done = true
		u.err = err
	}
	return err
}

// retain makes the commits that next is the first to name safe from the user's git gc.
func (c *Change) retain(last, next Record) error {
	known := slices.Sorted(slices.Values(last.Commits()))
	fresh := slices.DeleteFunc(next.Commits(), func(id string) bool {
		_, found := slices.BinarySearch(known, id)
		return found
	})
	done := slices.DeleteFunc([]string{last.Start, last.Tip}, func(id string) bool { return id == "" })
	// Even an interrupted run saves its record.
	return c.Store.Retain(context.Background(), fresh, done)
}

func (c *Change) save(updates []*update) error {
	last := c.Record()
	next := last
	for _, u := range updates {
		next = next.clone() // an edit may have set a map to nil
		u.edit(&next)
	}
	if err := c.retain(last, next); err != nil {
		return err
	}
	if err := next.save(c.run); err != nil {
		return err
	}
	kept := slices.Sorted(slices.Values(next.Patches))
	for _, file := range last.Patches {
		if _, ok := slices.BinarySearch(kept, file); !ok {
			_ = os.Remove(c.patchPath(file)) // a leftover goes with the run's folder
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.record = next
	return nil
}
