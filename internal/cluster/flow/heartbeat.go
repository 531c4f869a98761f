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

// beat is how soon an activity hears that it is cancelled, unless its timeout asks for a quicker one.
const beat = 2 * time.Second

// beating makes an activity of do that heartbeats. It is cancelled when the worker's ctx ends, when the server
// says so, or shortly before a silent server would give it up. The SDK's own heartbeat cancels at the
// first that fails, so a restart of the server would cut off every request, command and verification.
func beating[In, Out any](worker context.Context, c client.Client, do func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(outer context.Context, in In) (Out, error) {
		ctx, cancel := context.WithCancel(outer)
		defer cancel()
		defer context.AfterFunc(worker, cancel)()
		info := activity.GetInfo(outer)
		h := &heart{client: c, token: info.TaskToken, patience: info.HeartbeatTimeout * 3 / 4, heard: time.Now()}
		// Nothing is paid for until the server has a beat, so an activity that is lost without one never began.
		if h.pulse(ctx) != nil {
			cancel()
		}
		// It goes on after a cancel, while the work is being saved.
		lasting, stop := context.WithCancel(context.WithoutCancel(outer))
		var beats sync.WaitGroup
		defer beats.Wait()
		defer stop()
		beats.Go(func() {
			for tick := time.Tick(min(beat, h.patience/4)); ; {
				select {
				case <-tick:
					if h.over(h.pulse(lasting)) {
						cancel()
					}
				case <-lasting.Done():
					return
				}
			}
		})
		return do(ctx, in)
	}
}

// heart is one activity's line to the server.
type heart struct {
	client client.Client
	token  []byte
	// patience is how long after heard the work may go on.
	patience time.Duration
	heard    time.Time
}

func (h *heart) pulse(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, max(beat, h.patience-time.Since(h.heard)))
	defer cancel()
	err := h.client.RecordActivityHeartbeat(ctx, h.token, true)
	if err == nil {
		h.heard = time.Now()
	}
	return err
}

// over reports whether a pulse's error ends the work.
func (h *heart) over(err error) bool {
	_, unknown := errors.AsType[*serviceerror.NotFound](err)
	return unknown || temporal.IsCanceledError(err) || time.Since(h.heard) >= h.patience
}
