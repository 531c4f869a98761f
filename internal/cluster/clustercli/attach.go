package clustercli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/orchestrator"
)

func newAttachCommand(c client) *cobra.Command {
	l := newLauncher(c)
	cmd := &cobra.Command{
		Use:   "attach [BATCH]",
		Short: "Follow a batch to its end, and deliver its change",
		Long: `Follow a batch to its end, and deliver its change. It works in any clone of the project, on any machine.
The default is this project's latest batch.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cli.CompleteRuns(l.Invocation),
	}
	l.Flags.AddReports(cmd)
	l.Flags.AddTarget(cmd)
	l.Flags.AddPublish(cmd)
	addRemoteFlag(cmd, &l.choices.Remote)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		run, err := c.findBatch(cmd.Context(), args)
		if err != nil {
			return err
		}
		if run.Dir != "" {
			return l.attach(cmd, run, false)
		}
		// The batch was submitted on another machine.
		if err := l.BeginBatch(); err != nil {
			return err
		}
		return l.follow(cmd, func(ctx context.Context, s *cluster.Submitter) orchestrator.Result {
			result := s.Adopt(ctx, run.ID)
			// The prompt is known only now that the batch has a run here.
			if adopted, err := l.FindRun(run.ID); err == nil {
				if batch, _ := adopted.Batch(); batch != nil {
					l.SetBatchPrompt(batch.Prompt)
				}
			}
			return result
		})
	}
	return cmd
}
