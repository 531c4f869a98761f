// Package clustercli is the muster-cluster command. It takes the global flags, the
// batch command and the display of a run from package cli, and adds the cluster.
package clustercli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/state/runs"
)

// programName is how messages refer to this command.
const programName = "muster-cluster"

// A Dialer connects to a cluster's engine. The caller closes the engine.
type Dialer func(context.Context, configs.Env, zerolog.Logger) (cluster.Engine, error)

// Main runs the muster-cluster command and returns its exit code. Cancelling ctx interrupts it.
func Main(ctx context.Context, p cli.Process, dial Dialer) int {
	inv := cli.NewInvocation(p)
	c := client{Invocation: inv, dial: dial}
	root := &cobra.Command{
		Use:   programName,
		Short: "Batches on many machines",
		Long: `muster-cluster runs a batch on many machines. Temporal schedules the work, and code travels through a git remote.
TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS* say how to reach the server.`,
		Example: `  muster-cluster worker --parallel 8
  muster-cluster batch 'In {item}, replace io/ioutil' --grep io/ioutil --verify 'go test ./...' --remote origin`,
	}
	root.AddCommand(
		newWorkerCommand(c),
		newBatchCommand(c),
		newStatusCommand(c),
		newAttachCommand(c),
		newCancelCommand(c),
		newResumeCommand(c),
		newTrustCommand(c),
	)
	err := inv.Execute(ctx, root)
	return inv.Exit(ctx, err)
}

func addRemoteFlag(cmd *cobra.Command, remote *string) {
	cmd.Flags().StringVar(remote, "remote", "", "the git remote that the code travels through: a `name`, URL or path (default origin, or the batch's)")
}

// client is what all commands share: the invocation, and the way to the server.
type client struct {
	*cli.Invocation
	dial Dialer
}

// connect returns an engine that the caller must close.
func (c client) connect(ctx context.Context) (cluster.Engine, error) {
	engine, err := c.dial(ctx, c.Env, c.Logger(c.Stderr))
	if err != nil {
		return nil, cli.Failed(err)
	}
	return engine, nil
}

// findBatch returns the batch that args name, or this project's latest.
// One that this machine does not have has only its ID.
func (c client) findBatch(ctx context.Context, args []string) (runs.Run, error) {
	if len(args) == 0 {
		for _, run := range c.Runs() {
			if run.OnCluster() {
				return run, nil
			}
		}
		return runs.Run{}, errors.New("no batch was submitted from this project; name one that muster-cluster status lists")
	}
	if run, err := c.FindRun(args[0]); err == nil && !run.Started.IsZero() {
		return run, nil
	}
	id, err := c.findOnServer(ctx, args[0])
	return runs.Run{ID: id}, err
}

// findOnServer returns the full id of a batch, given that or its random end.
func (c client) findOnServer(ctx context.Context, id string) (string, error) {
	engine, err := c.connect(ctx)
	if err != nil {
		return "", err
	}
	defer engine.Close()
	if _, err := engine.Status(ctx, id); !errors.Is(err, cluster.ErrUnknown) {
		return id, err
	}
	list, err := engine.List(ctx)
	for _, status := range list { // a list that an error cut short may still have it
		if strings.HasSuffix(status.Batch, "-"+id) {
			return status.Batch, nil
		}
	}
	if err != nil {
		return "", err
	}
	return "", fmt.Errorf("there is no batch %q here or on the server; muster-cluster status lists them", id)
}

// withBatch calls use with a connection, and the status of the batch that args name.
func (c client) withBatch(ctx context.Context, args []string, use func(cluster.Engine, cluster.Status) error) error {
	run, err := c.findBatch(ctx, args)
	if err != nil {
		return err
	}
	engine, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer engine.Close()
	status, err := engine.Status(ctx, run.ID)
	if errors.Is(err, cluster.ErrUnknown) {
		return unknownBatch(run.ID)
	}
	if err != nil {
		return cli.Failed(err)
	}
	return use(engine, status)
}

func unknownBatch(id string) error {
	return fmt.Errorf("batch %s: %w; muster show has what reached this machine", id, cluster.ErrUnknown)
}
