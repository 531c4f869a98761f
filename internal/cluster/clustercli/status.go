package clustercli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster"
)

func newStatusCommand(c client) *cobra.Command {
	return &cobra.Command{
		Use:               "status [BATCH]",
		Short:             "List the cluster's latest batches, or show one",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cli.CompleteRuns(c.Invocation),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if len(args) == 0 {
				return c.listBatches(ctx)
			}
			return c.withBatch(ctx, args, func(engine cluster.Engine, status cluster.Status) error {
				printBatch(c.Invocation, status)
				shortage := cluster.Shortage(ctx, engine, status.Queue)
				if shortage != "" && status.End == nil {
					c.Note(shortage)
				}
				return nil
			})
		},
	}
}

func (c client) listBatches(ctx context.Context) error {
	engine, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer engine.Close()
	list, err := engine.List(ctx)
	if err != nil {
		return cli.Failed(err)
	}
	batches := []batchStatus{}
	for _, status := range list {
		batches = append(batches, describeBatch(status))
	}
	c.PrintList(batches, batchTable(batches...), "the server knows of no batch")
	return nil
}

// batchStatus is the JSON of status and cancel.
type batchStatus struct {
	Run    string `json:"run"`
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
	// Left says why workers have left the batch.
	Left    []string `json:"left,omitempty"`
	Project string   `json:"project"`
	Queue   string   `json:"queue"`
	// Items are those of the latest submission.
	Items   int      `json:"items"`
	Ended   int      `json:"ended"`
	Failed  int      `json:"failed"`
	Tokens  int      `json:"tokens"`
	CostUSD *float64 `json:"cost_usd"`
}

func describeBatch(s cluster.Status) batchStatus {
	b := batchStatus{
		Run:     s.Batch,
		Status:  "running",
		Left:    s.Left,
		Project: s.Name,
		Queue:   s.Queue,
		Items:   s.Turns,
		Ended:   s.Ended,
		Failed:  s.Failed,
		Tokens:  s.Spent.Tokens,
	}
	if s.Spent.Cost > 0 {
		b.CostUSD = &s.Spent.Cost
	}
	if s.End != nil {
		b.Reason = s.End.Reason
		b.Status = "finished" // only the submitter can tell done from incomplete
		if s.End.Status.Resumable() {
			b.Status = string(s.End.Status)
		}
	}
	return b
}

func batchTable(batches ...batchStatus) [][]string {
	rows := [][]string{{"BATCH", "PROJECT", "STATUS", "ENDED", "FAILED", "TOKENS", "COST"}}
	for _, b := range batches {
		ended := fmt.Sprintf("%d/%d", b.Ended, b.Items)
		cost := "-"
		if b.CostUSD != nil {
			cost = fmt.Sprintf("$%.2f", *b.CostUSD)
		}
		rows = append(rows, []string{b.Run, b.Project, b.Status, ended, fmt.Sprint(b.Failed), fmt.Sprint(b.Tokens), cost})
	}
	return rows
}

func printBatch(inv *cli.Invocation, status cluster.Status) {
	b := describeBatch(status)
	inv.PrintJSON(b)
	inv.PrintTable(batchTable(b))
	for _, why := range b.Left {
		inv.PrintText("%s\n", why)
	}
	if b.Reason != "" {
		inv.PrintText("%s\n", b.Reason)
	}
}
