package delivery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
)

// redoEarlier brings back the deliveries of earlier rounds that were undone after this round had begun, since it builds on them.
// It returns their files. problem says what stays undone.
func (c *Change) redoEarlier(ctx context.Context) (files []changeset.FileChange, problem string, err error) {
	r := c.Record()
	for _, w := range slices.Backward(r.Undone) {
		if w.Round == len(r.Earlier) || !w.UndoneAt.After(r.Began) {
			continue
		}
		problem, err = c.redo(ctx, w)
		if err != nil || problem != "" {
			return files, problem, err
		}
		files = changeset.Sum(files, w.Files)
	}
	return files, "", nil
}

// redo makes the undone write w again. If some of it conflicts, the record has it as undone in part.
func (c *Change) redo(ctx context.Context, w Write) (problem string, err error) {
	unlock, err := c.Store.LockTree(c.Waiter)
	if err != nil {
		return "", err
	}
	defer unlock()
	operation, err := c.stoppedOperation(ctx, w.Before, w.After, true)
	if err != nil {
		return "", err
	}
	if operation != "" {
		return operation + ", and aborting it would discard the change; finish or abort it, and then apply again", nil
	}
	applied, err := c.Store.Apply(ctx, w.Before, w.After, nil)
	if err != nil {
		return "", err
	}
	conflicts := c.RelativeAll(applied.Conflicts)
	undone := w
	undone.Left = nil
	for _, f := range w.Files {
		if !slices.Contains(conflicts, f.Path) {
			undone.Left = append(undone.Left, f.Path)
		}
	}
	w.Left = nil
	w.UndoneAt = time.Time{}
	w.At = time.Now().UTC()
	err = c.Update(func(r *Record) {
		r.Writes = append(slices.DeleteFunc(r.Writes, w.same), w)
		r.Reverts = slices.DeleteFunc(r.Reverts, func(v Revert) bool { return v.Round == w.Round })
		r.Undone[slices.IndexFunc(r.Undone, w.same)] = undone
		if len(conflicts) == 0 {
			r.Undone = slices.DeleteFunc(r.Undone, w.same)
		}
	})
	if err != nil || len(conflicts) == 0 {
		return "", err
	}
	path, err := c.Keep(ctx, conflictPatch, w.Before, w.After, applied.Conflicts...)
	return fmt.Sprintf("your own edits conflict with an earlier turn's change to %s, so the later turns were not applied; "+
		"that part of the change is in %s", text.List(conflicts), path), err
}
