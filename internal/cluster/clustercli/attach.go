package clustercli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/orchestrator"
)

type attachCommand struct {
	*launcher
}

func newAttachCommand(client client) *cobra.Command {
	c := &attachCommand{launcher: newLauncher(client)}
	cmd := &cobra.Command{
		Use:   "attach [BATCH]",
		Short: "Follow a batch to its end, and deliver its change",
		Long: `Follow a batch to its end, and deliver its change. It works in any clone of the project, on any machine.
The default is this project's latest batch.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cli.CompleteRuns(c.Invocation),
		RunE:              c.run,
	}
	c.Flags.AddReports(cmd)
	c.Flags.AddTarget(cmd)
	addRemoteFlag(cmd, &c.choices.Remote)
	return cmd
}

func (c *attachCommand) run(cmd *cobra.Command, args []string) error {
	id, local, err := c.client.findBatch(cmd.Context(), args)
	if err != nil {
		return err
	}
	if local {
		if run, err := c.FindRun(id); err == nil {
			return c.attach(cmd, run, false)
		}
	}
	return c.adopt(cmd, id)
}

// adopt follows a batch that was submitted on another machine.
func (c *attachCommand) adopt(cmd *cobra.Command, id string) error {
	if err := c.BeginBatch(); err != nil {
		return err
	}
	return c.follow(cmd, func(ctx context.Context, s *cluster.Submitter) orchestrator.Result {
		result := s.Adopt(ctx, id)
		// The prompt is known only now that the batch has a run here.
		if run, err := c.FindRun(id); err == nil {
			if batch, _ := run.Batch(); batch != nil {
				c.SetBatchPrompt(batch.Prompt)
			}
		}
		return result
	})
}
