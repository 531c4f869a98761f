package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app/cleanup"
	"github.com/muster/muster/internal/text"
)

// defaultCleanAge spares the runs of the past week, which the user may still resume or undo.
const defaultCleanAge = 7 * 24 * time.Hour

func newCleanCommand(inv *Invocation) *cobra.Command {
	var age time.Duration
	var all, force bool
	cmd := &cobra.Command{
		Use:     "clean",
		Short:   "Free the slots and old runs of all projects",
		Long:    "Free the slots and old runs of all projects. What is in use stays, and so does a run with work that was never delivered.",
		Example: "  muster clean\n  muster clean --all --force",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.DurationVar(&age, "older-than", defaultCleanAge, "remove runs and evaluations older than this `duration`")
	flags.BoolVar(&all, "all", false, "remove runs of any age")
	flags.BoolVar(&force, "force", false, "also remove runs with work that was never delivered")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if all {
			age = 0
		}
		report, err := cleanup.Clean(cmd.Context(), inv.State(), inv.Env, cleanup.Manual(age, force))
		if err != nil {
			return Failed(err)
		}
		inv.PrintJSON(report)
		mebibytes := float64(report.Bytes) / (1 << 20)
		inv.PrintText("Removed %s and %s, %.1f MiB.\n", text.Count(report.Slots, "slot"), text.Count(report.Runs, "run"), mebibytes)
		if report.Evals > 0 {
			inv.PrintText("That includes %s.\n", text.Count(report.Evals, "evaluation"))
		}
		if len(report.Kept) > 0 {
			inv.PrintText("Kept for their undelivered work: %s.\nSee it with muster diff RUN, or remove it with --force.\n", text.List(report.Kept))
		}
		if report.Campaigns > 0 {
			inv.PrintText("Kept the clones and runs of %s, which --all --force removes.\n", text.Count(report.Campaigns, "campaign"))
		}
		return nil
	}
	return cmd
}
