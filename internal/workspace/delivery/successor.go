package delivery

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// This file lets a run take the place of an earlier one, which is its predecessor.

// CheckAfter refuses a branch that predecessor has left, and that its successor may not replace.
func (t Target) CheckAfter(ctx context.Context, state runs.State, predecessor runs.Run, env []string) error {
	record := recordOf(predecessor)
	if t.Parts || !record.owns(t) { // parts are looked at when they are made
		return nil
	}
	c, err := OpenStore(ctx, state, predecessor, env)
	if err != nil {
		return err
	}
	head, checkedOut, err := c.Store.BranchHead(ctx, t.Branch)
	err = errors.Join(err, c.Close())
	left := record.Receipts[t.to()]
	switch {
	case err != nil || head == "":
		return err
	case head != left.Head && head != left.Next:
		return fmt.Errorf("the branch %[1]q has been moved since run %[2]s left it, so muster does not replace it; "+
			"give it another name with git branch -m, and run this again", t.Branch, predecessor.ID)
	case checkedOut:
		return fmt.Errorf("the branch %q is checked out, so muster cannot replace it; switch to the branch that it is based on", t.Branch)
	}
	return nil
}

// BeginAfter is [Target.Begin] for a run that may replace the branch or the patch that predecessor has left.
// With sameStart, it starts from the files that predecessor started from, which must be in the same store.
func (t Target) BeginAfter(ctx context.Context, state runs.State, run, predecessor runs.Run, sameStart bool, env []string, hide ...string) (c *Change, leftOut []string, err error) {
	earlier := recordOf(predecessor)
	if sameStart && earlier.Start != "" {
		err = Create(run, Record{
			Store:  earlier.Store,
			Start:  earlier.Start,
			Head:   earlier.Head,
			Branch: earlier.Branch,
			Index:  earlier.Index,
			Began:  earlier.Began,
			Tip:    earlier.Start,
		})
		if err != nil {
			return nil, nil, err
		}
		c, err = Open(ctx, state, run, env, hide...)
	} else {
		var start gitstore.Snapshot
		c, start, err = t.Begin(ctx, state, run, env, hide...)
		leftOut = start.LeftOut
	}
	if err != nil {
		return nil, nil, err
	}
	if err := c.inherit(ctx, t, earlier); err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	return c, leftOut, nil
}

// inherit makes the change the owner of what an earlier one has left at target.
func (c *Change) inherit(ctx context.Context, target Target, earlier Record) error {
	ownsBranch := earlier.owns(target) && c.exists(ctx, target)
	return c.Update(func(r *Record) {
		r.Exported = earlier.Exported
		if ownsBranch {
			left := earlier.Receipts[target.to()]
			r.Receipts[target.to()] = Receipt{Head: left.Head, Next: left.Next}
		}
	})
}

// OpenStoreOf returns the store that has the commits of record, for reading. project may be another copy of the record's own.
func OpenStoreOf(ctx context.Context, state runs.State, record Record, project string, env []string) (*Change, error) {
	folder := runs.Project(filepath.Join(filepath.Dir(string(state.Project(project))), filepath.Base(record.Store)))
	release, err := folder.Use()
	if err != nil {
		return nil, err
	}
	store, err := gitstore.Open(ctx, gitstore.Options{Project: project, Dir: folder.Store(), Env: env})
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return &Change{Store: store, release: release}, nil
}
