package flow

import (
	"context"
	"sync"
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
	// A worker's identity ends with what it does.
	roleAttempts = " attempts"
	roleLands    = " lands"
)

const (
	// forever leaves time limits to agent types and the batch, and lost workers to heartbeats.
	forever = 30 * 24 * time.Hour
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
	return e.serve(ctx, queue, n.Name, n, n.Parallel, n.Lands)
}

func (e *Engine) serve(ctx context.Context, queue, name string, w work, parallel int, lands bool) error {
	ctx, stopActivities := context.WithCancel(ctx)
	fatal := make(chan error, 2) // one for each worker
	options := worker.Options{
		Identity:               name,
		WorkerStopTimeout:      stopTime,
		DisableEagerActivities: true,
		OnFatalError:           func(err error) { fatal <- err },
	}
	if parallel > 0 {
		options.Identity += roleAttempts
	}
	var workers []worker.Worker
	if lands {
		options.Identity += roleLands
		workers = append(workers, e.newLander(ctx, queue, w, options))
	}
	workers = append(workers, e.newAttemptWorker(ctx, queue, w, parallel, options))

	started, err := startAll(workers)
	if err == nil {
		select {
		case <-ctx.Done():
		case err = <-fatal:
		}
	}
	stopActivities()
	// They stop together. A lander that went on asking while attempts are saved would use up each round's tries.
	var stopping sync.WaitGroup
	for _, w := range started {
		stopping.Go(w.Stop)
	}
	stopping.Wait()
	return e.explain(err)
}

// startAll returns the workers that have started, even with an error.
func startAll(workers []worker.Worker) ([]worker.Worker, error) {
	for i, w := range workers {
		if err := w.Start(); err != nil {
			return workers[:i], err
		}
	}
	return workers, nil
}

// newLander returns the worker that reads pages and lands rounds.
func (e *Engine) newLander(ctx context.Context, queue string, w work, options worker.Options) worker.Worker {
	options.DisableWorkflowWorker = true
	lander := worker.New(e.client, controlQueue(queue), options)
	lander.RegisterActivityWithOptions(withHeartbeat(ctx, e.client, w.Turns), activity.RegisterOptions{Name: activityTurns})
	lander.RegisterActivityWithOptions(withHeartbeat(ctx, e.client, w.Land), activity.RegisterOptions{Name: activityLand})
	return lander
}

// newAttemptWorker returns the worker that runs the workflows, and up to parallel attempts.
func (e *Engine) newAttemptWorker(ctx context.Context, queue string, w work, parallel int, options worker.Options) worker.Worker {
	options.MaxConcurrentActivityExecutionSize = parallel
	options.LocalActivityWorkerOnly = parallel == 0
	attempts := worker.New(e.client, queue, options)
	registerWorkflows(attempts)
	attempt := func(ctx context.Context, a cluster.Attempt) (cluster.Outcome, error) { return w.Attempt(ctx, a), nil }
	attempts.RegisterActivityWithOptions(withHeartbeat(ctx, e.client, attempt), activity.RegisterOptions{Name: activityAttempt})
	return attempts
}
