package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// withBatch calls use with the status of the batch that args name.
func (a *program) withBatch(ctx context.Context, args []string, use func(cluster.Engine, cluster.Status) error) error {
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
func (a *program) submitted(id string) (dir string, saved runs.Cluster) {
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

func (a *program) printBatches(batches ...batchStatus) {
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

func (a *program) printBatch(s cluster.Status) {
	b := describeBatch(s)
	if a.wantsJSON() {
		a.printJSON(b)
	} else if a.printBatches(b); b.Reason != "" {
		a.printf("%s\n", b.Reason)
	}
}

func (a *program) statusCommand() *cobra.Command {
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

func (a *program) cancelCommand() *cobra.Command {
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

func (a *program) stopBatch(ctx context.Context, engine cluster.Engine, s cluster.Status) (cluster.Status, error) {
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
