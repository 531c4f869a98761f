package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Step is the change of one task, and what has become of it.
type Step struct {
	gitstore.Step
	Round int
	Files []changeset.FileChange
	// InFiles says that it has reached the working tree whole, and is not undone.
	InFiles bool
	// Undone says that it was there, and has been taken back.
	Undone bool
}

// Revert is a step that was undone by itself.
type Revert struct {
	Commit string                 `json:"commit"`
	Round  int                    `json:"round,omitempty"`
	Files  []changeset.FileChange `json:"files"`
}

// Steps returns all that has landed in the run, oldest first.
func (c *Change) Steps(ctx context.Context) ([]Step, error) {
	r := c.Record()
	onTheBranch := c.Store.IsCurrent(ctx, r.Onto)
	var all []Step
	for n, round := range r.Rounds() {
		steps, err := c.Store.Steps(ctx, round[0], round[1])
		if err != nil {
			return nil, c.Explain(ctx, err)
		}
		// reach counts the steps that the writes of this round have delivered.
		reach := func(writes []Write) (count int) {
			for _, w := range writes {
				if w.Round == n && w.Whole {
					count = max(count, 1+slices.IndexFunc(steps, func(s gitstore.Step) bool { return s.Commit == w.Commit }))
				}
			}
			return count
		}
		written := reach(r.Writes)
		undone := reach(r.Undone)
		for i, step := range steps {
			files, err := c.Files(ctx, step.Parent, step.Commit)
			if err != nil {
				return nil, c.Explain(ctx, err)
			}
			_, committed := r.Committed[step.Commit]
			arrived := i < written || onTheBranch && committed && i >= undone
			reverted := slices.ContainsFunc(r.Reverts, func(v Revert) bool { return v.Commit == step.Commit })
			all = append(all, Step{Step: step, Round: n, Files: files, InFiles: arrived && !reverted, Undone: reverted || !arrived && i < undone})
		}
	}
	return all, nil
}

// OverlapError says that later edits keep a step from being undone.
type OverlapError struct{ Paths []string }

// Error implements the error interface.
func (e *OverlapError) Error() string {
	return "later edits to " + text.List(e.Paths) + " overlap its change"
}

// UndoSteps takes some steps out of the working tree, and keeps all other work. It returns the changes that this made.
// If a later edit overlaps one of the steps, nothing is changed, and the error is an [*OverlapError].
func (c *Change) UndoSteps(ctx context.Context, steps []Step) ([]changeset.FileChange, error) {
	unlock, err := c.Store.LockTree(c.Waiter)
	if err != nil {
		return nil, err
	}
	defer unlock()
	after, before, err := c.undoable(ctx, steps)
	if err != nil {
		return nil, err
	}
	operation, err := c.stoppedOperation(ctx, after, before, true)
	if err != nil {
		return nil, err
	}
	if operation != "" {
		return nil, errors.New(operation + ", and aborting it would bring the change back; finish or abort it, and then undo again")
	}
	applied, err := c.Store.Undo(ctx, after, before)
	if err != nil {
		return nil, err
	}
	files, err := c.Files(ctx, applied.Before, applied.After)
	if err != nil {
		return nil, err
	}
	if len(applied.Conflicts) > 0 { // the user has edited a file this very moment
		return files, &OverlapError{Paths: c.RelativeAll(applied.Conflicts)}
	}
	return files, c.Update(func(r *Record) {
		for _, step := range steps {
			r.Reverts = append(r.Reverts, Revert{Commit: step.Commit, Round: step.Round, Files: step.Files})
		}
	})
}

// undoable returns two commits whose difference takes steps out of the working tree without a conflict.
func (c *Change) undoable(ctx context.Context, steps []Step) (after, before string, err error) {
	landed := make([]gitstore.Step, len(steps))
	committed := make([]gitstore.Step, len(steps))
	for i, step := range steps {
		landed[i] = step.Step
		committed[i] = step.Step
		if made := c.Record().Committed[step.Commit]; made.ID != "" && made.Parent != "" {
			committed[i] = gitstore.Step{Parent: made.Parent, Commit: made.ID}
		}
	}
	after, before, err = c.checkUndo(ctx, landed)
	if _, overlaps := errors.AsType[*OverlapError](err); !overlaps {
		return after, before, err
	}
	// A hook may have rewritten the lines as they were committed.
	after, before, otherErr := c.checkUndo(ctx, committed)
	if otherErr != nil {
		return "", "", err
	}
	return after, before, nil
}

