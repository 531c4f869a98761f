package landing

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/workspace/verify"
)

// step decides at least one waiting change. The caller holds the turn.
func (q *Queue) step(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := q.baseline(ctx); err != nil {
		return err
	}
	stacked, err := q.stack(ctx, q.State().Tip)
	if err != nil || len(stacked) == 0 {
		return err
	}
	if !q.cfg.Each {
		return q.decideUnverified(stacked)
	}
	batches := q.divide(stacked)
	for i, batch := range batches {
		allLanded, err := q.decideBatch(ctx, batch, batches[i+1:])
		if err != nil || !allLanded {
			return err
		}
	}
	return nil
}

func (q *Queue) decideUnverified(batch []*entry) error {
	if before := q.State(); top(batch) == before.Tip { // others had made the same change
		return q.land(batch, before.Result)
	}
	return q.land(batch, verify.Result{})
}

// decideBatch decides at least one change of a batch that stands on the tip. later are the batches that stand on it in turn.
func (q *Queue) decideBatch(ctx context.Context, batch []*entry, later [][]*entry) (allLanded bool, err error) {
	if top(batch) == q.State().Tip {
		return true, q.decideUnverified(batch)
	}
	judged, result, err := q.verify(ctx, batch, trialsAbove(batch, later))
	whole := len(judged) == len(batch)
	switch {
	case err != nil:
		return false, err
	case !result.Failed():
		q.window = min(2*q.window, maxWindow)
		return whole, q.land(judged, result)
	case !q.blames(result):
		return whole, q.land(judged, result)
	case len(judged) == 1 && q.failedSoBefore(judged[0], result): // then the failure is not a flaky test
		q.blame(judged[0], result)
		return false, nil
	}
	if len(judged) > 1 {
		halved := min(q.window, len(judged)) / 2
		// Bad changes are rare in a long queue, where small batches cost more runs than they save.
		floor := min(q.length()/4, maxWindow/2)
		q.window = max(halved, floor, 1)
	}
	return false, q.bisect(ctx, judged)
}

// top returns the commit that has all of a batch.
func top(batch []*entry) string { return batch[len(batch)-1].merged }

// verify judges a batch, or only its first change if the others cannot be judged with it. It returns the part that it judged.
// next is [Trial.Next].
func (q *Queue) verify(ctx context.Context, batch []*entry, next []Step) ([]*entry, verify.Result, error) {
	t := Trial{Base: q.State().Good, Commit: top(batch), Next: next}
	for _, e := range batch {
		t.Agents = append(t.Agents, e.Agent)
	}
	result, err := q.cfg.Verify(ctx, t)
	if err != nil || !result.Undecided {
		return batch, result, err
	}
	q.window = 1
	return q.verify(ctx, batch[:1], nil)
}

// blames reports whether a failure is the doing of the changes on top of the tip.
func (q *Queue) blames(result verify.Result) bool {
	return result.Worse && !q.State().Result.Worse
}

// failedSoBefore reports whether the previous change of e's agent had the very same failure.
func (q *Queue) failedSoBefore(e *entry, result verify.Result) bool {
	return result.Failure != "" && result.Failure == q.culprits[e.Agent]
}

// candidates returns the changes to try next. In a long queue, the repair of a culprit goes
// first and alone: it often fails again, and would cost a bisection each time.
func (q *Queue) candidates() []*entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	repair := slices.IndexFunc(q.waiting, func(e *entry) bool { return q.culprits[e.Agent] != "" })
	if repair >= 0 && len(q.waiting) > firstWindow {
		return []*entry{q.waiting[repair]}
	}
	return slices.Clone(q.waiting[:min(len(q.waiting), q.window*q.cfg.Parallel)])
}

// stack merges the first waiting changes onto each other, and returns those that merged cleanly.
// A change is turned away only for a conflict with the tip itself: the ones below it may yet fail.
func (q *Queue) stack(ctx context.Context, tip string) ([]*entry, error) {
	var batch []*entry
	onto := tip
	for _, e := range q.candidates() {
		merged, conflicts, err := q.cfg.Merge(ctx, onto, e.Change)
		switch {
		case err != nil:
			return nil, err
		case len(conflicts) == 0:
			e.merged = merged
			onto = merged
			batch = append(batch, e)
		case onto == tip:
			q.decide(e, Verdict{Onto: tip, Merged: merged, Conflicts: conflicts})
		}
	}
	return batch, nil
}

// bisect takes a batch that is to blame for a failure, and narrows it down to one change.
func (q *Queue) bisect(ctx context.Context, batch []*entry) error {
	for len(batch) > 1 {
		half, result, err := q.verify(ctx, batch[:len(batch)/2], q.laterHalvings(batch))
		switch {
		case err != nil:
			return err
		case q.blames(result):
			batch = half
		default:
			if err := q.land(half, result); err != nil {
				return err
			}
			batch = batch[len(half):]
		}
	}
	// The last one is verified again, in case the test is flaky.
	_, result, err := q.verify(ctx, batch, nil)
	switch {
	case err != nil:
		return err
	case q.blames(result):
		q.blame(batch[0], result)
		return nil
	}
	q.cfg.Notify("the verify command is flaky: it failed, and then passed on the same files")
	return q.land(batch, result)
}

func (q *Queue) blame(e *entry, result verify.Result) {
	if e.Agent != "" {
		q.culprits[e.Agent] = result.Failure
	}
	q.decide(e, Verdict{Onto: q.State().Tip, Merged: e.merged, Result: result})
}

func (q *Queue) land(batch []*entry, result verify.Result) error {
	onto := q.State().Tip
	landed := make([]Change, len(batch))
	for i, e := range batch {
		landed[i] = e.Change
	}
	if err := q.move(top(batch), result, landed...); err != nil {
		return err
	}
	for _, e := range batch {
		delete(q.culprits, e.Agent)
		q.decide(e, Verdict{Landed: true, Onto: onto, Merged: e.merged, Result: result})
		onto = e.merged
	}
	return nil
}
