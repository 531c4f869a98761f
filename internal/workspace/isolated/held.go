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

// hold makes change the held change of the agent, and of those whose changes it has absorbed.
func (c *taskChange) hold(ctx context.Context, l changeset.Landing, change landing.Change) (changeset.Landing, error) {
	if _, err := c.w.Keep(ctx, heldPatch(c.agent), change.Base, change.Commit); err != nil {
		return l, err
	}
	l.Outcome = changeset.Held
	return l, c.w.Update(func(r *delivery.Record) {
		c.replaceAbsorbed(r, change)
		c.recordAccepted(r, l)
	})
}

// replaceAbsorbed makes one group of change, in the place of the oldest of the groups that it includes.
func (c *taskChange) replaceAbsorbed(r *delivery.Record, change landing.Change) {
	absorbed := func(g delivery.Group) bool { return slices.Contains(c.task.Absorbed, g.Change) }
	joined := delivery.Group{Change: change}
	position := len(r.Held)
	for i, g := range r.Held {
		if absorbed(g) {
			joined.Agents = append(joined.Agents, g.Agents...)
			position = min(position, i)
		}
	}
	for _, other := range joined.Agents {
		if other != c.agent {
			r.Drop(heldPatch(other))
		}
	}
	if !slices.Contains(joined.Agents, c.agent) {
		joined.Agents = append(joined.Agents, c.agent)
	}
	r.Held = slices.DeleteFunc(r.Held, absorbed)
	r.Held = slices.Insert(r.Held, position, joined)
}

// unhold removes the groups of the given changes, and their patches.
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
		agent := group.Agents[0]
		change := group.Change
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
		conflicts := text.List(w.RelativeAll(verdict.Conflicts))
		why := fmt.Sprintf("the change of %s conflicts with other work in %s, and is kept in %s", agent, conflicts, path)
		err = w.Update(func(r *delivery.Record) {
			r.Shelved[agent] = landing.Change{Base: change.Base, Commit: change.Commit}
			r.Stranded[agent] = why
			r.Untold = append(r.Untold, "Not landed: "+why+". Use resume to have that worker finish it.")
			unhold(r, change)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
