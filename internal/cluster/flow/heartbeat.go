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

	"github.com/muster/muster/internal/cluster"
)

// Temporal bills each heartbeat, so an activity sends only as many as keep it from being given up.
// It hears of a stop by reading the batch's status, which is not billed.

const (
	// watchGap is how often a worker reads the status of a batch that it works on.
	watchGap = 2 * time.Second
	// askTime is how long the server may take over an answer that the work can do without.
	askTime = 5 * time.Second
	// heartbeatRetry is the wait after a heartbeat that was not answered.
	heartbeatRetry = 500 * time.Millisecond
)

// keepAlive heartbeats for the activity of task until end is called. The work's context is cancelled when the worker's ends,
// when the batch stops, or shortly before a silent server would give the activity up. The SDK's own heartbeat cancels
// at the first that fails, so a restart of the server would cut off every request, command and verification.
//
// With paid, the server gets a heartbeat first, so an activity that is lost without one never began.
func (e *Engine) keepAlive(worker, task context.Context, ref cluster.Ref, paid bool) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancel(task)
	stopWatching := context.AfterFunc(worker, cancel)
	info := activity.GetInfo(task)
	h := &heartbeat{client: e.client, token: info.TaskToken, timeout: info.HeartbeatTimeout, lastAnswer: time.Now()}
	if paid && h.send(ctx) != nil {
		cancel()
	}

	// The heartbeat goes on after a cancel, while the work is being saved.
	uncancelled, stop := context.WithCancel(context.WithoutCancel(task))
	var running sync.WaitGroup
	running.Go(func() { h.keepSending(uncancelled, cancel) })
	running.Go(func() {
		e.awaitStop(ctx, ref)
		cancel()
	})
	return ctx, func() {
		stopWatching()
		stop()
		cancel()
		running.Wait()
	}
}

// heartbeat tells the server that one activity is alive.
type heartbeat struct {
	client client.Client
	token  []byte
	// timeout is how long after lastAnswer the server gives the activity up.
	timeout    time.Duration
	lastAnswer time.Time
}

// maxSilence is how long after lastAnswer the work may go on.
func (h *heartbeat) maxSilence() time.Duration { return h.timeout * 3 / 4 }

// interval is nearly half of the timeout. A short timeout gets more to spare, since a busy machine may be seconds late.
func (h *heartbeat) interval() time.Duration { return max(h.timeout/4, h.timeout/2-2*time.Second) }

// keepSending returns when ctx ends. It calls cancelWork if the work must stop.
func (h *heartbeat) keepSending(ctx context.Context, cancelWork func()) {
	for {
		select {
		case <-time.After(max(heartbeatRetry, h.interval()-time.Since(h.lastAnswer))):
		case <-ctx.Done():
			return
		}
		err := h.send(ctx)
		_, unknown := errors.AsType[*serviceerror.NotFound](err)
		silent := time.Since(h.lastAnswer) >= h.maxSilence()
		if unknown || silent || temporal.IsCanceledError(err) {
			cancelWork()
		}
		if unknown {
			return
		}
	}
}

func (h *heartbeat) send(ctx context.Context) error {
	timeLeft := h.maxSilence() - time.Since(h.lastAnswer)
	ctx, cancel := context.WithTimeout(ctx, max(watchGap, timeLeft))
	defer cancel()
	err := h.client.RecordActivityHeartbeat(ctx, h.token, true)
	if err == nil || temporal.IsCanceledError(err) {
		h.lastAnswer = time.Now()
	}
	return err
}

// watcher lets all the activities of a submission on one worker share each reading of its status.
type watcher struct {
	mu       sync.Mutex
	readings map[cluster.Ref]reading
}

type reading struct {
	time    time.Time
	stopped bool
}

// awaitStop returns when the submission has been halted or has ended, or when ctx ends.
func (e *Engine) awaitStop(ctx context.Context, ref cluster.Ref) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchGap / 4):
		}
		if e.stopped(ctx, ref) {
			return
		}
	}
}

// stopped reads the status if no other activity has lately. A server that does not answer stops nothing.
func (e *Engine) stopped(ctx context.Context, ref cluster.Ref) bool {
	w := &e.watcher
	w.mu.Lock()
	last := w.readings[ref]
	due := !last.stopped && time.Since(last.time) >= watchGap
	if due {
		if w.readings == nil {
			w.readings = map[cluster.Ref]reading{}
		}
		w.readings[ref] = reading{time: time.Now()}
	}
	w.mu.Unlock()
	if !due {
		return last.stopped
	}

	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	s, err := e.Status(ctx, ref.Batch)
	if err != nil || (s.Job == ref.Job && s.End == nil && !s.Halted) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readings[ref] = reading{stopped: true}
	return true
}
