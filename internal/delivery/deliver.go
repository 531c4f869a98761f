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

	"github.com/muster/muster/internal/gitstore"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// The patches that delivery itself keeps. The rest are named after their agents.
const (
	conflictPatch = "conflicts"
	undoPatch     = "undo-conflicts"
	failingPatch  = "failing"
)

// Target is where a change goes. The zero value is the working tree.
type Target struct{ Branch, Patch string }

// WorkingTree is the [orchestrator.Delivery.To] of the zero [Target].
const WorkingTree = "working tree"

// Check refuses a target that a change to project could not be delivered to.
func (t Target) Check(ctx context.Context, state runs.State, project string, env []string) error {
	if t.Branch != "" && t.Patch != "" {
		return errors.New("give --branch or --patch, not both")
	}
	if err := gitstore.Check(ctx); err != nil {
		return err
	}
	if t.Branch != "" {
		c, err := open(ctx, state, runs.Run{Project: project}, env)
		if err != nil {
			return err
		}
		return errors.Join(c.Store.CheckBranch(ctx, t.Branch), c.Close())
	}
	if t.Patch == "" {
		return nil
	}
	if info, err := os.Stat(filepath.Dir(t.Patch)); err != nil || !info.IsDir() {
		return fmt.Errorf("cannot write the patch %s: its folder does not exist", t.Patch)
	}
	if info, err := os.Stat(t.Patch); err == nil && info.IsDir() {
		return fmt.Errorf("cannot write the patch %s: that is a folder", t.Patch)
	}
	return nil
}

// Deliver takes the run's work, as far as commit, to target. What landed beyond commit is kept as a patch.
// notify gets what the user should know besides.
func (c *Change) Deliver(ctx context.Context, target Target, commit string, notify func(string)) (d orchestrator.Delivery, err error) {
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
	switch {
	case target.Patch != "": // even an empty one, so that a script does not find an old one
		d.To, err = "patch "+target.Patch, c.writePatch(ctx, target.Patch, r.Start, commit)
	case len(d.Files) == 0:
	case target.Branch != "":
		var note string
		d.To = "branch " + target.Branch
		if note, err = c.Store.Branch(ctx, target.Branch, gitstore.Snapshot{Commit: r.Start, Head: r.Head, Branch: r.Branch}, commit); note != "" {
			notify(note)
		}
	default:
		d.To, err = WorkingTree, c.apply(ctx, commit, &d, notify)
	}
	if err != nil {
		return orchestrator.Delivery{}, fmt.Errorf("deliver the change: %w; muster apply tries again", err)
	}
	if d.Problem == "" {
		err = cmp.Or(c.Drop(conflictPatch), c.Update(func(r *Record) { r.Delivered, r.To = commit, d.To }))
	}
	if d.Problem == "" && commit == r.Tip {
		err = cmp.Or(err, c.Drop(failingPatch))
	}
	return d, err
}

func (c *Change) writePatch(ctx context.Context, path, from, to string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return cmp.Or(c.Store.Patch(ctx, file, from, to), file.Close())
}

func (c *Change) apply(ctx context.Context, commit string, d *orchestrator.Delivery, notify func(string)) error {
	r := c.Record()
	// What the user has had from this run already is no longer the run's to insist on.
	from, again := r.Start, false
	for _, w := range r.Writes {
		if again = again || w.Whole == commit; w.Whole != "" && w.Whole != commit {
			from = w.Whole
		}
	}
	applied, err := c.Store.Apply(ctx, from, commit, func(a gitstore.Applied) error {
		write := Write{Before: a.Before, After: a.After}
		if len(a.Conflicts) == 0 {
			write.Whole = commit
		}
		// A retry within one delivery replaces the write that it gave up.
		return c.Update(func(next *Record) { next.Writes = append(slices.Clip(r.Writes), write) })
	})
	if err != nil {
		return err
	}
	left := c.RelativeAll(applied.Conflicts)
	d.Files = slices.DeleteFunc(d.Files, func(f orchestrator.FileChange) bool { return slices.Contains(left, f.Path) })
	if len(left) > 0 && !again {
		path, err := c.Keep(ctx, conflictPatch, from, commit, applied.Conflicts...)
		if err != nil {
			return err
		}
		d.Problem = fmt.Sprintf("your own edits conflict with the change to %s, which you keep as you had it; that part of the change is in %s", text.List(left), path)
	}
	differences, err := c.Files(ctx, commit, applied.After)
	differences = slices.DeleteFunc(differences, func(f orchestrator.FileChange) bool { return c.isOwnOutput(f.Path) })
	if len(differences) > 0 && r.Verify != orchestrator.VerifyNone {
		notify("your files changed during the run. The change was merged with them, and that merged tree is unverified")
	}
	return err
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
func (c *Change) Undo(ctx context.Context) (d orchestrator.Delivery, err error) {
	d.To = WorkingTree
	for _, w := range slices.Backward(c.Record().Writes) {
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
	return d, c.Drop(undoPatch)
}

// Files lists what from..to changes, with paths relative to the project.
func (c *Change) Files(ctx context.Context, from, to string) ([]orchestrator.FileChange, error) {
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
