package isolated

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/landing"
)

// heldPatch names the patch that keeps an agent's held change within the user's reach.
func heldPatch(agent string) string { return agent + "-held" }

// hold makes c the held change of the agent, and of those whose changes it has absorbed.
func (a *attempt) hold(ctx context.Context, c landing.Change) error {
	if _, err := a.w.Keep(ctx, heldPatch(a.agent), c.Base, c.Commit); err != nil {
		return err
	}
	a.l.Outcome = changeset.Held
	return a.w.Update(func(r *delivery.Record) {
		absorbed := func(g delivery.Group) bool { return slices.Contains(a.Absorbed, g.Change) }
		joined, at := delivery.Group{Change: c}, len(r.Held)
		for i, g := range r.Held {
			if absorbed(g) {
				joined.Agents, at = append(joined.Agents, g.Agents...), min(at, i)
			}
		}
		for _, other := range joined.Agents {
			if other != a.agent {
				r.Drop(heldPatch(other))
			}
		}
		if !slices.Contains(joined.Agents, a.agent) {
			joined.Agents = append(joined.Agents, a.agent)
		}
		r.Held = slices.Insert(slices.DeleteFunc(r.Held, absorbed), at, joined)
		a.accept(r)
	})
}

func unhold(r *delivery.Record, changes ...landing.Change) {
	r.Held = slices.DeleteFunc(r.Held, func(g delivery.Group) bool {
		gone := slices.Contains(changes, g.Change)
		if gone {
			r.Drop(heldPatch(g.Change.Agent))
		}
		return gone
	})
}

// landHeld lands the changes whose dependents never came, for the final verification to judge.
// It shelves those that conflict, and records what to tell the planner about them.
func (w *Workspace) landHeld(ctx context.Context) error {
	for _, group := range w.Record().Held {
		agent, change := group.Agents[0], group.Change
		verdict, err := w.land(ctx, w.queue.Force, change, func(r *delivery.Record) { unhold(r, change) })
		if err != nil {
			return err
		}
		if verdict.Landed {
			continue
		}
		path, err := w.Keep(ctx, agent, change.Base, change.Commit)
		if err != nil {
			return err
		}
		why := fmt.Sprintf("the change of %s conflicts with other work in %s, and is kept in %s", agent, text.List(w.RelativeAll(verdict.Conflicts)), path)
		err = w.Update(func(r *delivery.Record) {
			r.Shelved[agent], r.Stranded[agent] = landing.Change{Base: change.Base, Commit: change.Commit}, why
			r.Untold = append(r.Untold, "Not landed: "+why+". Use resume to have that worker finish it.")
			unhold(r, change)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
