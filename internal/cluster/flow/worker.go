package flow

import (
	"context"
	"fmt"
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
	activityCount   = "MusterCount"
	errorRefusal    = "MusterRefusal"
	signalReport    = "report"
	memoOrder       = "order"
	// A worker's identity is its name and what it does, as in "12@host attempts 8 lands".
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
	Attempt(ctx context.Context, a cluster.Attempt, ahead func(cluster.Report)) cluster.Report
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
		options.Identity += fmt.Sprint(roleAttempts, " ", parallel)
	}
	var workers []worker.Worker
	if lands {
		options.Identity += roleLands
		workers = append(workers, e.newLander(ctx, queue, w, options))
	}
	workers = append(workers, e.newAttemptWorker(ctx, queue, w, parallel, options))

	var stopping sync.WaitGroup
	defer e.signOff(queue, options.Identity)
	defer stopping.Wait()
	defer stopActivities()
	for _, w := range workers {
		if err := w.Start(); err != nil {
			return e.explain(err)
		}
		// They stop together. A lander that went on asking while attempts are saved would use up each round's tries.
		stopping.Go(func() {
			<-ctx.Done()
			w.Stop()
		})
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-fatal:
		return e.explain(err)
	}
}

// newLander returns the worker that reads pages and lands rounds.
func (e *Engine) newLander(ctx context.Context, queue string, w work, options worker.Options) worker.Worker {
	options.DisableWorkflowWorker = true
	lander := worker.New(e.client, controlQueue(queue), options)
	lander.RegisterActivityWithOptions(asLander(ctx, e, queue, w.Turns), activity.RegisterOptions{Name: activityTurns})
	lander.RegisterActivityWithOptions(asLander(ctx, e, queue, w.Land), activity.RegisterOptions{Name: activityLand})
	return lander
}

// newAttemptWorker returns the worker that runs the workflows, and up to parallel attempts.
func (e *Engine) newAttemptWorker(ctx context.Context, queue string, w work, parallel int, options worker.Options) worker.Worker {
	options.MaxConcurrentActivityExecutionSize = parallel
	options.LocalActivityWorkerOnly = parallel == 0
	attempts := worker.New(e.client, queue, options)
	registerWorkflows(attempts)
	attempt := func(task context.Context, in attemptInput) (cluster.Report, error) {
		return e.attempt(ctx, task, queue, w, in)
	}
	attempts.RegisterActivityWithOptions(attempt, activity.RegisterOptions{Name: activityAttempt})
	attempts.RegisterActivityWithOptions(e.countSlots, activity.RegisterOptions{Name: activityCount})
	return attempts
}

// attempt is the activity of a child workflow. worker ends when the machine is to stop.
func (e *Engine) attempt(worker, task context.Context, queue string, w work, in attemptInput) (cluster.Report, error) {
	ctx, end := e.keepAlive(worker, task, in.Ref, true)
	r := w.Attempt(ctx, in.Attempt, func(ahead cluster.Report) {
		sending, cancel := context.WithTimeout(ctx, askTime)
		defer cancel()
		// If it is lost, the last report says the same.
		_ = e.client.SignalWorkflow(sending, workflowID(in.Batch), "", signalReport, report{Job: in.Job, Child: in.Child, Report: ahead})
	})
	end()
	if r.Refusal == nil {
		return r, nil
	}
	return e.refuseAttempt(worker, task, queue, in.Ref, r)
}
