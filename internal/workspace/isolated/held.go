package isolated

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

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

// heldPatch names the patch that keeps an agent's held change safe from a crash.
func heldPatch(agent string) string { return agent + "-held" }

// hold makes c, which includes the changes that it replaces, the held change of agent and of theirs.
func (w *Workspace) hold(ctx context.Context, agent string, c landing.Change, replaces []landing.Change) error {
	if _, err := w.Keep(ctx, heldPatch(agent), c.Base, c.Commit); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var err error
	for other, old := range w.held {
		if other != agent && slices.Contains(replaces, old) {
			w.held[other], err = c, cmp.Or(err, w.Drop(heldPatch(other)))
		}
	}
	if _, ok := w.held[agent]; !ok {
		w.heldBy = append(w.heldBy, agent)
	}
	w.held[agent] = c
	return err
}

func (w *Workspace) unhold(changes ...landing.Change) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heldBy = slices.DeleteFunc(w.heldBy, func(agent string) bool {
		gone := slices.Contains(changes, w.held[agent])
		if gone {
			delete(w.held, agent)
			err = cmp.Or(err, w.Drop(heldPatch(agent)))
		}
		return gone
	})
	return err
}

// landHeld lands the changes whose dependents never came, for the final verification to judge.
// It shelves those that conflict, and returns what to tell the planner about them.
func (w *Workspace) landHeld(ctx context.Context) (feedback string, err error) {
	var lines []string
	for agent, change := range w.groups(nil) {
		verdict, err := w.queue.Force(ctx, change)
		if err != nil {
			return "", err
		}
		if !verdict.Landed {
			path, err := w.Keep(ctx, agent, change.Base, change.Commit)
			if err != nil {
				return "", err
			}
			w.shelved[agent] = change
			w.stranded[agent] = fmt.Sprintf("the change of %s conflicts with other work in %s, and is kept in %s", agent, text.List(w.RelativeAll(verdict.Conflicts)), path)
			lines = append(lines, "Not landed: "+w.stranded[agent]+". Use resume to have that worker finish it.\n")
		}
		if err := w.unhold(change); err != nil {
			return "", err
		}
	}
	return strings.Join(lines, ""), nil
}
