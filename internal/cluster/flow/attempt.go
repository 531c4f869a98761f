package flow

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/muster/muster/internal/cluster"
)

// retryWait is added before each further try, so that one broken worker does not use them all up at once.
const retryWait = 2 * time.Second

type attemptInput struct {
	cluster.Attempt
	Child     int           `json:"child"`
	Tries     int           `json:"tries,omitempty"`
	LostAfter time.Duration `json:"lost_after"`
}

// report is the end of an attempt. It has Lost, which says how, or an Outcome.
type report struct {
	Job   string `json:"job"`
	Child int    `json:"child"`
	Lost  string `json:"lost,omitempty"`
	cluster.Outcome
}

// attemptWorkflow runs one attempt, and tells whichever run of the batch is current.
func attemptWorkflow(ctx workflow.Context, in attemptInput) error {
	r := runAttempt(ctx, in)
	uncancelled, _ := workflow.NewDisconnectedContext(ctx)
	return workflow.SignalExternalWorkflow(uncancelled, workflowID(in.Batch), "", signalReport, r).Get(uncancelled, nil)
}

// runAttempt reports an attempt that was cancelled, or that never began, as paused.
func runAttempt(ctx workflow.Context, in attemptInput) report {
	r := report{Job: in.Job, Child: in.Child, Outcome: cluster.Outcome{Step: cluster.StepPaused, Used: in.Used}}
	if in.Tries > 0 {
		if err := workflow.Sleep(ctx, time.Duration(in.Tries)*retryWait); err != nil {
			return r
		}
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: forever,
		HeartbeatTimeout:    in.LostAfter,
		WaitForCancellation: true,
		// The batch does the retries, because each needs a grant of its own.
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	err := workflow.ExecuteActivity(ctx, activityAttempt, in.Attempt).Get(ctx, &r.Outcome)
	// A machine that has gone silent is still handed tasks through its open polls. Those cost nothing.
	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	neverBegan := timedOut && !timeout.HasLastHeartbeatDetails()
	if err != nil && !neverBegan && !temporal.IsCanceledError(err) {
		r.Lost = reason(err)
	}
	return r
}
