package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
)

type applyCommand struct {
	changeCommand
	target delivery.Target
}

func newApplyCommand(inv *Invocation) *cobra.Command {
	c := &applyCommand{changeCommand: changeCommand{Invocation: inv, writes: true}}
	cmd := c.define("apply", "Deliver all that landed in a run", c.apply)
	cmd.Example = "  muster apply\n  muster apply --branch retry-policy"
	addTargetFlags(cmd, &c.target)
	return cmd
}

func (c *applyCommand) apply(ctx context.Context, run runs.Run, change *delivery.Change) error {
	if err := c.target.CheckFor(ctx, c.State(), run, c.Env); err != nil {
		return err
	}
	record := change.Record()
	switch record.Verify {
	case changeset.VerifyFailed:
		c.Note("this change fails verification")
	case "":
		c.Note("the run ended before this change was verified")
	}
	d, err := change.Deliver(context.WithoutCancel(ctx), c.target, record.Tip, c.Note)

	// An earlier delivery whose write is gone has been undone, and the top agent was told so.
	_, deliveredBefore := record.Receipts[delivery.WorkingTree]
	stillWritten := slices.ContainsFunc(record.Writes, func(w delivery.Write) bool { return w.Commit == record.Tip })
	wroteFiles := d.To == delivery.WorkingTree && len(d.Files) > 0
	if deliveredBefore && !stillWritten && wroteFiles {
		c.tellTopAgent(run, "apply", appliedMessage(d.Files))
	}
	if err != nil {
		return Failed(err)
	}
	c.printDelivery(run, change, d, "applied")
	return nil
}
