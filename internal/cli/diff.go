package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
)

func newDiffCommand(inv *Invocation) *cobra.Command {
	c := changeCommand{Invocation: inv}
	return c.define("diff", "Show what a run changed", c.diff)
}

func (c changeCommand) diff(ctx context.Context, run runs.Run, change *delivery.Change) error {
	record := change.Record()
	var patch strings.Builder
	var files []changeset.FileChange
	for _, round := range record.Rounds() {
		changed, err := change.Files(ctx, round[0], round[1])
		if err != nil {
			return Failed(err)
		}
		files = append(files, changed...)
		if err := change.Store.Patch(ctx, &patch, round[0], round[1]); err != nil {
			return Failed(err)
		}
	}
	if c.WantsJSON() {
		report := newChangeReport(run, change, changeset.Delivery{Files: files, To: record.To})
		report.Diff = patch.String()
		c.PrintJSON(report)
		return nil
	}
	if err := c.printPatch(ctx, change.Store, patch.String()); err != nil {
		return Failed(err)
	}
	for _, path := range change.Patches() {
		c.Note("work that was not delivered is in " + path)
	}
	return nil
}
