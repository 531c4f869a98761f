package isolated

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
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
		return err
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
	if !w.Record().Closed {
		w.activate()
	}
	return nil
}

// collectAbandoned collects the edits of the writers that died in their slots, and frees those.
func (w *Workspace) collectAbandoned(ctx context.Context) error {
	pool := w.State.Project(w.Run.Project).Slots()
	err := slots.Reclaim(ctx, pool, w.Run.Dir, func(slot *slots.Slot, written []string) error {
		c := w.checkoutIn(slot)
		if _, err := os.Lstat(c.top); errors.Is(err, os.ErrNotExist) {
			return slot.Unmark()
		}
		for agent, t := range w.Record().Tasks {
			if t.Slot == filepath.Base(slot.Path) {
				removeHalfWritten(c.top, written)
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

// halfWritten matches the file that a file tool fills beside its target, and then renames.
const halfWritten = ".muster-??????????.tmp"

// removeHalfWritten removes the temporary files that a dying file tool left beside the written paths, so that they do not land.
// At worst such a file stays, so no failure is reported.
func removeHalfWritten(top string, written []string) {
	slot, err := os.OpenRoot(filepath.Dir(top))
	if err != nil {
		return
	}
	defer slot.Close()
	root, err := slot.OpenRoot(filepath.Base(top))
	if err != nil {
		return
	}
	defer root.Close()
	seen := map[string]bool{}
	for _, file := range written {
		folder := path.Dir(file)
		if seen[folder] {
			continue
		}
		seen[folder] = true
		entries, _ := fs.ReadDir(root.FS(), folder)
		for _, entry := range entries {
			name := path.Join(folder, entry.Name())
			temporary, _ := path.Match(halfWritten, entry.Name()) // the pattern is valid
			if temporary && entry.Type().IsRegular() && !slices.Contains(written, name) {
				_ = root.Remove(name)
			}
		}
	}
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