func (c *Change) checkUndo(ctx context.Context, steps []gitstore.Step) (after, before string, err error) {
	after = steps[len(steps)-1].Commit
	before, conflicts, err := c.without(ctx, after, steps)
	if err == nil && len(conflicts) == 0 {
		conflicts, err = c.Store.UndoConflicts(ctx, after, before)
	}
	if err == nil && len(conflicts) > 0 {
		err = &OverlapError{Paths: c.RelativeAll(conflicts)}
	}
	return after, before, err
}

// without returns commit with the changes of steps taken back. It stops before the first that conflicts.
func (c *Change) without(ctx context.Context, commit string, steps []gitstore.Step) (result string, conflicts []string, err error) {
	for _, step := range slices.Backward(steps) {
		merged, err := c.Store.Merge(ctx, commit, step.Commit, step.Parent, "Undo a task")
		if err != nil || len(merged.Conflicts) > 0 {
			return commit, merged.Conflicts, err
		}
		commit = merged.Commit
	}
	return commit, nil, nil
}

// reverted returns the steps of from..to that were undone by themselves.
func (c *Change) reverted(ctx context.Context, from, to string) ([]gitstore.Step, error) {
	reverts := c.Record().Reverts
	if len(reverts) == 0 {
		return nil, nil
	}
	steps, err := c.Store.Steps(ctx, from, to)
	return slices.DeleteFunc(steps, func(s gitstore.Step) bool {
		return !slices.ContainsFunc(reverts, func(v Revert) bool { return v.Commit == s.Commit })
	}), err
}

// withoutReverts divides each span that is not undone into what stays of it, and the steps that were undone by themselves.
func (c *Change) withoutReverts(ctx context.Context, spans []span) ([]span, error) {
	var divided []span
	for _, s := range spans {
		steps, err := c.reverted(ctx, s.from, s.to)
		if err != nil {
			return nil, err
		}
		if s.undo != nil || len(steps) == 0 {
			divided = append(divided, s)
			continue
		}
		rest, _, err := c.without(ctx, s.to, steps)
		if err != nil {
			return nil, err
		}
		divided = append(divided, span{from: s.from, to: rest}, span{from: rest, to: s.to, undo: &Write{}})
	}
	return divided, nil
}

// lessReverts takes the lines of the steps that were undone by themselves out of files.
func (r Record) lessReverts(files []changeset.FileChange) []changeset.FileChange {
	for _, v := range r.Reverts {
		for _, gone := range v.Files {
			i := slices.IndexFunc(files, func(f changeset.FileChange) bool { return f.Path == gone.Path })
			if i < 0 {
				continue
			}
			files[i].Added = max(0, files[i].Added-gone.Added)
			files[i].Removed = max(0, files[i].Removed-gone.Removed)
			if files[i].Added+files[i].Removed == 0 {
				files = slices.Delete(files, i, i+1)
			}
		}
	}
	return files
}

// Patch returns the patches of steps, one after the other.
func (c *Change) Patch(ctx context.Context, steps []Step) (string, error) {
	var patch strings.Builder
	for _, step := range steps {
		if err := c.Store.Patch(ctx, &patch, step.Parent, step.Commit); err != nil {
			return "", c.Explain(ctx, err)
		}
	}
	return patch.String(), nil
}

// Explain returns what the user should be told of err, which came from reading the change.
func (c *Change) Explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	var commits []string
	for _, round := range c.Record().Rounds() {
		commits = append(commits, round[:]...)
	}
	if c.Store.Intact(ctx, commits...) {
		return err
	}
	return fmt.Errorf("the files of run %s are no longer in muster's store: its folder was removed, or the repository in %s was replaced. "+
		"Put back what is missing, or start a new run", c.run.ID, c.run.Project)
}
