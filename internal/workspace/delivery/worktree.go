package delivery

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// apply delivers commit to the working tree.
func (c *Change) apply(ctx context.Context, commit string, notify func(string)) (receipt Receipt, err error) {
	r := c.Record()
	// What the user has had from this round already is no longer the run's to insist on.
	from, again, last := r.Start, false, Write{}
	for _, w := range r.Writes {
		if w.Round != len(r.Earlier) {
			continue
		}
		if last, again = w, again || w.Whole && w.Commit == commit; w.Whole && w.Commit != commit {
			from = w.Commit
		}
	}
	if last.Commit != "" && last.Commit != commit && !last.Whole {
		if from, err = c.catchUp(ctx, from, last, commit); err != nil {
			return receipt, err
		}
	}
	applied, err := c.write(ctx, from, commit, true)
	if err != nil {
		return receipt, err
	}
	if receipt.Left = c.RelativeAll(applied.Conflicts); len(receipt.Left) > 0 && !again {
		path, err := c.Keep(ctx, conflictPatch, from, commit, applied.Conflicts...)
		if err != nil {
			return receipt, err
		}
		receipt.Problem = fmt.Sprintf("your own edits conflict with the change to %s, which you keep as you had it; that part of the change is in %s", text.List(receipt.Left), path)
	}
	differences, err := c.Files(ctx, commit, applied.After)
	differences = slices.DeleteFunc(differences, func(f changeset.FileChange) bool { return c.isOwnOutput(f.Path) })
	if len(differences) > 0 && r.Verify != changeset.VerifyNone {
		notify("your files changed during the run. The change was merged with them, and that merged tree is unverified")
	}
	return receipt, err
}

// catchUp deals with the files that an incomplete write of an earlier commit has changed, which would
// otherwise pass for the user's edits. It returns the commit that the user then has whole.
func (c *Change) catchUp(ctx context.Context, from string, last Write, commit string) (string, error) {
	if last.Pending {
		if applied, err := c.write(ctx, from, last.Commit, true); err != nil || len(applied.Conflicts) == 0 {
			return last.Commit, err
		}
	}
	_, err := c.write(ctx, last.Commit, commit, false)
	return from, err
}

// write applies from..commit, and records that before and after. whole says that the user has all of from.
func (c *Change) write(ctx context.Context, from, commit string, whole bool) (gitstore.Applied, error) {
	r := c.Record()
	applied, err := c.Store.Apply(ctx, from, commit, func(a gitstore.Applied) error {
		write := Write{Before: a.Before, After: a.After, Commit: commit, Round: len(r.Earlier), Pending: true}
		// A retry within one delivery replaces the write that it gave up.
		return c.Update(func(next *Record) { next.Writes = append(slices.Clip(r.Writes), write) })
	})
	if err != nil {
		return applied, err
	}
	return applied, c.Update(func(r *Record) {
		for i, w := range r.Writes {
			if w.Commit == commit {
				r.Writes[i].Pending, r.Writes[i].Whole = false, w.Whole || whole && len(applied.Conflicts) == 0
			}
		}
	})
}

// isOwnOutput reports whether muster's own output is redirected to a file of the project.
func (c *Change) isOwnOutput(path string) bool {
	info, err := os.Stat(filepath.Join(c.run.Project, path))
	return err == nil && slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(stream *os.File) bool {
		own, err := stream.Stat()
		return err == nil && os.SameFile(own, info)
	})
}

// Undo takes back what was delivered to the working tree, and keeps the user's later edits.
func (c *Change) Undo(ctx context.Context) (changeset.Delivery, error) {
	return c.undo(ctx, c.Record().Writes)
}

// UndoLatest is [Change.Undo] for only the latest delivery that changed a file.
func (c *Change) UndoLatest(ctx context.Context) (changeset.Delivery, error) {
	writes := c.Record().Writes
	from, commit := len(writes), ""
	// One delivery may have taken several writes, all of one commit.
	for ; from > 0 && (commit == "" || writes[from-1].Commit == commit); from-- {
		w := writes[from-1]
		files, err := c.Files(ctx, w.Before, w.After)
		if err != nil {
			return changeset.Delivery{}, err
		}
		if len(files) > 0 {
			commit = w.Commit
		}
	}
	return c.undo(ctx, writes[from:])
}

// undo takes back writes, which are the record's last.
func (c *Change) undo(ctx context.Context, writes []Write) (d changeset.Delivery, err error) {
	d.To = WorkingTree
	for _, w := range slices.Backward(writes) {
		applied, err := c.Store.Apply(ctx, w.After, w.Before, func(gitstore.Applied) error { return nil })
		if err != nil {
			return d, err
		}
		files, err := c.Files(ctx, applied.Before, applied.After)
		if d.Files = append(d.Files, files...); err != nil {
			return d, err
		}
		if len(applied.Conflicts) > 0 {
			path, err := c.Keep(ctx, undoPatch, w.After, w.Before, applied.Conflicts...)
			d.Problem = fmt.Sprintf("your later edits to %s overlap the run's, so you keep that as it is; the undo for it is in %s", text.List(c.RelativeAll(applied.Conflicts)), path)
			return d, err
		}
		if err := c.Update(func(r *Record) { r.Writes = r.Writes[:len(r.Writes)-1] }); err != nil {
			return d, err
		}
	}
	return d, c.Update(func(r *Record) { r.Drop(undoPatch) })
}
