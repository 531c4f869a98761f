package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/internal/model/adapter"
	"github.com/muster/muster/workers"
)

const (
	// usualCap holds long reasoning and a large file, without reserving a small account's whole credit.
	usualCap = 32768
	// safeCap is for a model of which nothing is known.
	safeCap = 8192
	// leastCap is the shortest reply that an agent can work with.
	leastCap = 1024
	// maxLowerings allows for a balance that siblings spend meanwhile.
	maxLowerings = 3
)

// defaultCap returns the output cap for a request that has none, or 0 to leave it to the server or the provider's body.
func (m *member) defaultCap(req workers.Request) int {
	_, inBody := m.route.Body["max_tokens"]
	_, newerInBody := m.route.Body["max_completion_tokens"]
	if !m.route.Quirks.NeedsCap || inBody || newerInBody {
		return 0
	}
	facts := m.facts.current()
	limit := min(usualCap, cmp.Or(facts.MaxOutputTokens, facts.Window/2, safeCap))
	if facts.Window > 0 { // the cap counts against it
		limit = min(limit, max(facts.Window-req.InputTokens, leastCap))
	}
	return limit
}

// generateWithinCap makes a request, and again with a lower output cap if the server says which would pass.
// Such a refusal costs nothing, so the attempts are one to the meter.
func (m *member) generateWithinCap(ctx context.Context, req workers.Request) (workers.Response, error) {
	for lowerings := 0; ; lowerings++ {
		resp, err := m.adapter.Generate(ctx, req)
		refusal, ok := errors.AsType[*adapter.Refusal](err)
		if !ok || lowerings == maxLowerings {
			return resp, err
		}
		lower := m.capThatPasses(req, refusal)
		if lower < leastCap || (req.MaxOutputTokens > 0 && lower >= req.MaxOutputTokens) {
			return resp, err
		}
		m.notifyOnce("cap", fmt.Sprintf("replies of %s are held to %d tokens or so, because a longer one was refused: %v", m.name, lower, err))
		req.MaxOutputTokens = lower
	}
}

// capThatPasses returns the output cap that a refusal points to, or 0. A limit on tokens
// a minute bounds each request as a window does, so it becomes the model's window, and may make the refusal an overflow.
func (m *member) capThatPasses(req workers.Request, refusal *adapter.Refusal) int {
	if refusal.MinuteLimit == 0 {
		return refusal.MaxCap
	}
	m.facts.limitWindow(refusal.MinuteLimit)
	m.notifyOnce("minute", fmt.Sprintf("the account allows %s only %d tokens a minute, so muster keeps each request within that", m.name, refusal.MinuteLimit))
	room := req.MaxOutputTokens - (refusal.Requested - refusal.MinuteLimit)
	if room < leastCap {
		refusal.Kind = workers.KindOverflow
		refusal.Window = refusal.MinuteLimit
	}
	return room
}
