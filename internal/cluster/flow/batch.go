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

// A change to what the workflows do, these numbers included, needs workflow.GetVersion: batches outlive an upgrade.
const (
	// maxEvents is when a run continues as new. Up to 13 more come for each open item, which leaves it far below 51,200.
	maxEvents = 4000
	// pastFull times as many stop further attempts. Only a long round gets a run that far, since none continues during one.
	pastFull = 4
	// pageSize and maxRound keep payloads to tens of kilobytes.
	pageSize = 200
	maxRound = 256
	// minWaiting is how many finished items may wait for the lander while others start, if the window is smaller.
	minWaiting = 128
	// maxTries caps the attempts at a turn that are lost or meet a fault, since each may cost money.
	maxTries = 3
	// linger lets changes gather between rounds, each of which costs a fetch and a push.
	linger = time.Second
	// firstRoom is how many items a batch with a failure limit starts before any has succeeded.
	firstRoom = 4
	// maxNotices bounds those that wait for a round.
	maxNotices = 20
)

type phase string

const (
	waiting phase = ""
	running phase = "running"
	through phase = "through" // and waits for the lander
	landing phase = "landing"
)

// item is a turn that has not ended.
type item struct {
	cluster.Turn
	Phase phase `json:"phase,omitempty"`
	// Child numbers its latest attempt among those of the submission.
	Child   int    `json:"child,omitempty"`
	Tries   int    `json:"tries,omitempty"`
	Failed  bool   `json:"failed,omitempty"`
	Problem string `json:"problem,omitempty"`
	claim
}

