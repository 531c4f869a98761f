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
)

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
