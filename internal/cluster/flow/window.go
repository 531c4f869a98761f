package flow

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/orchestrator"
)

// This file keeps the batch's window of attempts full.

func (b *batchRun) tooManyFailures() bool {
	failed := b.Failed
	for _, it := range b.Open {
		if it.Failed {
			failed++
		}
	}
	return b.MaxFailures > 0 && failed >= b.MaxFailures
}

// room is how many items may be begun and not ended. With a limit on failures it starts small, and grows with each success.
func (b *batchRun) room() int {
	room := b.Window + max(b.Window, minWaiting)
	if b.MaxFailures == 0 {
		return room
	}
	successes := b.Ended - b.Failed
	return min(room, min(b.Window, firstRoom)+successes)
}

// readPage brings more turns if there is room for them, and reports whether it tried.
func (b *batchRun) readPage() bool {
	if b.stop != nil || b.Paged == b.Turns || len(b.Open) >= b.room() || b.tooManyFailures() {
		return false
	}
	ctx, cancel := workflow.WithCancel(b.controlContext())
	defer cancel()
	var turns []cluster.Turn
	done := false
	page := cluster.Page{Ref: b.Ref, From: b.Paged, N: pageSize}
	b.events.AddFuture(workflow.ExecuteActivity(ctx, activityTurns, page), func(f workflow.Future) {
		done = true
		const problem = "no worker could read the batch: "
		if err := f.Get(b.ctx, &turns); err != nil {
			b.halt(orchestrator.StatusFailed, problem+reason(err))
		} else if len(turns) == 0 {
			b.halt(orchestrator.StatusFailed, problem+"it has fewer items than were submitted")
		}
	})
	for !done && b.stop == nil {
		b.events.Select(b.ctx)
	}
	for _, turn := range turns {
		b.Open = append(b.Open, &item{Turn: turn})
	}
	b.Paged += len(turns)
	return true
}

// due returns the items that could start now, begun ones first.
func (b *batchRun) due() []*item {
	var due []*item
	open := map[int]bool{}
	room := b.room()
	for _, it := range b.Open {
		open[it.Index] = true
		if !it.Begun {
			continue
		}
		room--
		if it.Phase == waiting {
			due = append(due, it)
		}
	}
	if b.tooManyFailures() {
		return due
	}
	for _, it := range b.Open {
		if room <= 0 {
			break
		}
		blocked := slices.ContainsFunc(it.After, func(index int) bool { return open[index] })
		if !it.Begun && !blocked {
			due = append(due, it)
			room--
		}
	}
	return due
}

// startAttempts starts attempts as far as the window and the budget allow, and reports whether there were any.
func (b *batchRun) startAttempts() bool {
	if b.stop != nil {
		return false
	}
	due := b.due()
	underWay := b.count(running)
	free := max(0, b.Window-underWay)
	var started []workflow.Future
	for _, it := range due[:min(len(due), free)] {
		alone := underWay+len(started) == 0
		if !b.grant(it, alone) {
			break
		}
		started = append(started, b.startAttempt(it))
	}
	for i, future := range started {
		if err := future.Get(b.ctx, nil); err != nil {
			fault := cluster.Outcome{Step: cluster.StepFault, Used: due[i].Used, Problem: reason(err)}
			b.endAttempt(report{Child: due[i].Child, Job: b.Job, Outcome: fault})
		}
	}
	return len(started) > 0
}

// startAttempt returns a future that is ready once the child workflow has started.
func (b *batchRun) startAttempt(it *item) workflow.Future {
	b.Children++
	it.After = nil
	in := attemptInput{
		Attempt:   cluster.Attempt{Ref: b.Ref, Turn: it.Turn, Tip: b.Tip, Grant: it.Grant, Last: it.Last},
		Child:     b.Children,
		Tries:     it.Tries,
		LostAfter: b.LostAfter,
	}
	it.Phase = running
	it.Begun = true
	it.Child = b.Children
	ctx := workflow.WithChildOptions(b.ctx, workflow.ChildWorkflowOptions{
		WorkflowID:        b.childID(it),
		ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON,
	})
	return workflow.ExecuteChildWorkflow(ctx, workflowAttempt, in).GetChildWorkflowExecution()
}

func (b *batchRun) childID(it *item) string {
	return fmt.Sprintf("%s/%.8s/%s/%d", workflowID(b.Batch), b.Job, it.Agent, it.Child)
}

// takeReports ends the attempts whose reports have arrived.
func (b *batchRun) takeReports() {
	for {
		var r report
		if !b.reports.ReceiveAsync(&r) {
			return
		}
		b.endAttempt(r)
	}
}

// endAttempt ignores the report of an attempt that is not under way.
func (b *batchRun) endAttempt(r report) {
	i := slices.IndexFunc(b.Open, func(it *item) bool { return it.Phase == running && it.Child == r.Child })
	if i < 0 || r.Job != b.Job {
		return
	}
	it := b.Open[i]
	it.Phase = waiting
	b.account(it, r)
	switch {
	case r.Lost != "":
		b.notify("a worker was lost, and its work went to another; the usage leaves out what it had spent")
		it.Tries++
		if it.Tries == maxTries {
			it.Phase = ready
			it.Failed = true
			it.Problem = fmt.Sprintf("%d workers in a row were lost on it: %s", maxTries, r.Lost)
		}
	case r.Step == cluster.StepLand:
		it.Phase = ready
		it.Failed = r.Failed
		it.Tries = 0
	case r.Step == cluster.StepFault:
		b.notify(r.Problem)
		it.Tries++
		if it.Tries == maxTries {
			b.halt(orchestrator.StatusFailed, r.Problem)
		}
	}
}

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
