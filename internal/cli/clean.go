package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app/cleanup"
	"github.com/muster/muster/internal/text"
)

func (a *program) cleanCommand() *cobra.Command {
	var age time.Duration
	var all, force bool
	cmd := &cobra.Command{
		Use: "clean", Short: "Free the slots and old runs of all projects", Args: cobra.NoArgs,
		Long:    "Free the slots and old runs of all projects. What is in use stays, and so does a run with work that was never delivered.",
		Example: "  muster clean\n  muster clean --all --force",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if all {
				age = 0
			}
			report, err := cleanup.Clean(cmd.Context(), a.state(), a.Env, cleanup.Manual(age, force))
			if err != nil {
				return failed{err}
			}
			if a.wantsJSON() {
				a.printJSON(report)
				return nil
			}
			a.printf("Removed %s and %s, %.1f MiB.\n", text.Count(report.Slots, "slot"), text.Count(report.Runs, "run"), float64(report.Bytes)/(1<<20))
			if report.Evals > 0 {
				a.printf("That includes %s.\n", text.Count(report.Evals, "evaluation"))
			}
			if len(report.Kept) > 0 {
				a.printf("Kept for their undelivered work: %s.\nSee it with muster diff RUN, or remove it with --force.\n", text.List(report.Kept))
			}
			return nil
		},
	}
	cmd.Flags().DurationVar(&age, "older-than", 7*24*time.Hour, "remove runs and evaluations older than this `duration`")
	cmd.Flags().BoolVar(&all, "all", false, "remove runs of any age")
	cmd.Flags().BoolVar(&force, "force", false, "also remove runs with work that was never delivered")
	return cmd
}
