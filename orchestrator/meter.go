package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/muster/muster/workers"
)

// meter is the agent's [workers.Meter].
func (a *agent) meter(model workers.Model, facts workers.Facts) workers.Model {
	return workers.ModelFunc(func(ctx context.Context, req workers.Request) (reply workers.Response, err error) {
		settle, err := a.run.budget.reserve(ctx, &req, facts)
		if err != nil {
			return reply, err
		}
		var paid workers.Usage
		defer func() { settle(paid) }()
		var streamed strings.Builder
		show := req.OnText
		req.OnText = func(fragment string) {
			if streamed.WriteString(fragment); show != nil {
				show(fragment)
			}
		}
		reply, err = model.Generate(ctx, req)
		if err == nil {
			paid = complete(reply.Usage, req, reply.Message, facts)
			reply.Usage = paid
		} else if broken, ok := errors.AsType[*workers.ModelError](err); ok && broken.Billed {
			paid = complete(workers.Usage{}, req, workers.Message{Text: streamed.String()}, facts)
			err = cmp.Or(a.run.emit(Event{Type: EventUsage, Agent: a.id, Usage: &paid}), err)
		}
		return reply, err
	})
}

// complete fills in the counts that a server left out, and the cost.
func complete(u workers.Usage, req workers.Request, reply workers.Message, facts workers.Facts) workers.Usage {
	if u.Requests = cmp.Or(u.Requests, 1); u.InputTokens == 0 {
		u.InputTokens, u.Estimated = req.InputTokens, true
		u.OutputTokens = cmp.Or(u.OutputTokens, min(reply.Tokens(), cmp.Or(req.MaxOutputTokens, reply.Tokens())))
	}
	if facts.Price != nil {
		u.CostUSD = new(facts.Price.Cost(u))
	}
	return u
}
