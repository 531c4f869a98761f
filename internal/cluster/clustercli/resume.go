package clustercli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli"
)

func newResumeCommand(c client) *cobra.Command {
	l := newLauncher(c)
	cmd := &cobra.Command{
		Use:   "resume [BATCH]",
		Short: "Submit what is left of a batch that has stopped",
		Long: `Submit what is left of a batch after a cancel, a limit or a fault. Each item goes on mid-task.
The batch keeps the flags that it had, unless you give them anew.`,
		Example: `  muster-cluster resume --max-cost 200
  muster-cluster resume 7k2qfa --retry-failed`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cli.CompleteRuns(l.Invocation),
	}
	l.Flags.AddForResume(l.Invocation, cmd)
	l.addSubmitFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		run, err := c.findBatch(cmd.Context(), args)
		if err != nil {
			return err
		}
		if run.Dir == "" {
			return fmt.Errorf("batch %[1]s was submitted elsewhere; muster-cluster attach %[1]s brings it here first", run.ID)
		}
		return l.Resume(cmd, run)
	}
	return cmd
}
