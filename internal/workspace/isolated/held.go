package isolated

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/muster/muster/internal/landing"
	"github.com/muster/muster/internal/text"
)

// groups yields each held change of the given agents once, oldest first, with the first of its
// agents. For nil it yields them all.
func (w *Workspace) groups(agents []string) iter.Seq2[string, landing.Change] {
	w.mu.Lock()
	order, held := slices.Clone(w.heldBy), maps.Clone(w.held)
	w.mu.Unlock()
	return func(yield func(string, landing.Change) bool) {
		seen := map[landing.Change]bool{}
		for _, agent := range order {
			if change := held[agent]; !seen[change] && (agents == nil || slices.Contains(agents, agent)) {
				if seen[change] = true; !yield(agent, change) {
					return
				}
			}
		}
	}
}

// hold makes c, which includes the changes that it replaces, the held change of agent and of theirs.
func (w *Workspace) hold(agent string, c landing.Change, replaces []landing.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for other, old := range w.held {
		if slices.Contains(replaces, old) {
			w.held[other] = c
		}
	}
	if _, ok := w.held[agent]; !ok {
		w.heldBy = append(w.heldBy, agent)
	}
	w.held[agent] = c
}

func (w *Workspace) unhold(changes ...landing.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.held, func(_ string, c landing.Change) bool { return slices.Contains(changes, c) })
	w.heldBy = slices.DeleteFunc(w.heldBy, func(agent string) bool { _, ok := w.held[agent]; return !ok })
}

// landHeld lands the changes whose dependents never came, for the final verification to judge.
func (w *Workspace) landHeld(ctx context.Context) error {
	for agent, change := range w.groups(nil) {
		verdict, err := w.queue.Force(ctx, change)
		if err != nil {
			return err
		}
		if !verdict.Landed {
			path, err := w.Keep(ctx, agent, change.Base, change.Commit)
			if err != nil {
				return err
			}
			w.problem = fmt.Sprintf("the change of %s conflicts with other work in %s; it is in %s", agent, text.List(w.RelativeAll(verdict.Conflicts)), path)
		}
		w.unhold(change)
	}
	return nil
}
