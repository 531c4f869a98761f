package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// node returns this machine's part in the cluster.
func (a *program) node(ctx context.Context) (n *cluster.Node, err error) {
	n = &cluster.Node{Env: a.Env, ConfigFile: a.configFile, Trust: a.trusted, Log: a.logger(a.Stderr)}
	host, _ := os.Hostname() // it is only a label
	n.Name = fmt.Sprintf("%d@%s", os.Getpid(), host)
	if a.choices.Remote != "" {
		if n.Remote, err = gitstore.Address(ctx, a.dir, a.choices.Remote, a.Env); err != nil {
			return nil, fmt.Errorf("--remote: %w", err)
		}
	}
	return n, gitstore.Check(ctx)
}

func (a *program) workerCommand() *cobra.Command {
	var queue string
	var parallel int
	var yes, noLanding bool
	cmd := &cobra.Command{
		Use: "worker", Short: "Work on the cluster's batches with this machine's keys, sandbox and slots", Args: cobra.NoArgs,
		Long: `Work on the cluster's batches until stopped. On Ctrl-C or SIGTERM it hands its items back as far as they have come.

A batch's settings need the trust that a project's do: give it with muster-cluster trust, or to all with --trust.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if parallel < 0 || parallel == 0 && noLanding {
				return errors.New("--parallel must be 1 at least, or 0 for a worker that only lands")
			}
			if !cmd.Flags().Changed("log-level") {
				a.logLevel.value = "info"
			}
			n, err := a.node(ctx)
			if err != nil {
				return err
			}
			defer n.Close()
			// A mistake in the machine's own settings should not wait for the first batch.
			if _, err := configs.Load(configs.Sources{Dir: a.Env.StateDir(), File: a.configFile, Env: a.Env}); err != nil {
				return err
			}
			n.Parallel, n.Yes, n.Lands, queue = parallel, yes, !noLanding, cmp.Or(queue, cluster.DefaultQueue)
			return a.withEngine(ctx, func(engine cluster.Engine) error {
				n.Log.Info().Msgf("%s serves the queue %q, %s at a time", n.Name, queue, text.Count(parallel, "item"))
				if err := engine.Serve(ctx, queue, n); err != nil {
					return failed{err}
				}
				return nil
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&queue, "queue", cluster.DefaultQueue, "the `name` of the task queue")
	flags.IntVar(&parallel, "parallel", 4, "work on `N` items at once; with 0 it only lands")
	flags.BoolVar(&noLanding, "no-landing", false, "leave merging and verifying to other workers")
	flags.BoolVarP(&yes, "yes", "y", false, "approve every command that no rule denies")
	flags.StringVar(&a.choices.Remote, "remote", "", "use only this git remote, in place of each batch's: a `URL` or path")
	return cmd
}

func (a *program) clusterTrustCommand() *cobra.Command {
	var revoke, list bool
	cmd := &cobra.Command{
		Use: "trust BATCH", Short: "Let this machine's workers use a batch's providers, setup, hooks and sandbox settings", Args: cobra.MaximumNArgs(1),
		Long: "Trust the values in a batch's settings that ask for more than a stranger's should have, and list them.\nThat holds for later batches from the same remote, until a value changes.",
		RunE: func(cmd *cobra.Command, args []string) error {
			n, err := a.node(cmd.Context())
			if err != nil {
				return err
			}
			defer n.Close()
			if revoke {
				a.printGrants("This machine trusts no batch.", nil)
				return n.Distrust()
			}
			return a.withBatch(cmd.Context(), args, func(_ cluster.Engine, s cluster.Status) error {
				grants, err := n.Grants(cmd.Context(), s.Ref, !list)
				switch {
				case err != nil:
					return failed{err}
				case len(grants) == 0:
					a.printGrants("Nothing in this batch's settings needs trust.", nil)
				case list:
					a.printGrants("The batch asks for:", grants)
				default:
					a.printGrants("Trusted, until they change:", grants)
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "only list them")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take back the trust in all batches")
	a.addRemoteFlag(cmd)
	return cmd
}
