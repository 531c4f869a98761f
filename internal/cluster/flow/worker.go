package flow

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/muster/muster/internal/cluster"
)

// The names that Temporal knows things by.
const (
	workflowBatch   = "MusterBatch"
	workflowAttempt = "MusterAttempt"
	activityTurns   = "MusterTurns"
	activityAttempt = "MusterAttempt"
	activityLand    = "MusterLand"
	signalReport    = "report"
	memoOrder       = "order"
)

const (
	// forever leaves time limits to agent types and the batch, and lost workers to heartbeats.
	forever = 30 * 24 * time.Hour
	// beat is how soon an activity hears that it is cancelled.
	beat = time.Second
	// stopTime lets a worker that is told to stop push its attempts.
	stopTime = 3 * time.Minute
)

func workflowID(batch string) string { return "muster/" + batch }

func controlQueue(queue string) string { return queue + "-lander" }

// work is what a [cluster.Node] does for the workflows.
type work interface {
	Turns(context.Context, cluster.Page) ([]cluster.Turn, error)
	Attempt(context.Context, cluster.Attempt) cluster.Outcome
	Land(context.Context, cluster.Landing) (cluster.Landed, error)
}

func registerWorkflows(r interface {
	RegisterWorkflowWithOptions(any, workflow.RegisterOptions)
}) {
	r.RegisterWorkflowWithOptions(batchWorkflow, workflow.RegisterOptions{Name: workflowBatch})
	r.RegisterWorkflowWithOptions(attemptWorkflow, workflow.RegisterOptions{Name: workflowAttempt})
}

// Serve implements [cluster.Engine].
func (e *Engine) Serve(ctx context.Context, queue string, n *cluster.Node) error {
	return e.serve(ctx, queue, n, n.Parallel, n.Lands)
}

func (e *Engine) serve(ctx context.Context, queue string, w work, parallel int, lands bool) error {
	fatal := make(chan error, 2)
	options := worker.Options{MaxHeartbeatThrottleInterval: 2 * beat, WorkerStopTimeout: stopTime, DisableEagerActivities: true, OnFatalError: func(err error) { fatal <- err }}
	var workers []worker.Worker
	if lands {
		options := options
		options.DisableWorkflowWorker = true
		lander := worker.New(e.client, controlQueue(queue), options)
		lander.RegisterActivityWithOptions(beating(ctx, w.Turns), activity.RegisterOptions{Name: activityTurns})
		lander.RegisterActivityWithOptions(beating(ctx, w.Land), activity.RegisterOptions{Name: activityLand})
		workers = append(workers, lander)
	}
	options.MaxConcurrentActivityExecutionSize, options.LocalActivityWorkerOnly = parallel, parallel == 0
	attempts := worker.New(e.client, queue, options)
	registerWorkflows(attempts)
	attempts.RegisterActivityWithOptions(beating(ctx, func(ctx context.Context, a cluster.Attempt) (cluster.Outcome, error) {
		return w.Attempt(ctx, a), nil
	}), activity.RegisterOptions{Name: activityAttempt})

	var err error
	for _, w := range append(workers, attempts) {
		if err = errors.Join(err, w.Start()); err == nil {
			defer w.Stop()
		}
	}
	if err == nil {
		select {
		case <-ctx.Done():
		case err = <-fatal:
		}
	}
	return e.explain(err)
}

// beating makes an activity of do that heartbeats, and is cancelled when the worker's ctx ends.
func beating[In, Out any](worker context.Context, do func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(outer context.Context, in In) (Out, error) {
		ctx, cancel := context.WithCancel(outer)
		defer cancel()
		defer context.AfterFunc(worker, cancel)()
		done, stopped := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(stopped)
			// It goes on after a cancel, while the work is being saved.
			for tick := time.Tick(beat); ; {
				select {
				case <-tick:
					activity.RecordHeartbeat(context.WithoutCancel(outer))
				case <-done:
					return
				}
			}
		}()
		defer func() { close(done); <-stopped }()
		return do(ctx, in)
	}
}
