package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
)

func newApplyCommand(inv *Invocation) *cobra.Command {
	c := changeCommand{Invocation: inv, writes: true}
	var flags RunFlags
	cmd := c.define("apply", "Deliver all that landed in a run", func(ctx context.Context, run runs.Run, change *delivery.Change) error {
		saved, _ := run.Settings() // a change can be applied without them
		if saved.PublishesAs(flags.target.Branch) {
			return fmt.Errorf("run %[1]s goes to the %[2]s through --split or --pr, so apply cannot use that name; "+
				"muster resume %[1]s delivers it there, and --branch with another name puts the whole change on one branch", run.ID, saved.Publish.Branches(saved.Branch))
		}
		release, err := flags.target.Claim(ctx, c.State(), run, c.Env)
		if err != nil {
			return err
		}
		defer release()
		record := change.Record()
		switch record.Verify {
		case changeset.VerifyFailed:
			c.Note("this change fails verification")
		case "":
			c.Note("the run ended before this change was verified")
		}
		began := time.Now()
		d, err := change.Deliver(context.WithoutCancel(ctx), flags.target, record.Tip, c.Note)

		// An earlier delivery whose write is gone has been undone, and the top agent was told so.
		_, deliveredBefore := record.Receipts[delivery.WorkingTree]
		stillWritten := slices.ContainsFunc(record.Writes, func(w delivery.Write) bool { return w.Commit == record.Tip })
		wroteFiles := d.To == delivery.WorkingTree && len(d.Files) > 0
		if deliveredBefore && !stillWritten && wroteFiles {
			message := fmt.Sprintf("(I have since applied your change to %s. Those edits are in the project now.)", text.List(pathsOf(d.Files)))
			c.tellTopAgent(run, "apply", message)
		}
		if err != nil {
			return Failed(err)
		}
		c.printDelivery(run, change, d, "applied", alreadyDelivered(change.Record(), d, began))
		return nil
	})
	cmd.Example = "  muster apply\n  muster apply --branch retry-policy"
	flags.AddTarget(cmd)
	return cmd
}

// alreadyDelivered returns the files that had their change before d, which began at the given time.
func alreadyDelivered(record delivery.Record, d changeset.Delivery, began time.Time) []string {
	if d.To != delivery.WorkingTree {
		return nil
	}
	written := record.WrittenSince(began)
	paths := slices.DeleteFunc(pathsOf(d.Files), func(path string) bool { return written[path] })
	if d.Problem == "" { // then the user has had these whole, and has edited them since
		paths = append(paths, record.Receipts[d.To].Left...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
