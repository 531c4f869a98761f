package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// The patches that delivery itself keeps. The rest are named after their agents.
const (
	conflictPatch = "conflicts"
	undoPatch     = "undo-conflicts"
	failingPatch  = "failing"
)

// Deliver takes the round's work, as far as commit, to target. What landed beyond commit is kept as a patch.
// notify gets what the user should know besides. After a crash, the same call completes the work.
func (c *Change) Deliver(ctx context.Context, target Target, commit string, notify func(string)) (changeset.Delivery, error) {
	return c.deliver(ctx, target, commit, false, notify)
}

// DeliverOnce is [Change.Deliver], but only reports it if target has had commit or a later one.
// The user may have edited that since, or undone it.
func (c *Change) DeliverOnce(ctx context.Context, target Target, commit string, notify func(string)) (changeset.Delivery, error) {
	if had := c.Record().Receipts[target.to()].Commit; had != "" {
		done, err := c.Store.Descends(ctx, had, commit)
		if err != nil {
			return changeset.Delivery{}, err
		}
		if done {
			return c.deliver(ctx, target, had, c.exists(ctx, target), notify)
		}
	}
	return c.deliver(ctx, target, commit, false, notify)
}

// exists is false for a branch or patch that is known to be gone, as in a fresh clone.
func (c *Change) exists(ctx context.Context, target Target) bool {
	if target.Branch != "" {
		head, _, err := c.Store.BranchHead(ctx, target.Branch)
		return head != "" || err != nil
	}
	_, err := os.Stat(target.Patch)
	return target.Patch == "" || !errors.Is(err, os.ErrNotExist)
}

func (c *Change) deliver(ctx context.Context, target Target, commit string, done bool, notify func(string)) (d changeset.Delivery, err error) {
	r := c.Record()
	if commit != r.Tip {
		path, err := c.Keep(ctx, failingPatch, commit, r.Tip)
		if err != nil {
			return d, err
		}
		notify(fmt.Sprintf("changes that fail verification were not delivered; they are in %s, and muster apply takes them anyway", path))
	}
	if d.Files, err = c.Files(ctx, r.Start, commit); err != nil {
		return d, err
	}
	var receipt Receipt
	_, before := r.Receipts[target.to()]
	d.To = target.to()
	d.Target = changeset.Target(target)
	switch {
	case done:
		receipt = r.Receipts[d.To]
	case target.Patch != "": // even an empty one, so that a script does not find an old one
		err = c.writePatch(ctx, target.Patch, r.Start, commit)
	case len(d.Files) == 0 && !before:
		d.To = ""
		d.Target = changeset.Target{}
	case target.Branch != "":
		receipt, err = c.branch(ctx, target, commit, notify)
	default:
		receipt, err = c.apply(ctx, commit, notify)
	}
	if err != nil {
		return changeset.Delivery{}, fmt.Errorf("deliver the change: %w; muster apply tries again", err)
	}
	d.Files = slices.DeleteFunc(d.Files, func(f changeset.FileChange) bool { return slices.Contains(receipt.Left, f.Path) })
	if d.Problem = receipt.Problem; done {
		return d, nil
	}
	return d, c.Update(func(r *Record) {
		if receipt.Commit = commit; d.To != "" {
			r.Receipts[d.To] = receipt
		}
		if d.Problem != "" {
			return
		}
		r.Drop(conflictPatch)
		if r.Delivered, r.To = commit, d.To; commit == r.Tip {
			r.Drop(failingPatch)
		}
	})
}

func (c *Change) writePatch(ctx context.Context, path, from, to string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return cmp.Or(c.Store.Patch(ctx, file, from, to), file.Close())
}

// branch creates the branch, or moves it if it is the run's own and still where that left it.
func (c *Change) branch(ctx context.Context, target Target, commit string, notify func(string)) (Receipt, error) {
	r := c.Record()
	receipt, old := r.Receipts[target.to()], ""
	if r.owns(target) {
		head, checkedOut, err := c.Store.BranchHead(ctx, target.Branch)
		switch old = head; {
		case err != nil:
			return receipt, err
		case head == "":
		case head == receipt.Head && receipt.Commit == commit:
			return receipt, nil
		case head != receipt.Head && head != receipt.Next:
			return receipt, fmt.Errorf("the branch %q is no longer where muster left it; name another with --branch", target.Branch)
		case checkedOut:
			return receipt, fmt.Errorf("the branch %q is checked out, so muster cannot move it; switch to another, or name another with --branch", target.Branch)
		}
	}
	if old != receipt.Head {
		receipt = Receipt{Head: old}
	}
	note, err := c.Store.Branch(ctx, target.Branch, old, gitstore.Snapshot{Commit: r.Start, Head: r.Head, Branch: r.Branch}, commit, func(head string) error {
		receipt.Next = head
		return c.Update(func(r *Record) { r.Receipts[target.to()] = receipt })
	})
	if note != "" {
		notify(note)
	}
	return Receipt{Head: receipt.Next}, err
}

// Files lists what from..to changes, with paths relative to the project.
func (c *Change) Files(ctx context.Context, from, to string) ([]changeset.FileChange, error) {
	if from == to {
		return nil, nil
	}
	files, err := c.Store.Changes(ctx, from, to)
	for i := range files {
		files[i].Path = c.Relative(files[i].Path)
	}
	return files, err
}

// Relative turns a path from the top of the repository into one from the project.
func (c *Change) Relative(path string) string {
	prefix := c.Store.Prefix()
	if rest, ok := strings.CutPrefix(path, prefix+"/"); ok {
		return rest
	}
	rel, err := filepath.Rel(filepath.FromSlash("/"+prefix), filepath.FromSlash("/"+path))
	if err != nil {
		return path
	}
	return filepath.ToSlash(rel)
}

// RelativeAll is [Change.Relative] for each of paths.
func (c *Change) RelativeAll(paths []string) []string {
	rels := make([]string, len(paths))
	for i, path := range paths {
		rels[i] = c.Relative(path)
	}
	return rels
}
