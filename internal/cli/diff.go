package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
)

func newDiffCommand(inv *Invocation) *cobra.Command {
	c := changeCommand{Invocation: inv}
	var o diffOptions
	cmd := c.define("diff", "Show what a run changed", func(ctx context.Context, run runs.Run, change *delivery.Change) error {
		return c.diff(ctx, run, change, o)
	})
	cmd.Flags().BoolVar(&o.undone, "undone", false, "show what was undone, in place of what was not")
	cmd.Flags().BoolVar(&o.stat, "stat", false, "list each task with its files, in place of the patch")
	o.task.register(cmd, "show")
	cmd.MarkFlagsMutuallyExclusive("task", "undone")
	return cmd
}

func (c changeCommand) diff(ctx context.Context, run runs.Run, change *delivery.Change, o diffOptions) error {
	record := change.Record()
	d, err := o.read(ctx, change)
	if err != nil {
		return err
	}
	if c.WantsJSON() {
		report := newChangeReport(run, change, changeset.Delivery{Files: d.files, To: record.To})
		report.Tasks = d.tasks
		if !o.stat {
			report.Diff = d.text
		}
		c.PrintJSON(report)
		return nil
	}
	if o.stat {
		c.PrintText("%s", d.text)
	} else if err := c.printPatch(ctx, change.Store, d.text); err != nil {
		return Failed(err)
	}
	if paths := pathsOf(record.UndoneFiles()); len(paths) > 0 && !o.undone {
		c.Note(fmt.Sprintf("the change to %s was undone; muster diff --undone shows it", text.List(paths)))
	}
	for _, path := range change.Patches() {
		c.Note("work that was not delivered is in " + path)
	}
	return nil
}
