package delivery

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// apply delivers commit to the working tree. asked is as for [Change.stoppedOperation].
func (c *Change) apply(ctx context.Context, commit string, asked bool, notify func(string)) (Receipt, error) {
	unlock, err := c.Store.LockTree(c.Waiter)
	if err != nil {
		return Receipt{}, err
	}
	defer unlock()
	r := c.Record()
	from, last, repeated := r.earlierWrites(commit)
	operation, err := c.stoppedOperation(ctx, from, commit, asked)
	if err != nil {
		return Receipt{}, err
	}
	if operation != "" {
		return c.holdBack(ctx, operation, from, commit)
	}
	if last.Commit != "" && last.Commit != commit && !last.Whole {
		from, err = c.catchUp(ctx, from, last, commit)
		if err != nil {
			return Receipt{}, err
		}
	}
	applied, err := c.write(ctx, from, commit, true)
	if err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{Left: c.RelativeAll(applied.Conflicts)}
	if len(receipt.Left) > 0 && !repeated {
		path, err := c.Keep(ctx, conflictPatch, from, commit, applied.Conflicts...)
		if err != nil {
			return receipt, err
		}
		receipt.Problem = fmt.Sprintf("your own edits conflict with the change to %s, which you keep as you had it; that part of the change is in %s", text.List(receipt.Left), path)
	}

	differences, err := c.Files(ctx, commit, applied.After)
	if err != nil {
		return receipt, err
	}
	if slices.ContainsFunc(differences, func(f changeset.FileChange) bool { return f.Kind == "deleted" }) {
		receipt.Renamed, err = c.Store.Renamed(ctx, commit, applied.After)
		if err != nil {
			return receipt, err
		}
	}
	tree, err := c.Store.Tree(ctx, applied.After)
	if err != nil {
		return receipt, err
	}
	if slices.ContainsFunc(differences, c.IsUsersEdit) && r.Verify != changeset.VerifyNone && tree != r.Confirmed.Merged {
		notify("your files changed during the run. The change was merged with them, and that merged tree is unverified")
	}
	return receipt, nil
}

// earlierWrites sums up this round's writes for a delivery of commit. from is the latest other commit that the user
// has had whole, which is not written again in case they have edited it since. repeated says that they have had commit whole too.
func (r Record) earlierWrites(commit string) (from string, last Write, repeated bool) {
	from = r.Start
	for _, w := range r.Writes {
		if w.Round != len(r.Earlier) {
			continue
		}
		last = w
		switch {
		case w.Whole && w.Commit == commit:
			repeated = true
		case w.Whole:
			from = w.Commit
		}
	}
	return from, last, repeated
}

// catchUp deals with the files that an incomplete write of an earlier commit has changed, which would
// otherwise pass for the user's edits. It returns the commit that the user then has whole.
func (c *Change) catchUp(ctx context.Context, from string, last Write, commit string) (string, error) {
	if last.Pending {
		applied, err := c.write(ctx, from, last.Commit, true)
		if err != nil || len(applied.Conflicts) == 0 {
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
		files, err := c.Files(ctx, a.Before, a.After)
		if err != nil {
			return err
		}
		write := Write{Before: a.Before, After: a.After, Commit: commit, Round: len(r.Earlier), Pending: true, At: time.Now().UTC(), Files: files}
		// A retry within one delivery replaces the write that it gave up.
		return c.Update(func(next *Record) { next.Writes = append(slices.Clip(r.Writes), write) })
	})
	if err != nil {
		return applied, err
	}
	restored, err := c.reverted(ctx, from, commit)
	if err != nil {
		return applied, err
	}
	complete := whole && len(applied.Conflicts) == 0
	return applied, c.Update(func(r *Record) {
		// A delivery begins with what the user has, so it brings back what was undone of its round.
		r.Undone = slices.DeleteFunc(r.Undone, func(w Write) bool { return w.Round == len(r.Earlier) })
		for _, step := range restored {
			r.Reverts = slices.DeleteFunc(r.Reverts, func(v Revert) bool { return v.Commit == step.Commit })
		}
		for i, w := range r.Writes {
			if w.Commit == commit {
				r.Writes[i].Pending = false
				r.Writes[i].Whole = w.Whole || complete
			}
		}
	})
}

// IsUsersEdit reports whether a change to the user's tree is anything but muster's own output, redirected there.
func (c *Change) IsUsersEdit(f changeset.FileChange) bool {
	info, err := os.Stat(filepath.Join(c.run.Project, f.Path))
	return err != nil || !slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(stream *os.File) bool {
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
	first := len(writes)
	var commit string
	for i, w := range slices.Backward(writes) {
		// One delivery may have taken several writes, all of one commit.
		if commit != "" && w.Commit != commit {
			break
		}
		first = i
		files, err := c.Files(ctx, w.Before, w.After)
		if err != nil {
			return changeset.Delivery{}, err
		}
		if len(files) > 0 {
			commit = w.Commit
		}
	}
	return c.undo(ctx, writes[first:])
}

// undo takes back writes, which are the record's last.
func (c *Change) undo(ctx context.Context, writes []Write) (d changeset.Delivery, err error) {
	d.To = WorkingTree
	unlock, err := c.Store.LockTree(c.Waiter)
	if err != nil {
		return d, err
	}
	defer unlock()
	for _, w := range slices.Backward(writes) {
		var files []changeset.FileChange
		files, d.Problem, err = c.undoWrite(ctx, w)
		d.Files = append(d.Files, files...)
		if err != nil || d.Problem != "" {
			return d, err
		}
	}
	return d, c.Update(func(r *Record) { r.Drop(undoPatch) })
}

// undoWrite takes back w, which is the record's last write. problem says why some of it stays.
func (c *Change) undoWrite(ctx context.Context, w Write) (files []changeset.FileChange, problem string, err error) {
	operation, err := c.stoppedOperation(ctx, w.After, w.Before, true)
	if err != nil {
		return nil, "", err
	}
	if operation != "" {
		return nil, operation + ", and aborting it would bring the change back; finish or abort it, and then undo again", nil
	}
	w.Files, err = c.Files(ctx, w.Before, w.After) // an earlier release did not record them
	if err != nil {
		return nil, "", err
	}
	applied, err := c.Store.Undo(ctx, w.After, w.Before)
	if err != nil {
		return nil, "", err
	}
	files, err = c.Files(ctx, applied.Before, applied.After)
	if err != nil {
		return nil, "", err
	}
	w.Left = c.RelativeAll(applied.Conflicts)
	w.UndoneAt = time.Now().UTC()
	err = c.Update(func(r *Record) {
		r.Undone = slices.DeleteFunc(r.Undone, w.same)
		r.Undone = append(r.Undone, w)
		if len(w.Left) == 0 {
			r.Writes = r.Writes[:len(r.Writes)-1]
		}
	})
	if err != nil || len(w.Left) == 0 {
		return files, "", err
	}
	path, err := c.Keep(ctx, undoPatch, w.After, w.Before, applied.Conflicts...)
	return files, fmt.Sprintf("your later edits to %s overlap the run's, so you keep that as it is; the undo for it is in %s", text.List(w.Left), path), err
}
