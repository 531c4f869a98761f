package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/muster/muster/workers"
)

const (
	// maxReported is the most tokens of one kind that a request is charged. No model takes as many, and sums of them stay exact.
	maxReported = 1 << 30
	// outputBytesPerToken is for a reply of which only the size is known. It errs on the high side.
	outputBytesPerToken = 3
)

// meter is the agent's [workers.Meter].
func (a *agent) meter(model workers.Model, facts workers.Facts) workers.Model {
	return workers.ModelFunc(func(ctx context.Context, req workers.Request) (reply workers.Response, err error) {
		req.LongCache = a.waitsForWorkers(req)
		settle, err := a.run.reserve(ctx, &req, facts)
		if err != nil {
			return reply, err
		}
		var paid workers.Usage
		defer func() { settle(paid) }()
		if err := ctx.Err(); err != nil {
			return reply, err
		}

		// This is not synced: what is written outlives the process, and a machine that fails is rare.
		var output partialOutput
		if err := a.run.emit(Event{Type: EventRequest, Agent: a.id, Estimate: new(output.usage(req, facts))}); err != nil {
			return reply, err
		}
		a.request = &RequestInfo{Model: facts.Name, Began: time.Now().UTC(), Window: facts.Window}
		reply, err = model.Generate(ctx, output.watch(req))
		if err == nil {
			served := facts
			if reply.Surcharge > 0 && facts.Price != nil {
				served.Price = new(facts.Price.Times(reply.Surcharge))
			}
			paid = complete(reply.Usage, req, reply.Message, served)
			reply.Usage = paid
			return reply, nil
		}

		outcome := Event{Type: EventRefused, Agent: a.id}
		if isBilled(ctx, err) {
			paid = output.usage(req, facts)
			if reply.Usage.InputTokens > 0 { // the reply was whole, but of no use
				paid = complete(reply.Usage, req, reply.Message, facts)
			}
			outcome = Event{Type: EventUsage, Agent: a.id, Usage: &paid, Request: a.request}
		}
		if emitErr := a.run.emit(outcome); emitErr != nil {
			return reply, emitErr
		}
		return reply, err
	})
}

// isBilled reports whether a request that failed was probably paid for. One that muster cuts off is.
func isBilled(ctx context.Context, err error) bool {
	if failure, ok := errors.AsType[*workers.ModelError](err); ok {
		return failure.Billed
	}
	return ctx.Err() != nil
}

// chargeUnanswered charges the requests that were under way when an earlier process died. No agent may be at work.
func (r *run) chargeUnanswered() error {
	for _, a := range r.state.Agents {
		if a.unanswered == nil {
			continue
		}
		if err := r.emit(Event{Type: EventUsage, Agent: a.ID, Usage: a.unanswered}); err != nil {
			return err
		}
	}
	return nil
}

// partialOutput is what has arrived of a reply.
type partialOutput struct {
	text strings.Builder
	// size is in bytes, and counts calls and reasoning too, if the model tells of them.
	size int
}

// watch returns a request whose reply o takes note of.
func (o *partialOutput) watch(req workers.Request) workers.Request {
	show := req.OnText
	req.OnText = func(fragment string) {
		o.text.WriteString(fragment)
		if show != nil {
			show(fragment)
		}
	}
	req.OnOutput = func(size int) { o.size = size }
	return req
}

// usage estimates a request whose reply ends here.
func (o *partialOutput) usage(req workers.Request, facts workers.Facts) workers.Usage {
	output := max(tokensOf(workers.Message{Text: o.text.String()}, req), o.size/outputBytesPerToken)
	output = min(output, cmp.Or(req.MaxOutputTokens, output))
	return complete(workers.Usage{OutputTokens: output}, req, workers.Message{}, facts)
}

// tokensOf estimates the output tokens of a reply to req.
func tokensOf(reply workers.Message, req workers.Request) int {
	return min(reply.Tokens()-workers.Message{}.Tokens(), cmp.Or(req.MaxOutputTokens, math.MaxInt))
}

// complete fills in the counts that a server left out or got wrong, and the cost.
func complete(u workers.Usage, req workers.Request, reply workers.Message, facts workers.Facts) workers.Usage {
	u.Requests = max(u.Requests, 1)
	for _, count := range []*int{&u.InputTokens, &u.CachedTokens, &u.CacheWriteTokens, &u.OutputTokens} {
		*count = min(max(*count, 0), maxReported)
	}
	if parts := u.CachedTokens + u.CacheWriteTokens; parts > u.InputTokens { // it counts them apart
		u.InputTokens += parts
	}
	if u.InputTokens == 0 {
		u.InputTokens = req.InputTokens
		u.Estimated = true
	}
	if u.OutputTokens == 0 {
		u.OutputTokens = tokensOf(reply, req)
		u.Estimated = u.Estimated || u.OutputTokens > 0
	}
	if facts.Price != nil {
		u.CostUSD = new(facts.Price.Cost(u))
	}
	return u.Bounded()
}
