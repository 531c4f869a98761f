package publish

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// plan is what a part's branch is to become.
type plan struct {
	// drafts are the commits to make on parent, and tree is what the branch then has.
	parent, tree string
	drafts       []gitstore.Draft
	// holds are the items that it then has.
	holds []*work
	// moves says that the branch is not like that yet, and emptied that the user has dropped all that it had.
	moves, emptied bool
	// leftOut are the items that it cannot take.
	leftOut []omission
}

type omission struct{ item, why string }

// takenOut is the digest of an item that a later commit has taken out of its branch.
const takenOut = "dropped"

// build plans a part's branch. It makes no commit.
func (p *pass) build(ctx context.Context, t *part) (err error) {
	if t.edited {
		return asFault(p.buildOnTop(ctx, t))
	}
	t.plan, err = p.buildAfresh(ctx, p.wanted(t))
	if err != nil {
		return asFault(err)
	}
	givenUp := p.mayRegroup(t) || slices.ContainsFunc(t.held, p.isDropped)
	t.emptied = len(t.holds) == 0 && len(t.leftOut) == 0 && givenUp
	if t.pull.Number != 0 && len(t.holds)+len(t.leftOut) == 0 && !t.emptied {
		p.notify("%s has nothing left to bring to %s; close its pull request", t.branch, p.Base)
	}
	p.noteUnchanged(t)
	if p.isUpToDate(t) {
		t.moves = false
		t.holds = t.held
	}
	return nil
}

// noteUnchanged names the items that keep an earlier commit although this run has found nothing to change in them.
// That is no reason to take them out, since the user's files may have that very change.
func (p *pass) noteUnchanged(t *part) {
	var names []string
	for _, w := range t.holds {
		item := p.items[w.item]
		if item != nil && item.Status == orchestrator.ItemUnchanged && !p.hasChange(w.item) {
			names = append(names, w.item)
		}
	}
	if len(names) > 0 {
		p.notify("%s keeps an earlier change to %s, which this run has left unchanged; muster resume --drop ITEM takes it out", t.branch, text.List(names))
	}
}

// noteTakenOut names the items whose commits have just left a pull request. One that conflicts has been named already.
func (p *pass) noteTakenOut(t *part) {
	if t.pull.Number == 0 || !t.moves && !t.emptied || p.dryRun() {
		return
	}
	accounted := map[string]bool{}
	for _, w := range t.holds {
		accounted[w.item] = true
	}
	for _, o := range t.leftOut {
		accounted[o.item] = true
	}
	byReason := map[string][]string{}
	for _, w := range t.held {
		if accounted[w.item] || w.digest == takenOut {
			continue
		}
		why := p.Base + " has that change, or conflicts with it"
		switch {
		case p.isDropped(w) && p.items[w.item].Status == orchestrator.ItemDropped:
			why = "you have dropped that work"
		case p.isDropped(w):
			why = "--redo rejected that work and got no other change"
		}
		byReason[why] = append(byReason[why], w.item)
	}
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		p.notify("%s no longer has the commit of %s, since %s", t.branch, text.List(byReason[why]), why)
	}
}

// hasChange reports whether this batch has a change for an item.
func (p *pass) hasChange(item string) bool {
	return p.items[item] != nil && len(p.items[item].Picks) > 0
}

func (p *pass) isDropped(w *work) bool {
	item := p.items[w.item]
	return item != nil && item.Dropped
}

// wanted returns this batch's work for a part, after the work on its branch for which this batch has nothing newer.
func (p *pass) wanted(t *part) []*work {
	kept := slices.DeleteFunc(slices.Clone(t.held), func(w *work) bool {
		return p.isDropped(w) || p.hasChange(w.item)
	})
	return append(kept, t.work...)
}

// buildAfresh plans a branch that has only muster's commits, on the base.
func (p *pass) buildAfresh(ctx context.Context, items []*work) (plan, error) {
	b := plan{parent: p.base, tree: p.baseTree}
	for _, w := range items {
		if isGuess(w.picks[0]) {
			b.holds = append(b.holds, w)
			continue
		}
		drafts, why, err := p.apply(ctx, b.tree, w, p.base)
		switch {
		case err != nil:
			return b, err
		case why != "" && !p.hasChange(w.item):
			p.notify("what an earlier run did for %s is left out of its branch, since %s", w.item, why)
		case why != "":
			b.leaveOut(w, why)
		case len(drafts) > 0: // otherwise the base has it already
			b.add(drafts...)
			b.holds = append(b.holds, w)
		}
	}
	b.moves = len(b.holds) > 0
	return b, nil
}

func (b *plan) add(drafts ...gitstore.Draft) {
	for _, d := range drafts {
		b.drafts = append(b.drafts, d)
		b.tree = d.Tree
		b.moves = true
	}
}

func (b *plan) leaveOut(w *work, why string) {
	b.leftOut = append(b.leftOut, omission{item: w.item, why: why})
}

// apply returns the commits that put the whole of an item's change on tree, or else says why there can be none. base goes into their labels.
func (p *pass) apply(ctx context.Context, tree string, w *work, base string) (drafts []gitstore.Draft, why string, err error) {
	for _, pick := range w.picks {
		if pick.Obstacle != "" {
			return nil, pick.Obstacle, nil
		}
		next, conflicts, err := p.Store.PickOnto(ctx, tree, pick.From, pick.To)
		if err != nil {
			return nil, "", err
		}
		if len(conflicts) > 0 {
			return nil, p.explainConflict(conflicts), nil
		}
		if next != tree {
			drafts = append(drafts, p.draft(next, p.Clean(pick.Message), w, base))
		}
		tree = next
	}
	return drafts, "", nil
}

