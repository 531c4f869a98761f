package provider

import (
	"context"
	"errors"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// errCalledAnyway discards a reply that was paid for. It never leaves [member.attempt].
var errCalledAnyway = &workers.ModelError{Kind: workers.KindRefused, Message: "the model called a tool when told not to", Billed: true}

// attempt asks for one reply, through meter unless that is nil.
//
// Claude's cached messages are lost to a request that changes tool_choice. So one that forbids calls
// first relies on the words of its prompt, and goes again with the setting only if the model calls a tool.
func (m *member) attempt(ctx context.Context, req workers.Request, meter workers.Meter) (workers.Response, error) {
	metered := func(model workers.ModelFunc) workers.Model {
		if meter == nil {
			return model
		}
		return meter(model, m.facts.current())
	}
	endpoint := m.route.endpoint
	if req.ToolChoice == workers.ChoiceNone && endpoint.Quirks.Cache == configs.CacheBreakpoints && endpoint.IsClaude() {
		resp, err := metered(m.generateWithoutCalls).Generate(ctx, req)
		if !errors.Is(err, errCalledAnyway) {
			return resp, err
		}
	}
	return metered(m.generate).Generate(ctx, req)
}

// generateWithoutCalls leaves the choice of tools open, and fails if the reply has a call.
func (m *member) generateWithoutCalls(ctx context.Context, req workers.Request) (workers.Response, error) {
	req.ToolChoice = workers.ChoiceAuto
	resp, err := m.generate(ctx, req)
	if err == nil && len(resp.Message.Calls) > 0 {
		return resp, errCalledAnyway
	}
	return resp, err
}