// state is the batch workflow's input, and all that it carries into its next run.
type state struct {
	cluster.Order
	Open []*item `json:"open,omitempty"`
	// Paged counts the turns that have joined Open, and Children the attempts.
	Paged    int       `json:"paged,omitempty"`
	Children int       `json:"children,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Slice is what an attempt is granted first.
	Slice   cluster.Amount `json:"slice,omitzero"`
	Notices []string       `json:"notices,omitempty"`
	// MaxEvents, if set, stands in for the constant.
	MaxEvents int `json:"max_events,omitempty"`
}

// batchRun is one run of the batch workflow.
type batchRun struct {
	state
	ctx     workflow.Context // never cancelled, so that a stop can be orderly
	reports workflow.ReceiveChannel
	events  workflow.Selector
	// stop is set once the batch is to end early.
	stop *cluster.End
	// cancelRound is set while a round is under way, and resting for a moment after one.
	cancelRound workflow.CancelFunc
	resting     bool
	settled     bool
}

// batchWorkflow keeps a sliding window of attempts under way, and one round of the lander. Attempts are
// child workflows that report by signal, because those, unlike activities, outlive a continue-as-new.
func batchWorkflow(outer workflow.Context, s state) (cluster.End, error) {
	ctx, _ := workflow.NewDisconnectedContext(outer)
	b := &batchRun{state: s, ctx: ctx, reports: workflow.GetSignalChannel(ctx, signalReport), events: workflow.NewSelector(ctx)}
	b.events.AddReceive(b.reports, func(workflow.ReceiveChannel, bool) { b.drain() })
	cancelled, cancel := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		outer.Done().Receive(ctx, nil)
		cancel.SetValue(nil)
	})
	b.events.AddFuture(cancelled, func(workflow.Future) { b.halt(orchestrator.StatusInterrupted, "the batch was cancelled") })
	if b.Timeout > 0 {
		if b.Deadline.IsZero() {
			b.Deadline = workflow.Now(ctx).Add(b.Timeout)
		}
		b.events.AddFuture(workflow.NewTimer(ctx, max(time.Millisecond, b.Deadline.Sub(workflow.Now(ctx)))), func(workflow.Future) {
			b.halt(orchestrator.StatusBudget, fmt.Sprintf("the run reached its time limit of %s; raise it with --timeout or limits.time", b.Timeout))
		})
	}
	for !b.settled {
		info := workflow.GetInfo(ctx)
		full := info.GetCurrentHistoryLength() > cmp.Or(b.MaxEvents, maxEvents) || info.GetContinueAsNewSuggested()
		if b.drain(); b.events.HasPending() {
			b.events.Select(ctx)
			continue
		}
		if full && b.cancelRound == nil && b.stop == nil && outer.Err() == nil {
			return cluster.End{}, workflow.NewContinueAsNewError(ctx, workflowBatch, b.state)
		}
		overfull := info.GetCurrentHistoryLength() > pastFull*cmp.Or(b.MaxEvents, maxEvents) && b.cancelRound != nil
		if !overfull && (b.page() || b.launch()) || b.land() {
			continue // each may have waited, and things may have changed meanwhile
		}
		if b.stop != nil && b.count(running) == 0 && b.cancelRound == nil {
			b.stop.Progress = b.Progress
			return *b.stop, nil
		}
		b.events.Select(ctx)
	}
	return cluster.End{Status: orchestrator.StatusDone, Progress: b.Progress}, nil
}

func (b *batchRun) count(p phase) (n int) {
	for _, it := range b.Open {
		if it.Phase == p {
			n++
		}
	}
	return n
}

func (b *batchRun) goingWrong() bool {
	failed := b.Failed
	for _, it := range b.Open {
		if it.Failed {
			failed++
		}
	}
	return b.MaxFailures > 0 && failed >= b.MaxFailures
}

// room is how many items may be begun and not ended. A batch that may be going wrong earns it with each success.
func (b *batchRun) room() int {
	room := b.Window + max(b.Window, minWaiting)
	if b.MaxFailures > 0 {
		return min(room, min(b.Window, firstRoom)+b.Ended-b.Failed)
	}
	return room
}

// page brings more turns if there is room for them.
func (b *batchRun) page() bool {
	if b.stop != nil || b.Paged == b.Turns || len(b.Open) >= b.room() || b.goingWrong() {
		return false
	}
	var turns []cluster.Turn
	ctx, cancel := workflow.WithCancel(b.control())
	defer cancel()
	done := false
	b.events.AddFuture(workflow.ExecuteActivity(ctx, activityTurns, cluster.Page{Ref: b.Ref, From: b.Paged, N: pageSize}), func(f workflow.Future) {
		done = true
		if err := f.Get(b.ctx, &turns); err != nil || len(turns) == 0 {
			b.halt(orchestrator.StatusFailed, "no worker could read the batch: "+reason(err))
		}
	})
	for !done && b.stop == nil {
		b.events.Select(b.ctx)
	}
	for _, turn := range turns {
		b.Open, b.Paged = append(b.Open, &item{Turn: turn}), b.Paged+1
	}
	return true
}

// control is the context of the activities that must not queue behind attempts.
func (b *batchRun) control() workflow.Context {
	return workflow.WithActivityOptions(b.ctx, workflow.ActivityOptions{
		TaskQueue: controlQueue(b.Queue), StartToCloseTimeout: forever, HeartbeatTimeout: b.LostAfter, WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumAttempts: 5}, // they call no model
	})
}

// due returns the items that could start now, begun ones first.
func (b *batchRun) due() (due []*item) {
	open, begun := map[int]bool{}, 0
	for _, it := range b.Open {
		if open[it.Index] = true; it.Begun {
			if begun++; it.Phase == waiting {
				due = append(due, it)
			}
		}
	}
	for room, i := b.room()-begun, 0; room > 0 && i < len(b.Open); i++ {
		if it := b.Open[i]; !it.Begun && !slices.ContainsFunc(it.After, func(index int) bool { return open[index] }) {
			due, room = append(due, it), room-1
		}
	}
	if b.goingWrong() {
		due = slices.DeleteFunc(due, func(it *item) bool { return !it.Begun })
	}
	return due
}

// launch starts attempts as far as the window and the budget allow.
func (b *batchRun) launch() bool {
	if b.stop != nil {
		return false
	}
	due, under := b.due(), b.count(running)
	var started []workflow.Future
	for _, it := range due[:min(len(due), max(0, b.Window-under))] {
		if !b.grant(it, under+len(started) == 0) {
			break
		}
		b.Children++
		in := attemptInput{
			Attempt: cluster.Attempt{Ref: b.Ref, Turn: it.Turn, Tip: b.Tip, Grant: it.Grant, Last: it.Last},
			Child:   b.Children, Tries: it.Tries, LostAfter: b.LostAfter,
		}
		it.Phase, it.Begun, it.Child, it.After, in.After = running, true, b.Children, nil, nil
		ctx := workflow.WithChildOptions(b.ctx, workflow.ChildWorkflowOptions{WorkflowID: b.childID(it), ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON})
		started = append(started, workflow.ExecuteChildWorkflow(ctx, workflowAttempt, in).GetChildWorkflowExecution())
	}
	for i, future := range started {
		if err := future.Get(b.ctx, nil); err != nil {
			b.hear(report{Child: due[i].Child, Job: b.Job, Outcome: cluster.Outcome{Step: cluster.StepFault, Used: due[i].Used, Problem: reason(err)}})
		}
	}
	return len(started) > 0
}

func (b *batchRun) childID(it *item) string {
	return fmt.Sprintf("%s/%.8s/%s/%d", workflowID(b.Batch), b.Job, it.Agent, it.Child)
}

func (b *batchRun) drain() {
	for r := (report{}); b.reports.ReceiveAsync(&r); r = (report{}) {
		b.hear(r)
	}
}

// hear takes the end of an attempt.
func (b *batchRun) hear(r report) {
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
		if it.Tries++; it.Tries == maxTries {
			it.Phase, it.Failed, it.Problem = through, true, fmt.Sprintf("%d workers in a row were lost on it: %s", maxTries, r.Lost)
		}
	case r.Step == cluster.StepLand:
		it.Phase, it.Failed, it.Tries = through, r.Failed, 0
	case r.Step == cluster.StepFault:
		b.notify(r.Problem)
		if it.Tries++; it.Tries == maxTries {
			b.halt(orchestrator.StatusFailed, r.Problem)
		}
	}
}

func (b *batchRun) notify(text string) {
	if len(b.Notices) < maxNotices && !slices.Contains(b.Notices, text) {
		b.Notices = append(b.Notices, text)
	}
}

// land starts a round if one is due, which is the last if nothing else is left.
func (b *batchRun) land() bool {
	busy := b.count(running) > 0
	if b.cancelRound != nil || b.resting && busy || b.stop != nil && b.stop.Reason != b.shortfall() {
		return false
	}
	l := cluster.Landing{Ref: b.Ref, Ledger: b.Ledger, Notices: b.Notices}
	for _, it := range b.Open {
		if it.Phase == through && len(l.Entries) < maxRound {
			it.Phase, l.Entries = landing, append(l.Entries, cluster.Entry{Turn: it.Turn.Turn, Problem: it.Problem})
		}
	}
	if l.Settle = len(l.Entries) == 0; l.Settle && (busy || b.stop != nil) {
		return false
	}
	var ctx workflow.Context
	ctx, b.cancelRound = workflow.WithCancel(b.control())
	b.Notices = nil
	b.events.AddFuture(workflow.ExecuteActivity(ctx, activityLand, l), func(f workflow.Future) {
		var out cluster.Landed
		b.cancelRound = nil
		if err := f.Get(b.ctx, &out); err != nil {
			b.halt(orchestrator.StatusFailed, "the lander failed: "+reason(err))
			return
		}
		b.Ledger, b.Tip, b.settled = out.Ledger, out.Tip, l.Settle
		b.conclude(out)
	})
	return true
}

// conclude takes the end of a round.
func (b *batchRun) conclude(out cluster.Landed) {
	b.Open = slices.DeleteFunc(b.Open, func(it *item) bool {
		if it.Phase != landing {
			return false
		}
		if slices.Contains(out.Returned, it.Index) {
			it.Phase, it.Failed, it.Problem, it.Tries = waiting, false, "", 0
			return false
		}
		if b.Ended++; it.Failed {
			b.Failed++
		}
		return true
	})
	_ = workflow.UpsertMemo(b.ctx, map[string]any{memoOrder: b.Order}) // it is plain data
	if !b.resting && !b.settled {
		b.resting = true
		b.events.AddFuture(workflow.NewTimer(b.ctx, linger), func(workflow.Future) { b.resting = false })
	}
}

// halt ends the batch early. Attempts push what they have, so a resume pays for nothing twice.
func (b *batchRun) halt(status orchestrator.Status, why string) {
	if b.stop != nil && b.stop.Reason != b.shortfall() {
		return
	}
	if b.stop = (&cluster.End{Status: status, Reason: why}); b.cancelRound != nil {
		b.cancelRound()
	}
	for _, it := range b.Open {
		if it.Phase != running {
			continue
		}
		child := it.Child
		b.events.AddFuture(workflow.RequestCancelExternalWorkflow(b.ctx, b.childID(it), ""), func(f workflow.Future) {
			if err := f.Get(b.ctx, nil); err != nil { // it has reported by now, or never will
				b.drain()
				b.hear(report{Child: child, Job: b.Job, Lost: reason(err)})
			}
		})
	}
}

// reason is the innermost message of err.
func reason(err error) string {
	if err == nil {
		return "it has fewer items than were submitted"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	if own, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return own.Message()
	}
	return err.Error()
}
