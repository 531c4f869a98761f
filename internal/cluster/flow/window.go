package flow

import (
	"cmp"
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
	places := b.places()
	forLander := minWaiting * min(max(1, b.Verifications), 2*maxRound/minWaiting)
	inGroups := min(maxGrouped, places*max(0, b.Size-1))
	room := places + inGroups + max(places, forLander)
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
	b.askLander(ctx, activityTurns, page, func(f workflow.Future) {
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

// attempts returns one item of each attempt that is under way.
func (b *batchRun) attempts() []*item {
	var attempts []*item
	seen := map[int]bool{}
	for _, it := range b.Open {
		if it.Phase == running && !seen[it.Child] {
			seen[it.Child] = true
			attempts = append(attempts, it)
		}
	}
	return attempts
}

// startAttempts starts attempts as far as the window and the budget allow, and reports whether there were any.
func (b *batchRun) startAttempts() bool {
	if b.stop != nil {
		return false
	}
	due := b.due()
	underWay := len(b.attempts())
	var firsts []*item
	var started []workflow.Future
	for len(due) > 0 && underWay+len(started) < b.places() {
		alone := underWay+len(started) == 0
		if !b.grant(due[0], alone) {
			break
		}
		size := b.groupSize(due)
		firsts = append(firsts, due[0])
		started = append(started, b.startAttempt(due[:size]))
		due = due[size:]
	}
	for i, future := range started {
		if err := future.Get(b.ctx, nil); err != nil {
			fault := cluster.Outcome{Step: cluster.StepFault, Used: firsts[i].Used, Problem: reason(err)}
			b.endAttempt(report{Child: firsts[i].Child, Job: b.Job, Report: cluster.Report{Outcome: fault}})
		}
	}
	return len(started) > 0
}

// startAttempt returns a future that is ready once the child workflow has started. The group shares the grant of its first item.
func (b *batchRun) startAttempt(group []*item) workflow.Future {
	b.Children++
	first := group[0]
	first.After = nil
	in := attemptInput{
		Attempt:   cluster.Attempt{Ref: b.Ref, Turn: first.Turn, Tip: b.Tip, Grant: first.Grant, Last: first.Last, UntilFailure: b.MaxFailures > 0},
		Child:     b.Children,
		Tries:     first.Tries,
		LostAfter: b.LostAfter,
	}
	for place, it := range group {
		it.Phase = running
		it.Fresh = !it.Begun
		it.Begun = true
		it.Child = b.Children
		it.Place = place
		it.Leader = ""
		if place > 0 {
			it.Leader = first.Agent
			it.share = share{}
			in.More = append(in.More, it.Turn.Turn)
		}
	}
	ctx := workflow.WithChildOptions(b.ctx, workflow.ChildWorkflowOptions{
		WorkflowID:        b.childID(first),
		ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON,
	})
	return workflow.ExecuteChildWorkflow(ctx, workflowAttempt, in).GetChildWorkflowExecution()
}

func (b *batchRun) childID(it *item) string {
	return fmt.Sprintf("%s/%.8s/%s/%d", workflowID(b.Batch), b.Job, cmp.Or(it.Leader, it.Agent), it.Child)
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

// endAttempt ends those of the attempt's items that are still under way, and that the report is about.
func (b *batchRun) endAttempt(r report) {
	var group []*item
	for _, it := range b.Open {
		if it.Phase == running && it.Child == r.Child && r.Job == b.Job {
			group = append(group, it)
		}
	}
	if len(group) == 0 {
		return
	}
	grant := group[0].Grant
	for _, it := range group {
		out := r.At(it.Place)
		switch {
		case r.Lost != "":
			b.loseItem(it, r.Lost, len(group))
		case out.Step == cluster.StepWorking: // it has what is left of the grant
			it.Grant = grant
		default:
			b.endItem(it, out)
		}
	}
	b.resize(r.Fits)
	if r.Refusal != nil {
		b.noteRefusal(*r.Refusal, roleAttempts)
	}
}

// loseItem ends the part of one item in an attempt at that many, which was lost.
func (b *batchRun) loseItem(it *item, how string, among int) {
	it.Phase = waiting
	it.Charged = cluster.Amount{}
	if among == 1 { // otherwise its stage would not tell what the others have cost
		it.Charged = it.Grant
	}
	b.chargeAsLost(it.Grant)
	b.notify("a worker was lost, and its work went to another; the usage leaves out what it had spent")
	it.Tries++
	if it.Tries == maxTries {
		it.Phase = ready
		it.Failed = true
		it.Problem = fmt.Sprintf("%d workers in a row were lost on it: %s", maxTries, how)
	}
}

func (b *batchRun) endItem(it *item, out cluster.Outcome) {
	it.Phase = waiting
	if out.Step == cluster.StepSkipped {
		it.Begun = !it.Fresh
		return
	}
	b.account(it, out)
	switch out.Step {
	case cluster.StepLand:
		it.Phase = ready
		it.Failed = out.Failed
		it.Tries = 0
	case cluster.StepFault:
		b.notify(out.Problem)
		it.Tries++
		if it.Tries == maxTries {
			b.halt(orchestrator.StatusFailed, out.Problem)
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

// report is the end of an attempt. It has Lost, which says how, or a Report. A group may send one ahead of its end too.
type report struct {
	Job   string `json:"job"`
	Child int    `json:"child"`
	Lost  string `json:"lost,omitempty"`
	cluster.Report
}

// attemptWorkflow runs one attempt, and tells whichever run of the batch is current.
func attemptWorkflow(ctx workflow.Context, in attemptInput) error {
	r := runAttempt(ctx, in)
	uncancelled, _ := workflow.NewDisconnectedContext(ctx)
	return workflow.SignalExternalWorkflow(uncancelled, workflowID(in.Batch), "", signalReport, r).Get(uncancelled, nil)
}

// runAttempt reports an attempt that was cancelled, or that never began, as paused.
func runAttempt(ctx workflow.Context, in attemptInput) report {
	r := report{Job: in.Job, Child: in.Child}
	r.Outcome = cluster.Outcome{Step: cluster.StepPaused, Used: in.Used}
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
	err := workflow.ExecuteActivity(ctx, activityAttempt, in).Get(ctx, &r.Report)
	// A machine that has gone silent is still handed tasks through its open polls. Those cost nothing.
	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	neverBegan := timedOut && !timeout.HasLastHeartbeatDetails()
	if err != nil && !neverBegan && !temporal.IsCanceledError(err) {
		r.Lost = reason(err)
	}
	return r
}
