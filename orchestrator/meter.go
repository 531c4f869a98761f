package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/workers"
)

// meter is the agent's [workers.Meter].
func (a *agent) meter(model workers.Model, facts workers.Facts) workers.Model {
	return workers.ModelFunc(func(ctx context.Context, req workers.Request) (reply workers.Response, err error) {
		settle, err := a.run.reserve(ctx, &req, facts)
		if err != nil {
			return reply, err
		}
		var paid workers.Usage
		defer func() { settle(paid) }()
		var streamed strings.Builder
		show := req.OnText
		req.OnText = func(fragment string) {
			streamed.WriteString(fragment)
			if show != nil {
				show(fragment)
			}
		}
		var begun atomic.Bool
		onStart := req.OnStart
		req.OnStart = func() {
			begun.Store(true)
			if onStart != nil {
				onStart()
			}
		}
		a.request = &RequestInfo{Model: facts.Name, Began: time.Now().UTC()}
		reply, err = model.Generate(ctx, req)
		if err == nil {
			paid = complete(reply.Usage, req, reply.Message, facts)
			reply.Usage = paid
			return reply, nil
		}

		failure, ok := errors.AsType[*workers.ModelError](err)
		billed := ok && failure.Billed
		// A worker that times out again and again must not spend unseen.
		cutOff := ctx.Err() != nil && (begun.Load() || a.run.ctx.Err() == nil)
		if !billed && !cutOff {
			return reply, err
		}
		paid = complete(workers.Usage{}, req, workers.Message{Text: streamed.String()}, facts)
		if emitErr := a.run.emit(Event{Type: EventUsage, Agent: a.id, Usage: &paid, Request: a.request}); emitErr != nil {
			return reply, emitErr
		}
		return reply, err
	})
}

// complete fills in the counts that a server left out or got wrong, and the cost.
func complete(u workers.Usage, req workers.Request, reply workers.Message, facts workers.Facts) workers.Usage {
	u.Requests = max(u.Requests, 1)
	u.CachedTokens = max(u.CachedTokens, 0)
	u.CacheWriteTokens = max(u.CacheWriteTokens, 0)
	if parts := u.CachedTokens + u.CacheWriteTokens; parts > max(u.InputTokens, 0) { // it counts them apart
		u.InputTokens = max(u.InputTokens, 0) + parts
	}
	if u.InputTokens <= 0 {
		u.InputTokens = req.InputTokens
		u.Estimated = true
	}
	if u.OutputTokens <= 0 {
		u.OutputTokens = min(reply.Tokens()-workers.Message{}.Tokens(), cmp.Or(req.MaxOutputTokens, math.MaxInt))
		u.Estimated = u.Estimated || u.OutputTokens > 0
	}
	if facts.Price != nil {
		u.CostUSD = new(facts.Price.Cost(u))
	}
	return u
}
