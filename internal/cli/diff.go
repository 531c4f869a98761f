package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
)

func newDiffCommand(inv *Invocation) *cobra.Command {
	c := changeCommand{Invocation: inv}
	var undone bool
	cmd := c.define("diff", "Show what a run changed", func(ctx context.Context, run runs.Run, change *delivery.Change) error {
		return c.diff(ctx, run, change, undone)
	})
	cmd.Flags().BoolVar(&undone, "undone", false, "show what was undone, in place of what was not")
	return cmd
}

func (c changeCommand) diff(ctx context.Context, run runs.Run, change *delivery.Change, undone bool) error {
	record := change.Record()
	var patch strings.Builder
	var files []changeset.FileChange
	err := change.Diff(ctx, undone, func(part string, changed []changeset.FileChange) {
		patch.WriteString(part)
		files = changeset.Sum(files, changed)
	})
	if err != nil {
		return Failed(err)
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
	if paths := pathsOf(record.UndoneFiles()); len(paths) > 0 && !undone {
		c.Note(fmt.Sprintf("the change to %s was undone; muster diff --undone shows it", text.List(paths)))
	}
	for _, path := range change.Patches() {
		c.Note("work that was not delivered is in " + path)
	}
	return nil
}
