package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app/cleanup"
	"github.com/muster/muster/internal/text"
)

// defaultCleanAge spares the runs of the past week, which the user may still resume or undo.
const defaultCleanAge = 7 * 24 * time.Hour

type cleanCommand struct {
	*Invocation
	olderThan time.Duration
	all       bool
	force     bool
}

func newCleanCommand(inv *Invocation) *cobra.Command {
	c := &cleanCommand{Invocation: inv}
	cmd := &cobra.Command{
		Use:     "clean",
		Short:   "Free the slots and old runs of all projects",
		Long:    "Free the slots and old runs of all projects. What is in use stays, and so does a run with work that was never delivered.",
		Example: "  muster clean\n  muster clean --all --force",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.DurationVar(&c.olderThan, "older-than", defaultCleanAge, "remove runs and evaluations older than this `duration`")
	flags.BoolVar(&c.all, "all", false, "remove runs of any age")
	flags.BoolVar(&c.force, "force", false, "also remove runs with work that was never delivered")
	return cmd
}

func (c *cleanCommand) run(cmd *cobra.Command, _ []string) error {
	age := c.olderThan
	if c.all {
		age = 0
	}
	report, err := cleanup.Clean(cmd.Context(), c.State(), c.Env, cleanup.Manual(age, c.force))
	if err != nil {
		return Failed(err)
	}
	if c.WantsJSON() {
		c.PrintJSON(report)
		return nil
	}
	mebibytes := float64(report.Bytes) / (1 << 20)
	c.Printf("Removed %s and %s, %.1f MiB.\n", text.Count(report.Slots, "slot"), text.Count(report.Runs, "run"), mebibytes)
	if report.Evals > 0 {
		c.Printf("That includes %s.\n", text.Count(report.Evals, "evaluation"))
	}
	if len(report.Kept) > 0 {
		c.Printf("Kept for their undelivered work: %s.\nSee it with muster diff RUN, or remove it with --force.\n", text.List(report.Kept))
	}
	return nil
}
