package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/gitstore"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// node returns this machine's part in the cluster.
func (a *app) node(ctx context.Context) (n *cluster.Node, err error) {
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

func (a *app) workerCommand() *cobra.Command {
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

// withBatch calls use with the status of the batch that args name.
func (a *app) withBatch(ctx context.Context, args []string, use func(cluster.Engine, cluster.Status) error) error {
	id, _, err := a.findBatch(ctx, args)
	if err != nil {
		return err
	}
	return a.withEngine(ctx, func(engine cluster.Engine) error {
		status, err := engine.Status(ctx, id)
		if errors.Is(err, cluster.ErrUnknown) {
			return unknownBatch(id)
		} else if err != nil {
			return failed{err}
		}
		return use(engine, status)
	})
}

func unknownBatch(id string) error {
	return fmt.Errorf("batch %s: %w; muster show has what reached this machine", id, cluster.ErrUnknown)
}

// submitted returns what this machine has kept of a batch, if anything, and the folder that knows its remote by that name.
func (a *app) submitted(id string) (dir string, saved runs.Cluster) {
	if run, err := a.findRun(id); err == nil {
		_, err := os.Stat(run.Project)
		if away, _ := run.Cluster(); away != nil && err == nil {
			return run.Project, *away
		}
	}
	return a.dir, saved
}

// batchStatus is the JSON of status and cancel.
type batchStatus struct {
	Run     string `json:"run"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Project string `json:"project"`
	Queue   string `json:"queue"`
	// Items are those of the latest submission.
	Items   int      `json:"items"`
	Ended   int      `json:"ended"`
	Failed  int      `json:"failed"`
	Tokens  int      `json:"tokens"`
	CostUSD *float64 `json:"cost_usd"`
}

func describeBatch(s cluster.Status) batchStatus {
	b := batchStatus{Run: s.Batch, Status: string(statusRunning), Project: s.Name, Queue: s.Queue, Items: s.Turns, Ended: s.Ended, Failed: s.Failed, Tokens: s.Spent.Tokens}
	if s.Spent.Cost > 0 {
		b.CostUSD = &s.Spent.Cost
	}
	if s.End != nil {
		if b.Status, b.Reason = string(s.End.Status), s.End.Reason; !s.End.Status.Resumable() {
			b.Status = "finished" // whether that is done or incomplete is the submitter's to say
		}
	}
	return b
}

func (a *app) printBatches(batches ...batchStatus) {
	rows := [][]string{{"BATCH", "PROJECT", "STATUS", "ENDED", "FAILED", "TOKENS", "COST"}}
	for _, b := range batches {
		cost := "-"
		if b.CostUSD != nil {
			cost = fmt.Sprintf("$%.2f", *b.CostUSD)
		}
		rows = append(rows, []string{b.Run, b.Project, b.Status, fmt.Sprint(b.Ended, "/", b.Items), fmt.Sprint(b.Failed), fmt.Sprint(b.Tokens), cost})
	}
	a.printTable(rows)
}

func (a *app) printBatch(s cluster.Status) {
	b := describeBatch(s)
	if a.wantsJSON() {
		a.printJSON(b)
	} else if a.printBatches(b); b.Reason != "" {
		a.printf("%s\n", b.Reason)
	}
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status [BATCH]", Short: "List the cluster's latest batches, or show one", Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if len(args) > 0 {
				return a.withBatch(ctx, args, func(engine cluster.Engine, s cluster.Status) error {
					a.printBatch(s)
					if shortage := cluster.Shortage(ctx, engine, s.Queue); shortage != "" && s.End == nil {
						a.note(shortage)
					}
					return nil
				})
			}
			return a.withEngine(ctx, func(engine cluster.Engine) error {
				list, err := engine.List(ctx)
				batches := []batchStatus{}
				for _, s := range list {
					batches = append(batches, describeBatch(s))
				}
				switch {
				case err != nil:
					return failed{err}
				case a.wantsJSON():
					a.printJSON(batches)
				case len(batches) == 0:
					a.note("the server knows of no batch")
				default:
					a.printBatches(batches...)
				}
				return nil
			})
		},
	}
}

func (a *app) cancelCommand() *cobra.Command {
	var discard bool
	cmd := &cobra.Command{
		Use: "cancel [BATCH]", Short: "Stop a batch, and keep what is paid for", Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeRuns,
		Long: "Stop a batch, and wait until the workers have saved their items. muster-cluster resume continues it.\nThe default is this project's latest batch.",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			id, _, err := a.findBatch(ctx, args)
			if err != nil {
				return err
			}
			return a.withEngine(ctx, func(engine cluster.Engine) error {
				dir, saved := a.submitted(id)
				s, err := engine.Status(ctx, id)
				if forgotten := errors.Is(err, cluster.ErrUnknown); forgotten && (!discard || saved.Remote == "") {
					return unknownBatch(id)
				} else if forgotten { // its refs outlive the server's record
					s.Batch, s.Queue, s.End, err = id, saved.Queue, &cluster.End{Status: orchestrator.StatusInterrupted, Reason: err.Error()}, nil
				}
				if err == nil && s.End == nil {
					s, err = a.stopBatch(ctx, engine, s)
				}
				if err == nil && discard {
					err = cluster.Discard(ctx, id, dir, cmp.Or(a.choices.Remote, saved.Remote, s.Remote), a.Env)
				}
				if err != nil {
					return failed{err}
				}
				a.printBatch(s)
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&discard, "discard", false, "also delete its refs from the remote, with all work that no machine has attached to")
	a.addRemoteFlag(cmd)
	return cmd
}

func (a *app) stopBatch(ctx context.Context, engine cluster.Engine, s cluster.Status) (cluster.Status, error) {
	const poll, patience = 200 * time.Millisecond, 50 // polls
	err := engine.Cancel(ctx, s.Batch)
	if errors.Is(err, cluster.ErrUnknown) { // it has just ended
		err = nil
	}
	for n := 0; err == nil && s.End == nil; n++ {
		if n == patience {
			a.note("the batch stops once a worker has acted on the cancel, whether you wait or not")
		}
		time.Sleep(poll)
		s, err = engine.Status(ctx, s.Batch)
	}
	return s, cmp.Or(ctx.Err(), err)
}

func (a *app) clusterTrustCommand() *cobra.Command {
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
