package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
)

func newUndoCommand(inv *Invocation) *cobra.Command {
	c := changeCommand{Invocation: inv, writes: true}
	return c.define("undo", "Take a run's change out of your files, and keep your later edits", c.undo)
}

func (c changeCommand) undo(ctx context.Context, run runs.Run, change *delivery.Change) error {
	record := change.Record()
	if len(record.Writes) == 0 {
		reason := "it was not delivered to them, or is undone already"
		if record.To != "" && record.To != delivery.WorkingTree {
			reason = "it went to the " + record.To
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
	c.printDelivery(run, change, d, "undid")
	return nil
}
