package isolated

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// This file keeps a worker's git commands from discarding the user's uncommitted work, which its git shows as such.

const restoredNote = "A worker's git command had discarded the user's work in %s, so muster put it back. " +
	"Only an edit or rm removes such work."

// restoreDiscarded returns commit, which was collected from c for a task that began at head, with what git has discarded there.
func (w *Workspace) restoreDiscarded(ctx context.Context, c *checkout, head, commit string) (gitstore.Restored, error) {
	restored, err := w.Store.RestoreDiscarded(ctx, c.top, head, commit, w.Record().UserState())
	if err != nil {
		return restored, fmt.Errorf("restore what git has discarded in %s: %w", c.dir, err)
	}
	return restored, nil
}

// noteRestored has t go back to its worker if its edits conflict with the restored work. It returns the notes for the report.
func (w *Workspace) noteRestored(t *delivery.Task, restored gitstore.Restored) []string {
	if len(restored.Paths) == 0 {
		return nil
	}
	if len(restored.Conflicts) > 0 {
		t.Conflicted = slices.Concat(t.Conflicted, restored.Conflicts)
		t.Markers = slices.Concat(t.Markers, []string{gitstore.OthersMarker, gitstore.YoursMarker})
	}
	return []string{fmt.Sprintf(restoredNote, text.List(w.RelativeAll(restored.Paths)))}
}
