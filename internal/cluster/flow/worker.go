package flow

import (
	"context"
	"errors"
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
	ctx, stop := context.WithCancel(ctx)
	fatal := make(chan error, 2)
	options := worker.Options{WorkerStopTimeout: stopTime, DisableEagerActivities: true, OnFatalError: func(err error) { fatal <- err }}
	if options.Identity = name; parallel > 0 {
		options.Identity += roleAttempts
	}
	var workers []worker.Worker
	if lands {
		options.Identity += roleLands
		options := options
		options.DisableWorkflowWorker = true
		lander := worker.New(e.client, controlQueue(queue), options)
		lander.RegisterActivityWithOptions(beating(ctx, e.client, w.Turns), activity.RegisterOptions{Name: activityTurns})
		lander.RegisterActivityWithOptions(beating(ctx, e.client, w.Land), activity.RegisterOptions{Name: activityLand})
		workers = append(workers, lander)
	}
	options.MaxConcurrentActivityExecutionSize, options.LocalActivityWorkerOnly = parallel, parallel == 0
	attempts := worker.New(e.client, queue, options)
	registerWorkflows(attempts)
	attempts.RegisterActivityWithOptions(beating(ctx, e.client, func(ctx context.Context, a cluster.Attempt) (cluster.Outcome, error) {
		return w.Attempt(ctx, a), nil
	}), activity.RegisterOptions{Name: activityAttempt})

	// They stop together. A lander that went on asking while attempts are saved would use up each round's tries.
	var stopping sync.WaitGroup
	defer stopping.Wait()
	var err error
	for _, w := range append(workers, attempts) {
		if err = errors.Join(err, w.Start()); err == nil {
			defer stopping.Go(w.Stop)
		}
	}
	if err == nil {
		select {
		case <-ctx.Done():
		case err = <-fatal:
		}
	}
	stop()
	return e.explain(err)
}
