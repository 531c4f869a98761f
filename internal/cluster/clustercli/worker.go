package clustercli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// defaultParallel is the same as for a run on one machine.
const defaultParallel = 4

type workerCommand struct {
	client
	queue     string
	parallel  int
	noLanding bool
	yes       bool
	remote    string
}

func newWorkerCommand(client client) *cobra.Command {
	c := &workerCommand{client: client}
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Work on the cluster's batches with this machine's keys, sandbox and slots",
		Long: `Work on the cluster's batches until stopped. On Ctrl-C or SIGTERM it hands its items back as far as they have come.

A batch's settings need the trust that a project's do: give it with muster-cluster trust, or to all with --trust.`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.queue, "queue", cluster.DefaultQueue, "the `name` of the task queue")
	flags.IntVar(&c.parallel, "parallel", defaultParallel, "work on `N` items at once; with 0 it only lands")
	flags.BoolVar(&c.noLanding, "no-landing", false, "leave merging and verifying to other workers")
	flags.BoolVarP(&c.yes, "yes", "y", false, "approve every command that no rule denies")
	flags.StringVar(&c.remote, "remote", "", "use only this git remote, in place of each batch's: a `URL` or path")
	return cmd
}

func (c *workerCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	hasNoWork := c.parallel == 0 && c.noLanding
	if c.parallel < 0 || hasNoWork {
		return errors.New("--parallel must be 1 at least, or 0 for a worker that only lands")
	}
	if !cmd.Flags().Changed("log-level") { // the log is all that a worker shows
		if err := cmd.Flags().Set("log-level", "info"); err != nil {
			return err
		}
	}
	node, err := newNode(ctx, c.Invocation, c.remote)
	if err != nil {
		return err
	}
	defer node.Close()
	node.Parallel = c.parallel
	node.Yes = c.yes
	node.Lands = !c.noLanding

	// A mistake in the machine's own settings should not wait for the first batch.
	if _, err := configs.Load(configs.Sources{Dir: c.Env.StateDir(), File: c.ConfigFile, Env: c.Env}); err != nil {
		return err
	}
	engine, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer engine.Close()
	queue := cmp.Or(c.queue, cluster.DefaultQueue)
	node.Log.Info().Msgf("%s serves the queue %q, %s at a time", node.Name, queue, text.Count(c.parallel, "item"))
	if err := engine.Serve(ctx, queue, node); err != nil {
		return cli.Failed(err)
	}
	return nil
}

// newNode returns this machine's part in the cluster. remote, if set, replaces that of each batch.
func newNode(ctx context.Context, inv *cli.Invocation, remote string) (*cluster.Node, error) {
	host, _ := os.Hostname() // it is only a label
	node := &cluster.Node{
		Name:       fmt.Sprintf("%d@%s", os.Getpid(), host),
		Env:        inv.Env,
		Dir:        inv.Dir,
		ConfigFile: inv.ConfigFile,
		Trust:      inv.Trust,
		Log:        inv.Logger(inv.Stderr),
	}
	if remote != "" {
		address, err := gitstore.Address(ctx, inv.Dir, remote, inv.Env)
		if err != nil {
			return nil, fmt.Errorf("--remote: %w", err)
		}
		node.Remote = address
	}
	if err := gitstore.Check(ctx); err != nil {
		return nil, err
	}
	return node, nil
}
