package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/changeset"
)

// The patches that delivery itself keeps. The rest are named after their agents.
const (
	conflictPatch = "conflicts"
	undoPatch     = "undo-conflicts"
	failingPatch  = "failing"
	heldBackPatch = "held-back"
)

// Stop takes the place of a delivery when the run stops early.
func (c *Change) Stop(notify func(string)) changeset.Delivery {
	d := changeset.Delivery{Patches: c.Patches()}
	if c.Record().TipUndelivered() {
		d.Undelivered = changeset.Undelivered{Stopped: true, Notice: "nothing was delivered; muster diff shows what has landed, and muster apply takes it"}
		notify(d.Undelivered.Notice)
	}
	return d
}

// Deliver takes the round's work, as far as commit, to target. What landed beyond commit is kept as a patch.
// notify gets what the user should know besides. After a crash, the same call completes the work.
// It is for a delivery that the user asks for, and [Change.DeliverOnce] for the one that ends a run.
func (c *Change) Deliver(ctx context.Context, target Target, commit string, notify func(string)) (changeset.Delivery, error) {
	if target != (Target{}) {
		return c.deliver(ctx, target, commit, true, notify)
	}
	earlier, problem, err := c.redoEarlier(ctx)
	d := changeset.Delivery{Problem: problem}
	if err == nil && problem == "" {
		d, err = c.deliver(ctx, target, commit, true, notify)
	}
	if len(earlier) > 0 {
		d.Files = changeset.Sum(earlier, d.Files)
		d.To = WorkingTree
	}
	if err == nil && d.Problem == "" {
		c.remindToCommit(ctx, notify)
	}
	return d, err
}

func (c *Change) deliver(ctx context.Context, target Target, commit string, asked bool, notify func(string)) (changeset.Delivery, error) {
	d, err := c.describe(ctx, target, commit, notify)
	if err != nil {
		return d, err
	}
	record := c.Record()
	_, deliveredBefore := record.Receipts[d.To]
	var receipt Receipt
	if target.Patch == "" { // switching to a branch runs its hooks too
		receipt, err = c.holdBackAutorun(ctx, commit, asked)
	}
	switch {
	case err != nil || receipt.heldBack:
	case target.Patch != "": // even an empty one, so that a script does not find an old one
		err = c.writePatch(ctx, target.Patch, record.Start, commit, notify)
	case len(d.Files) == 0 && !deliveredBefore:
		d.To = ""
		d.Target = changeset.Target{}
	case target.Parts:
		receipt, err = c.keepOffBranch(ctx, commit, Receipt{Head: record.Receipts[d.To].Head})
	case target.Branch != "" && target.Branch == record.Onto:
		receipt, err = c.deliverOnto(ctx, commit, notify)
	case target.Branch != "":
		receipt, err = c.branch(ctx, target, commit, notify)
	default:
		receipt, err = c.apply(ctx, commit, asked, notify)
	}
	if err != nil {
		return changeset.Delivery{}, fmt.Errorf("deliver the change: %w; muster apply tries again", err)
	}
	if receipt.heldBack {
		nothing := receipt.amend(changeset.Delivery{Undelivered: d.Undelivered})
		return nothing, c.Update(func(r *Record) { r.Problem = receipt.Problem })
	}
	receipt.Commit = commit
	receipt.At = time.Now().UTC()
	d = receipt.amend(d)
	return d, c.Update(func(r *Record) {
		r.addReceipt(d.To, receipt)
		if asked {
			r.Applied = Applied{Files: d.Files, To: d.To, Target: d.Target, Dependencies: d.Dependencies}
		}
	})
}

