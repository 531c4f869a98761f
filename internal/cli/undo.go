package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/inplace"
)

func newUndoCommand(inv *Invocation) *cobra.Command {
	c := changeCommand{Invocation: inv, writes: true, undoes: true}
	var task taskFlag
	cmd := c.define("undo", "Take a run's change out of your files, and keep your later edits", func(ctx context.Context, run runs.Run, change *delivery.Change) error {
		if task != "" {
			return c.undoOne(ctx, run, change, string(task))
		}
		return c.undo(ctx, run, change)
	})
	task.register(cmd, "undo")
	return cmd
}

// findDelivered is [Invocation.FindRun], except that for "" it prefers the run that was delivered last and is not undone.
func (c changeCommand) findDelivered(id string) (runs.Run, error) {
	found, err := c.FindRun(id)
	if err != nil || id != "" {
		return found, err
	}
	var last time.Time
	for _, run := range c.Runs() {
		at := deliveredAt(run)
		if c.commits {
			record, _ := delivery.Load(run) // a run without a writer has none
			at = slices.MaxFunc([]time.Time{at, record.LastCommittedUndo()}, time.Time.Compare)
		}
		if at.After(last) {
			found = run
			last = at
		}
	}
	return found, nil
}

// deliveredAt returns when a run last delivered something that has not been undone, or the zero time.
func deliveredAt(run runs.Run) time.Time {
	// Work in place cannot be undone, but an older run must not be taken for it.
	if info, err := os.Stat(filepath.Join(run.Dir, inplace.LogFile)); err == nil {
		return info.ModTime()
	}
	record, _ := delivery.Load(run) // a run without a writer has none
	at, delivered := record.LastDelivery()
	switch {
	case !delivered:
		return time.Time{}
	case at.IsZero():
		return run.Started
	}
	return at
}

func (c changeCommand) undo(ctx context.Context, run runs.Run, change *delivery.Change) error {
	record := change.Record()
	if len(record.Writes) == 0 {
		reason := "it was not delivered to them, or is undone already"
		if record.To != "" && record.To != delivery.WorkingTree {
			to, published := destinationOf(run, record.To)
			reason = "it went to the " + to
			if published {
				reason += fmt.Sprintf("; muster resume %s --drop ITEM takes an item out", run.ID)
			}
		}
		return fmt.Errorf("your files hold nothing of run %s: %s", run.ID, reason)
	}
	d, err := change.Undo(context.WithoutCancel(ctx))
	if len(d.Files) > 0 { // an undo that fails may have changed some files
		c.tellTopAgent(run, "undo", undoneMessage(d.Files))
	}
	if err != nil {
		return Failed(err)
	}
	c.printDelivery(run, change, d, "undid", nil)
	return nil
}
