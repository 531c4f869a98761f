package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/orchestrator"
)

// A change to what the workflows do, these numbers included, needs workflow.GetVersion: batches outlive an upgrade.
const (
	// maxEvents is when a run continues as new. Up to 13 more come for each open item, which leaves it far below 51,200.
	maxEvents = 4000
	// overfullFactor times as many events stop further attempts. Only a long round gets a run that far, since none continues during one.
	overfullFactor = 4
	// pageSize and maxRound keep payloads to tens of kilobytes. A batch without Places began when maxOldRound was the limit.
	pageSize    = 200
	maxRound    = 1024
	maxOldRound = 256
	// minWaiting is how many finished items may wait for each of the lander's verifications while others start, if the window is smaller.
	minWaiting = 128
	// maxTries caps the attempts at a turn that are lost or meet a fault, since each may cost money.
	maxTries = 3
	// maxControlTries caps the tries of a page or a round. It is higher, since they call no model.
	maxControlTries = 5
	// roundGap lets changes gather between rounds, each of which costs a fetch and a push.
	roundGap = time.Second
	// groupRoundGap stands in for it while items are so quick that the rounds' own cost counts.
	groupRoundGap = 3 * time.Second
	// firstRoom is how many items a batch with a failure limit starts before any has succeeded.
	firstRoom = 4
	// maxNotices bounds those that wait for a round.
	maxNotices = 20
)

// phase says how far an open item has come. Its values are stored in workflow histories.
type phase string

const (
	waiting phase = ""
	running phase = "running"
	ready   phase = "through" // for the lander
	landing phase = "landing"
)