// DeliverOnce is [Change.Deliver], but only reports it if target has had commit or a later one.
// The user may have edited that since, or undone it.
func (c *Change) DeliverOnce(ctx context.Context, target Target, commit string, notify func(string)) (changeset.Delivery, error) {
	earlier := c.Record().Receipts[target.to()].Commit
	if earlier == "" {
		return c.deliver(ctx, target, commit, false, notify)
	}
	included, err := c.Store.Descends(ctx, earlier, commit)
	switch {
	case err != nil:
		return changeset.Delivery{}, err
	case !included:
		return c.deliver(ctx, target, commit, false, notify)
	case !c.exists(ctx, target):
		return c.deliver(ctx, target, earlier, false, notify)
	}
	d, err := c.describe(ctx, target, earlier, notify)
	if err != nil {
		return d, err
	}
	return c.Record().Receipts[d.To].amend(d), nil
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

// describe returns what a whole delivery of commit to target would report. It keeps what landed beyond commit as a patch.
func (c *Change) describe(ctx context.Context, target Target, commit string, notify func(string)) (changeset.Delivery, error) {
	r := c.Record()
	var undelivered changeset.Undelivered
	if commit != r.Tip {
		path, err := c.Keep(ctx, failingPatch, commit, r.Tip)
		if err != nil {
			return changeset.Delivery{}, err
		}
		undelivered.Notice = fmt.Sprintf("changes that fail verification were not delivered; they are in %s, and muster apply takes them anyway", path)
		notify(undelivered.Notice)
	}
	files, err := c.Files(ctx, r.Start, commit)
	if err != nil {
		return changeset.Delivery{}, err
	}
	added, err := c.dependencies(ctx, commit)
	if err != nil {
		return changeset.Delivery{}, err
	}
	return changeset.Delivery{Files: files, To: target.to(), Target: changeset.Target{Branch: target.Branch, Patch: target.Patch}, Undelivered: undelivered, Dependencies: added}, nil
}

// amend takes out of d the files that did not reach the user, and says why. The others get the names that the user has for them.
func (r Receipt) amend(d changeset.Delivery) changeset.Delivery {
	d.Files = slices.DeleteFunc(d.Files, func(f changeset.FileChange) bool { return slices.Contains(r.Left, f.Path) })
	d.Dependencies = slices.DeleteFunc(d.Dependencies, func(added changeset.Dependencies) bool { return slices.Contains(r.Left, added.Manifest) })
	for i, f := range d.Files {
		d.Files[i].Path = cmp.Or(r.Renamed[f.Path], f.Path)
	}
	if len(r.Renamed) > 0 {
		slices.SortFunc(d.Files, func(a, b changeset.FileChange) int { return strings.Compare(a.Path, b.Path) })
	}
	for i, added := range d.Dependencies {
		d.Dependencies[i].Manifest = cmp.Or(r.Renamed[added.Manifest], added.Manifest)
	}
	d.Problem = r.Problem
	d.Undelivered.Problem = r.Problem
	return d
}

// addReceipt records a delivery. to is "" if there was nothing to deliver.
func (r *Record) addReceipt(to string, receipt Receipt) {
	if to != "" {
		r.Receipts[to] = receipt
		r.Drop(heldBackPatch)
	}
	r.Problem = receipt.Problem
	if receipt.Problem != "" {
		return
	}
	r.Delivered = receipt.Commit
	r.To = to
	r.Drop(conflictPatch)
	if receipt.Commit == r.Tip {
		r.Drop(failingPatch)
	}
}

// branch creates the branch, or moves it if it is the run's own and still where that left it.
func (c *Change) branch(ctx context.Context, target Target, commit string, notify func(string)) (Receipt, error) {
	r := c.Record()
	receipt := r.Receipts[target.to()]
	var old string
	if r.owns(target) {
		head, checkedOut, err := c.Store.BranchHead(ctx, target.Branch)
		old = head
		switch {
		case err != nil:
			return receipt, err
		case head == "": // it has been deleted, and is made again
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
	note, err := c.Store.Branch(ctx, target.Branch, old, r.Snapshot(), commit, func(head string) error {
		receipt.Next = head
		return c.Update(func(r *Record) { r.Receipts[target.to()] = receipt })
	})
	if note != "" {
		notify(note)
	}
	if err != nil {
		return Receipt{}, err
	}
	return c.keepOffBranch(ctx, commit, Receipt{Head: receipt.Next})
}

// Files lists what from..to changes, with paths relative to the project.
func (c *Change) Files(ctx context.Context, from, to string) ([]changeset.FileChange, error) {
	if from == to {
		return nil, nil
	}
	files, err := c.Store.Changes(ctx, from, to)
	for i := range files {
		files[i].Path = c.Store.Relative(files[i].Path)
	}
	return files, err
}

// RelativeAll is [gitstore.Store.Relative] for each of paths.
func (c *Change) RelativeAll(paths []string) []string {
	rels := make([]string, len(paths))
	for i, path := range paths {
		rels[i] = c.Store.Relative(path)
	}
	return rels
}
