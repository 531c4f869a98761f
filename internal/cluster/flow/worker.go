package flow

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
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

	var stopping sync.WaitGroup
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

// heartbeatInterval is how soon an activity hears that it is cancelled, unless its timeout asks for a shorter one.
const heartbeatInterval = 2 * time.Second

// withHeartbeat makes an activity of do that heartbeats. It is cancelled when the worker's ctx ends, when the server
// says so, or shortly before a silent server would give it up. The SDK's own heartbeat cancels at the
// first that fails, so a restart of the server would cut off every request, command and verification.
func withHeartbeat[In, Out any](worker context.Context, c client.Client, do func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(outer context.Context, in In) (Out, error) {
		ctx, cancel := context.WithCancel(outer)
		defer cancel()
		stopWatching := context.AfterFunc(worker, cancel)
		defer stopWatching()

		info := activity.GetInfo(outer)
		h := &heartbeat{client: c, token: info.TaskToken, maxSilence: info.HeartbeatTimeout * 3 / 4, lastAnswer: time.Now()}
		// Nothing is paid for until the server has a heartbeat, so an activity that is lost without one never began.
		if err := h.send(ctx); err != nil {
			cancel()
		}

		// The heartbeat goes on after a cancel, while the work is being saved.
		uncancelled, stop := context.WithCancel(context.WithoutCancel(outer))
		var sending sync.WaitGroup
		defer sending.Wait()
		defer stop()
		sending.Go(func() { h.keepSending(uncancelled, cancel) })
		return do(ctx, in)
	}
}

// heartbeat tells the server that one activity is alive.
type heartbeat struct {
	client client.Client
	token  []byte
	// maxSilence is how long after lastAnswer the work may go on.
	maxSilence time.Duration
	lastAnswer time.Time
}

// keepSending returns when ctx ends. It calls cancelWork if the work must stop.
func (h *heartbeat) keepSending(ctx context.Context, cancelWork func()) {
	tick := time.Tick(min(heartbeatInterval, h.maxSilence/4))
	for {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		err := h.send(ctx)
		_, unknown := errors.AsType[*serviceerror.NotFound](err)
		silent := time.Since(h.lastAnswer) >= h.maxSilence
		if unknown || silent || temporal.IsCanceledError(err) {
			cancelWork()
		}
	}
}

func (h *heartbeat) send(ctx context.Context) error {
	timeLeft := h.maxSilence - time.Since(h.lastAnswer)
	ctx, cancel := context.WithTimeout(ctx, max(heartbeatInterval, timeLeft))
	defer cancel()
	if err := h.client.RecordActivityHeartbeat(ctx, h.token, true); err != nil {
		return err
	}
	h.lastAnswer = time.Now()
	return nil
}
