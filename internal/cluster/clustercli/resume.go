package clustercli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli"
)

type resumeCommand struct {
	*launcher
}

func newResumeCommand(client client) *cobra.Command {
	c := &resumeCommand{launcher: newLauncher(client)}
	cmd := &cobra.Command{
		Use:   "resume [BATCH]",
		Short: "Submit what is left of a batch that has stopped",
		Long: `Submit what is left of a batch after a cancel, a limit or a fault. Each item goes on mid-task.
The batch keeps the flags that it had, unless you give them anew.`,
		Example: `  muster-cluster resume --max-cost 200
  muster-cluster resume 7k2qfa --retry-failed`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cli.CompleteRuns(c.Invocation),
		RunE:              c.run,
	}
	c.Flags.AddForResume(c.Invocation, cmd)
	c.addSubmitFlags(cmd)
	return cmd
}

func (c *resumeCommand) run(cmd *cobra.Command, args []string) error {
	id, local, err := c.client.findBatch(cmd.Context(), args)
	if err != nil {
		return err
	}
	if !local {
		return fmt.Errorf("batch %[1]s was submitted elsewhere; muster-cluster attach %[1]s brings it here first", id)
	}
	run, err := c.FindRun(id)
	if err != nil {
		return err
	}
	return c.Resume(cmd, run)
}
