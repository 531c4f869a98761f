package clustercli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

const (
	// cancelPoll is short, since a batch with live workers stops within moments.
	cancelPoll = 200 * time.Millisecond
	// pollsBeforeNote makes ten seconds, after which there is probably no worker.
	pollsBeforeNote = 50
)

type cancelCommand struct {
	client
	discard bool
	remote  string
}

func newCancelCommand(client client) *cobra.Command {
	c := &cancelCommand{client: client}
	cmd := &cobra.Command{
		Use:   "cancel [BATCH]",
		Short: "Stop a batch, and keep what is paid for",
		Long: `Stop a batch, and wait until the workers have saved their items. muster-cluster resume continues it.
The default is this project's latest batch.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cli.CompleteRuns(c.Invocation),
		RunE:              c.run,
	}
	cmd.Flags().BoolVar(&c.discard, "discard", false, "also delete its refs from the remote, with all work that no machine has attached to")
	addRemoteFlag(cmd, &c.remote)
	return cmd
}

func (c *cancelCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	run, err := c.findBatch(ctx, args)
	if err != nil {
		return err
	}
	engine, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer engine.Close()

	dir, saved := c.savedSubmission(run)
	status, err := engine.Status(ctx, run.ID)
	switch {
	case errors.Is(err, cluster.ErrUnknown):
		// The refs outlive the server's record, so there may still be something to discard.
		if !c.discard || saved.Remote == "" {
			return unknownBatch(run.ID)
		}
		status.Batch = run.ID
		status.Queue = saved.Queue
		status.End = &cluster.End{Status: orchestrator.StatusInterrupted, Reason: err.Error()}
	case err != nil:
		return cli.Failed(err)
	case status.End == nil:
		status, err = c.cancelAndWait(ctx, engine, status)
		if ctx.Err() != nil {
			return cli.Failed(ctx.Err())
		}
		if err != nil {
			return cli.Failed(err)
		}
	}
	if c.discard {
		remote := cmp.Or(c.remote, saved.Remote, status.Remote)
		if err := cluster.Discard(ctx, run.ID, dir, remote, c.Env); err != nil {
			return cli.Failed(err)
		}
	}
	printBatch(c.Invocation, status)
	return nil
}

// savedSubmission returns what this machine has kept of a batch, if anything,
// and the folder in which to look up the name of its remote.
func (c *cancelCommand) savedSubmission(run runs.Run) (dir string, saved runs.Cluster) {
	if !ondisk.Exists(run.Project) {
		return c.Dir, runs.Cluster{}
	}
	submitted, _ := run.Cluster() // without it, the server's record names the remote
	if submitted == nil {
		return c.Dir, runs.Cluster{}
	}
	return run.Project, *submitted
}

// cancelAndWait returns the status of the batch once it has ended.
func (c *cancelCommand) cancelAndWait(ctx context.Context, engine cluster.Engine, status cluster.Status) (cluster.Status, error) {
	err := engine.Cancel(ctx, status.Batch)
	justEnded := errors.Is(err, cluster.ErrUnknown)
	if err != nil && !justEnded {
		return status, err
	}
	for polls := 0; status.End == nil; polls++ {
		if polls == pollsBeforeNote {
			c.Note("the batch stops once a worker has acted on the cancel, whether you wait or not")
		}
		time.Sleep(cancelPoll)
		status, err = engine.Status(ctx, status.Batch)
		if err != nil {
			return status, err
		}
	}
	return status, nil
}
