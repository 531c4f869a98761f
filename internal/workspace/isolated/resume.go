package isolated

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/slots"
)

// Recorded reports whether the run has used this kind of workspace.
func (w *Workspace) Recorded() bool { return delivery.Recorded(w.Run) }

// reopen takes up what an earlier process left. An interruption does not stop it, since Finish needs it too.
func (w *Workspace) reopen() error {
	if !w.Recorded() {
		return nil
	}
	ctx := context.WithoutCancel(w.ctx)
	change, err := delivery.Open(ctx, w.State, w.Run, w.Env, w.Hide...)
	if err != nil {
		return fmt.Errorf("open the run's change: %w", err)
	}
	w.Change = change
	if err := w.collectAbandoned(ctx); err != nil {
		return w.Explain(ctx, err)
	}
	if w.FollowUp {
		err := w.Update(func(r *delivery.Record) {
			r.Closed = r.Closed || r.RoundIsOver(w.Target)
			r.Reported = ""
		})
		if err != nil {
			return err
		}
	}
	r := w.Record()
	if r.Closed {
		return nil
	}
	if _, err := w.Files(ctx, r.Start, r.Tip); err != nil {
		return w.Explain(ctx, err)
	}
	if _, err := w.Store.Tree(ctx, r.Start); err != nil {
		return w.Explain(ctx, err)
	}
	w.activate()
	return nil
}

// collectAbandoned collects the edits of the writers that died in their slots, and frees those.
func (w *Workspace) collectAbandoned(ctx context.Context) error {
	pool := w.State.Project(w.Run.Project).Slots()
	err := slots.Reclaim(ctx, pool, w.Run.Dir, func(slot *slots.Slot, written []string) error {
		c := checkoutOf(w.Store, slot)
		if _, err := os.Lstat(c.top); errors.Is(err, os.ErrNotExist) {
			return slot.Unmark()
		}
		for agent, t := range w.Record().Tasks {
			if t.Slot == filepath.Base(slot.Path) {
				return w.collect(ctx, agent, c, written)
			}
		}
		return slot.Unmark() // its writer had not begun, or has been collected
	})
	if err != nil {
		return err
	}
	for agent, t := range w.Record().Tasks {
		if t.Slot == "" {
			continue
		}
		w.Notify(fmt.Sprintf("the slot of %s has been removed, so its latest edits are lost", agent))
		t.Slot = ""
		if err := w.Update(func(r *delivery.Record) { r.Tasks[agent] = t }); err != nil {
			return err
		}
	}
	return nil
}

// keepUnclaimed saves the work of the tasks that nobody came back for, and ends them if the run is over.
func (w *Workspace) keepUnclaimed(over bool) error {
	var err error
	r := w.Record()
	for agent := range r.Tasks {
		s := w.Claim(changeset.Claim{Agent: agent, Writes: true, Resumed: true})
		if over {
			err = errors.Join(err, s.Close())
		} else if !slices.Contains(r.Patches, agent+".patch") {
			_, pauseErr := s.Pause()
			err = errors.Join(err, pauseErr)
		}
	}
	return err
}