// item is a turn that has not ended.
type item struct {
	cluster.Turn
	Phase phase `json:"phase,omitempty"`
	// Child numbers its latest attempt among those of the submission.
	Child int `json:"child,omitempty"`
	// Place is its place in that attempt's group, and Leader the agent of the first there, unless it is the first.
	Place  int    `json:"place,omitempty"`
	Leader string `json:"leader,omitempty"`
	// Fresh says that it had not been begun before that attempt.
	Fresh   bool   `json:"fresh,omitempty"`
	Tries   int    `json:"tries,omitempty"`
	Failed  bool   `json:"failed,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Contested are the files of its [cluster.Contest], and Behind is the item whose contest it waits for.
	Contested []string `json:"contested,omitempty"`
	Behind    *int     `json:"behind,omitempty"`
	share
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
	// Places, if set, narrows the window to what the workers can take. Size is how many items a group should have.
	Places int `json:"places,omitempty"`
	Size   int `json:"size,omitempty"`
	// Gone has the time of each lasting refusal, by the worker's name and role.
	Gone map[string]time.Time `json:"gone,omitempty"`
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
	// halted says that the stop also ends attempts and rounds. After a stop for the budget alone, what is paid for still lands.
	halted bool
	// cancelRound is set while a round is under way.
	cancelRound workflow.CancelFunc
	// inRoundGap is set for a moment after a round, and settled after the last one.
	inRoundGap bool
	settled    bool
	// counting is set while the workers are counted, and for a while after.
	counting bool
}

// batchWorkflow keeps a sliding window of attempts under way, and one round of the lander. Attempts are
// child workflows that report by signal, because those, unlike activities, outlive a continue-as-new.
func batchWorkflow(outer workflow.Context, s state) (cluster.End, error) {
	b := newBatchRun(outer, s)
	for !b.settled {
		info := workflow.GetInfo(b.ctx)
		limit := cmp.Or(b.MaxEvents, maxEvents)
		full := info.GetCurrentHistoryLength() > limit || info.GetContinueAsNewSuggested()
		b.takeReports()
		if b.events.HasPending() {
			b.events.Select(b.ctx)
			continue
		}

		inRound := b.cancelRound != nil
		stopping := b.stop != nil || outer.Err() != nil
		if full && !inRound && !stopping {
			return cluster.End{}, workflow.NewContinueAsNewError(b.ctx, workflowBatch, b.state)
		}
		overfull := inRound && info.GetCurrentHistoryLength() > overfullFactor*limit
		// Each step may wait, and things may change meanwhile, so the loop starts again after one.
		if !overfull && (b.readPage() || b.startAttempts()) {
			continue
		}
		b.countPlaces()
		if b.startRound() {
			continue
		}
		if b.stop != nil && b.count(running) == 0 && !inRound {
			b.stop.Progress = b.Progress
			return *b.stop, nil
		}
		b.events.Select(b.ctx)
	}
	return cluster.End{Status: orchestrator.StatusDone, Progress: b.Progress}, nil
}

// newBatchRun listens for reports, for the cancellation of outer, and for the time limit.
func newBatchRun(outer workflow.Context, s state) *batchRun {
	ctx, _ := workflow.NewDisconnectedContext(outer)
	b := &batchRun{
		state:   s,
		ctx:     ctx,
		reports: workflow.GetSignalChannel(ctx, signalReport),
		events:  workflow.NewSelector(ctx),
	}
	b.events.AddReceive(b.reports, func(workflow.ReceiveChannel, bool) { b.takeReports() })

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
		left := max(time.Millisecond, b.Deadline.Sub(workflow.Now(ctx)))
		b.events.AddFuture(workflow.NewTimer(ctx, left), func(workflow.Future) {
			b.halt(orchestrator.StatusBudget, fmt.Sprintf("the run reached its time limit of %s; raise it with --timeout or limits.time", b.Timeout))
		})
	}
	return b
}

func (b *batchRun) count(p phase) int {
	n := 0
	for _, it := range b.Open {
		if it.Phase == p {
			n++
		}
	}
	return n
}

// controlContext is the context of the activities that must not queue behind attempts.
func (b *batchRun) controlContext() workflow.Context {
	return workflow.WithActivityOptions(b.ctx, workflow.ActivityOptions{
		TaskQueue:           controlQueue(b.Queue),
		StartToCloseTimeout: forever,
		HeartbeatTimeout:    b.LostAfter,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: time.Second, MaximumAttempts: maxControlTries},
	})
}

func (b *batchRun) notify(text string) {
	if len(b.Notices) < maxNotices && !slices.Contains(b.Notices, text) {
		b.Notices = append(b.Notices, text)
	}
}

// startRound starts a round if one is due, which is the last if nothing else is left.
func (b *batchRun) startRound() bool {
	busy := b.count(running) > 0
	gathering := b.inRoundGap && busy
	if b.cancelRound != nil || gathering || b.halted {
		return false
	}
	l := cluster.Landing{Ref: b.Ref, Ledger: b.Ledger, Notices: b.Notices, Contests: b.contests()}
	most := maxRound
	if b.Places == 0 {
		most = maxOldRound
	}
	for _, it := range b.Open {
		deferred := it.Behind != nil && slices.ContainsFunc(l.Contests, func(c cluster.Contest) bool { return c.Index == *it.Behind })
		if it.Phase == ready && !deferred && len(l.Entries) < most {
			it.Phase = landing
			l.Entries = append(l.Entries, cluster.Entry{Turn: it.Turn.Turn, Problem: it.Problem})
		}
	}
	l.Settle = len(l.Entries) == 0
	if l.Settle && (busy || b.stop != nil) {
		return false
	}

	ctx, cancel := workflow.WithCancel(b.controlContext())
	b.cancelRound = cancel
	b.Notices = nil
	b.askLander(ctx, activityLand, l, func(f workflow.Future) {
		b.cancelRound = nil
		var out cluster.Landed
		if err := f.Get(b.ctx, &out); err != nil {
			b.halt(orchestrator.StatusFailed, "the lander failed: "+reason(err))
			return
		}
		b.settled = l.Settle
		b.endRound(out)
	})
	return true
}

// contests returns those that hold. After a stop, no repair starts any more.
func (b *batchRun) contests() (contests []cluster.Contest) {
	for _, it := range b.Open {
		abandoned := b.stop != nil && it.Phase == waiting
		if len(it.Contested) > 0 && !abandoned {
			contests = append(contests, cluster.Contest{Index: it.Index, Paths: it.Contested})
		}
	}
	return contests
}

// takeTurn notes what a round has decided about the item's turn at contested files.
func (it *item) takeTurn(out cluster.Landed) {
	it.Contested = nil
	it.Behind = nil
	for _, c := range out.Contests {
		if c.Index == it.Index {
			it.Contested = c.Paths
		}
	}
	for _, d := range out.Deferred {
		if d.Index == it.Index {
			it.Behind = &d.Behind
		}
	}
}

// endRound ends the round's items, but for those that go back for repair or are deferred.
func (b *batchRun) endRound(out cluster.Landed) {
	b.Ledger = out.Ledger
	b.Tip = out.Tip
	var open []*item
	for _, it := range b.Open {
		if it.Phase == landing {
			it.takeTurn(out)
		}
		switch {
		case it.Phase != landing:
			open = append(open, it)
		case it.Behind != nil:
			it.Phase = ready
			open = append(open, it)
		case slices.Contains(out.Returned, it.Index):
			it.Phase = waiting
			it.Failed = false
			it.Problem = ""
			it.Tries = 0
			open = append(open, it)
		default:
			b.Ended++
			if it.Failed {
				b.Failed++
			}
		}
	}
	b.Open = open

	b.publish()
	if !b.inRoundGap && !b.settled {
		b.inRoundGap = true
		gap := roundGap
		if b.Size > 1 {
			gap = groupRoundGap
		}
		b.events.AddFuture(workflow.NewTimer(b.ctx, gap), func(workflow.Future) { b.inRoundGap = false })
	}
}

// publish shows the progress to the submitter and the workers.
func (b *batchRun) publish() {
	_ = workflow.UpsertMemo(b.ctx, map[string]any{memoOrder: b.Order}) // it is plain data
}

// halt ends the batch early. Attempts push what they have, so a resume pays for nothing twice.
func (b *batchRun) halt(status orchestrator.Status, why string) {
	if b.halted {
		return
	}
	b.halted = true
	b.stop = &cluster.End{Status: status, Reason: why}
	if workflow.GetVersion(b.ctx, "publish-halt", workflow.DefaultVersion, 1) == 1 {
		b.Halted = true
		b.publish()
	}
	if b.cancelRound != nil {
		b.cancelRound()
	}
	for _, it := range b.attempts() {
		child := it.Child
		b.events.AddFuture(workflow.RequestCancelExternalWorkflow(b.ctx, b.childID(it), ""), func(f workflow.Future) {
			if err := f.Get(b.ctx, nil); err != nil { // it has reported by now, or never will
				b.takeReports()
				b.endAttempt(report{Child: child, Job: b.Job, Lost: reason(err)})
			}
		})
	}
}

// reason is the innermost message of err.
func reason(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	if own, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return own.Message()
	}
	return err.Error()
}
