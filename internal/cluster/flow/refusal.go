package flow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// This file passes work on from the workers that have left a batch, and stops the batch when none is left.

const (
	// A slot that has refused an attempt rests for as long as its worker has been away, within these bounds.
	// It would otherwise be the first to ask for each task, and is still to get those of other batches.
	minRest = time.Second
	maxRest = time.Minute
	// goneTime is how long a lasting refusal counts. A worker that has not come back repeats it sooner.
	goneTime = 3 * maxRest
	// maxLeft bounds the reasons that a batch keeps.
	maxLeft = 10
)

// addPeers completes a lasting refusal. If the server does not name the workers, a later one will.
func (e *Engine) addPeers(ctx context.Context, r *cluster.Refusal, queue, role string) {
	if !r.Lasting {
		return
	}
	workers, _ := e.workers(ctx, queue)
	for _, identity := range workers {
		if strings.Contains(identity, role) {
			name, _, _ := strings.Cut(identity, " ")
			r.Peers = append(r.Peers, name)
		}
	}
}

// refuseAttempt answers the attempt at once, and then keeps its slot off the queue for a while, or until the batch stops.
func (e *Engine) refuseAttempt(worker, task context.Context, queue string, ref cluster.Ref, r cluster.Report) (cluster.Report, error) {
	e.addPeers(task, r.Refusal, queue, roleAttempts)
	if err := e.client.CompleteActivity(task, activity.GetInfo(task).TaskToken, r, nil); err != nil {
		return r, nil // the SDK tries harder
	}
	rest, cancel := context.WithTimeout(worker, min(max(minRest, r.Refusal.Away), maxRest))
	defer cancel()
	e.awaitStop(rest, ref)
	return r, activity.ErrResultPending
}

// asLander makes an activity of a page or a round.
func asLander[In interface{ Submission() cluster.Ref }, Out any](worker context.Context, e *Engine, queue string, do func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(task context.Context, in In) (Out, error) {
		ctx, end := e.keepAlive(worker, task, in.Submission(), false)
		defer end()
		out, err := do(ctx, in)
		refusal, ok := errors.AsType[*cluster.Refusal](err)
		if !ok {
			return out, err
		}
		e.addPeers(ctx, refusal, queue, roleLands)
		return out, temporal.NewNonRetryableApplicationError(refusal.Problem, errorRefusal, nil, refusal)
	}
}

// askLander runs an activity until a worker does not refuse it or ctx ends, and then calls done.
// Each is given the very same input, since a round that was refused may have been pushed.
func (b *batchRun) askLander(ctx workflow.Context, name string, in any, done func(workflow.Future)) {
	refused := map[string]bool{}
	var ask func()
	ask = func() {
		b.events.AddFuture(workflow.ExecuteActivity(ctx, name, in), func(f workflow.Future) {
			var refusal cluster.Refusal
			failure, ok := errors.AsType[*temporal.ApplicationError](f.Get(b.ctx, nil))
			if !ok || failure.Type() != errorRefusal || failure.Details(&refusal) != nil {
				done(f)
				return
			}
			b.noteRefusal(refusal, roleLands)
			var wait time.Duration
			if refused[refusal.Worker] { // all the others may have had their turn
				wait = minRest
			}
			refused[refusal.Worker] = true
			b.events.AddFuture(workflow.NewTimer(ctx, wait), func(workflow.Future) {
				if ctx.Err() != nil || b.halted {
					done(f)
				} else {
					ask()
				}
			})
		})
	}
	ask()
}

// noteRefusal tells the submitter of a worker that has left, and halts the batch if that was the last with its role.
func (b *batchRun) noteRefusal(r cluster.Refusal, role string) {
	prefix := "the worker " + r.Worker + " has left the batch: "
	known := slices.ContainsFunc(b.Left, func(why string) bool { return strings.HasPrefix(why, prefix) })
	if !known && len(b.Left) < maxLeft {
		b.Left = append(b.Left, prefix+strings.TrimPrefix(r.Problem, "the worker "+r.Worker+": "))
		b.publish()
	}
	if !r.Lasting {
		return
	}

	now := workflow.Now(b.ctx)
	if b.Gone == nil {
		b.Gone = map[string]time.Time{}
	}
	maps.DeleteFunc(b.Gone, func(_ string, last time.Time) bool { return now.Sub(last) > goneTime })
	b.Gone[r.Worker+role] = now
	isFit := func(worker string) bool { return b.Gone[worker+role].IsZero() }
	if len(r.Peers) == 0 || slices.ContainsFunc(r.Peers, isFit) {
		return
	}
	work := "take items"
	if role == roleLands {
		work = "land changes"
	}
	slices.Sort(r.Peers)
	b.halt(orchestrator.StatusFailed, fmt.Sprintf("all the workers that %s have left the batch (%s), and the last was %s", work, text.List(r.Peers), r.Problem))
}
