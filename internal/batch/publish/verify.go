package publish

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/text"
)

// verify runs the check on a part, unless nothing is to be done about it.
func (p *pass) verify(ctx context.Context, t *part) (err error) {
	if len(t.holds) == 0 || !t.moves && !p.needsProposal(t) {
		return nil
	}
	p.Progress("verifying " + t.branch)
	t.verdict, err = p.Verify(ctx, p.base, t.tree)
	return asFault(err)
}

// joinFailing joins each part that fails by itself with the parts that it needs, or holds it back.
func (p *pass) joinFailing(ctx context.Context) error {
	var alone []*part
	for _, t := range p.joinable(true) {
		joined, err := p.join(ctx, []*part{t})
		if err != nil {
			return err
		}
		if !joined {
			alone = append(alone, t)
		}
	}
	// They may need each other.
	if len(alone) > 1 {
		if _, err := p.join(ctx, alone); err != nil {
			return err
		}
	}
	for _, t := range p.ours() {
		switch {
		case t.stuck || !t.verdict.failed():
		case t.edited:
			t.stop("it has a person's commit, and would fail if muster brought it up to date, so it stays as it is. %s", t.verdict.Failure)
		default:
			t.stop("it is held back, since it fails on its base. %s", t.verdict.Failure)
		}
	}
	return nil
}

// joinable returns the parts that have only muster's commits, and that fail or else do not.
func (p *pass) joinable(failing bool) []*part {
	return slices.DeleteFunc(p.ours(), func(t *part) bool {
		return t.stuck || t.edited || t.ended() || len(t.holds) == 0 || t.verdict.failed() != failing
	})
}

// join looks for the fewest passing parts with which the failing ones pass, and reports whether there are any such.
func (p *pass) join(ctx context.Context, failing []*part) (bool, error) {
	candidates := p.joinable(false)
	p.Progress("looking for what " + failing[0].branch + " needs")
	_, verdict, err := p.together(ctx, slices.Concat(failing, candidates))
	if err != nil || verdict.failed() {
		return false, err
	}
	// The members pass together with all the candidates. Each round finds the shortest row of those that is enough, whose last is needed.
	members := slices.Clone(failing)
	for len(candidates) > 0 {
		low, high := 0, len(candidates)
		for low < high {
			middle := (low + high) / 2
			_, verdict, err := p.together(ctx, slices.Concat(members, candidates[:middle]))
			if err != nil {
				return false, err
			}
			if verdict.failed() {
				low = middle + 1
			} else {
				high = middle
			}
		}
		if high == 0 {
			break
		}
		members = append(members, candidates[high-1])
		candidates = candidates[:high-1]
	}
	return true, p.unite(ctx, members, len(failing))
}

// together plans and verifies one branch with the items of several parts.
func (p *pass) together(ctx context.Context, parts []*part) (plan, Verdict, error) {
	var items []*work
	for _, t := range parts {
		items = append(items, t.holds...)
	}
	joined, err := p.buildAfresh(ctx, items)
	if err != nil {
		return joined, Verdict{}, asFault(err)
	}
	verdict, err := p.Verify(ctx, p.base, joined.tree)
	return joined, verdict, asFault(err)
}

// unite makes one part of members, of which so many at the start fail alone. Branches that exist are not joined, so those must wait.
func (p *pass) unite(ctx context.Context, members []*part, failing int) error {
	var names []string
	var existing []*part
	for _, t := range members {
		names = append(names, t.branch)
		if len(t.held) > 0 {
			existing = append(existing, t)
		}
	}
	if len(existing) > 1 {
		for _, t := range members[:failing] {
			others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == t.branch })
			t.stop("it is held back, since it passes only together with %s; merge that, and run the batch again. %s", text.List(others), t.verdict.Failure)
		}
		return nil
	}
	joined, verdict, err := p.together(ctx, members)
	if err != nil {
		return err
	}
	host := members[0]
	if len(existing) == 1 {
		host = existing[0]
	}
	for _, t := range members {
		joined.leftOut = append(joined.leftOut, t.leftOut...)
		if t != host {
			host.work = append(host.work, t.work...)
			delete(p.parts, t.branch)
		}
	}
	host.plan = joined
	host.verdict = verdict
	host.sent = false
	p.notify("the parts %s do not all pass by themselves, so they are joined in %s", text.List(names), host.branch)
	return nil
}