func (p *pass) explainConflict(paths []string) string {
	if !p.PR {
		return fmt.Sprintf("it builds on uncommitted work in %s (commit that, and run the batch again)", text.List(paths))
	}
	return fmt.Sprintf("it conflicts with the remote's %s in %s (pull that branch, push any work of yours there, and run the batch again)", p.Base, text.List(paths))
}

// isUpToDate reports whether a branch of muster's own stands on the base, and has the planned files and subjects.
// The order of its commits does not count, since items land in any order.
func (p *pass) isUpToDate(t *part) bool {
	if len(t.log) == 0 || len(t.holds) != len(t.held) || t.log[len(t.log)-1].Tree != t.tree || !slices.Equal(t.log[0].Parents, []string{p.base}) {
		return false
	}
	subjects := map[string]bool{}
	for _, commit := range t.log {
		subjects[subjectOf(commit.Message)] = true
	}
	isNew := func(d gitstore.Draft) bool { return !subjects[subjectOf(d.Message)] }
	return !p.mayRegroup(t) && !slices.ContainsFunc(t.drafts, isNew)
}

func subjectOf(message string) string {
	subject, _, _ := strings.Cut(message, "\n")
	return subject
}

// buildOnTop plans commits that bring the base and the changed items into a branch on which a person has worked.
func (p *pass) buildOnTop(ctx context.Context, t *part) error {
	t.plan = plan{parent: t.tip, tree: t.log[len(t.log)-1].Tree}
	holds := map[string]*work{}
	for _, w := range t.held {
		holds[w.item] = w
	}
	defer func() {
		maps.DeleteFunc(holds, func(_ string, w *work) bool { return w.digest == takenOut })
		t.holds = slices.SortedFunc(maps.Values(holds), func(a, b *work) int { return strings.Compare(a.item, b.item) })
	}()
	if len(p.wanted(t)) == 0 {
		p.notify("all the items of %s are dropped, but a person has committed to it, so it stays as it is", t.branch)
		return nil
	}
	if err := p.mergeBase(ctx, t); err != nil || t.stuck {
		return err
	}
	changes := slices.Clone(t.work)
	for _, w := range t.held {
		if p.isDropped(w) {
			changes = append(changes, &work{item: w.item, digest: takenOut})
		}
	}
	for _, w := range changes {
		old := holds[w.item]
		stamped, wasThere := t.stamp.items[itemKey(w.item)]
		wasThere = wasThere && stamped != absent
		switch {
		case old != nil && old.digest == w.digest:
		case len(w.picks) > 0 && isGuess(w.picks[0]):
			t.moves = t.moves || old == nil
			holds[w.item] = w
		case old == nil && stamped == changeKey(w): // a person has squashed or removed its commit
			holds[w.item] = w
		case old == nil && wasThere || old != nil && old.amended:
			p.notify("a person has rewritten the commit of %s in %s, so that item stays as they left it", w.item, t.branch)
			if old == nil {
				holds[w.item] = w
			}
		default:
			replaced, err := p.replace(ctx, t, old, w)
			if err != nil {
				return err
			}
			if replaced {
				holds[w.item] = w
			}
		}
	}
	return nil
}

// mergeBase plans the merge of the base into a branch that lacks it.
func (p *pass) mergeBase(ctx context.Context, t *part) error {
	fork, err := p.Store.MergeBase(ctx, t.tip, p.base)
	if err != nil || fork == p.base {
		return err
	}
	if fork == "" {
		t.stop("it has no commit in common with its base; delete it, or give --branch another name")
		return nil
	}
	base := p.Base
	if !p.PR {
		base = p.base[:digestLength]
	}
	tree, conflicts, err := p.Store.PickOnto(ctx, t.tip, fork, p.base)
	if err != nil {
		return err
	}
	if len(conflicts) > 0 {
		t.stop("it has a person's commit, and conflicts with %[1]s in %[2]s, so it stays as it is; merge %[1]s into it by hand", base, text.List(conflicts))
		return nil
	}
	merge := p.draft(tree, fmt.Sprintf("Merge %s into %s", base, t.branch), nil, onTop)
	merge.Merges = p.base
	t.add(merge)
	return nil
}

// replace plans the commit that turns an item's old change, which may be nil, into w. It reports whether the branch then has w.
func (p *pass) replace(ctx context.Context, t *part, old, w *work) (bool, error) {
	const clash = "its change conflicts with what the branch has, and a person has committed there (make the change by hand)"
	if old == nil {
		drafts, why, err := p.apply(ctx, t.tree, w, onTop)
		if why != "" {
			t.leaveOut(w, why)
		}
		t.add(drafts...)
		if err != nil || why != "" || len(drafts) > 0 {
			return len(drafts) > 0, err
		}
		// The change is there already: in a person's commit, unless the base has it.
		drafts, _, err = p.apply(ctx, p.baseTree, w, onTop)
		return len(drafts) > 0, err
	}
	var trees []string // of the base with each of the two changes
	for _, version := range []*work{old, w} {
		alone := plan{tree: p.baseTree}
		drafts, why, err := p.apply(ctx, alone.tree, version, onTop)
		if err != nil || why != "" {
			t.leaveOut(w, clash)
			return false, err
		}
		alone.add(drafts...)
		trees = append(trees, alone.tree)
	}
	tree, conflicts, err := p.Store.PickOnto(ctx, t.tree, trees[0], trees[1])
	if err != nil || len(conflicts) > 0 {
		t.leaveOut(w, clash)
		return false, err
	}
	if tree == t.tree {
		return w.digest == takenOut, nil
	}
	message := `Revert "` + subjectOf(old.picks[0].Message) + `"`
	if len(w.picks) > 0 {
		message = p.Clean(w.picks[0].Message)
	}
	t.add(p.draft(tree, message, w, onTop))
	return true, nil
}
