package acpclient

import (
	"fmt"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// cost is a session's running total.
type cost struct {
	Amount   float64
	Currency string
}

// meter turns a session's running total into the cost of each turn.
type meter struct {
	// total is the last that was reported, and spent is what has been added since the last turn, or nil if there was no report.
	total float64
	spent *float64
	// unknownStart says that the session was loaded, and that its total may include turns that were counted before.
	unknownStart bool
	// behind says that the latest report of usage had no cost, so that total lacks a part.
	behind bool
	// foreign says that the user has been told of another currency.
	foreign bool
}

// noteCost takes the cost in a report of usage, which is nil if that has none.
func (c *connection) noteCost(cost *cost) {
	m := &c.meter
	m.behind = cost == nil
	if m.behind {
		return
	}
	if !strings.EqualFold(cost.Currency, "USD") {
		if !m.foreign {
			c.config.Notify(fmt.Sprintf("%s reports its cost in %q, and muster counts US dollars, so the cost is shown as unknown.", c.config.Name, text.Clip(cost.Currency, 20)))
		}
		m.foreign = true
		return
	}
	if cost.Amount < 0 {
		return
	}
	if m.spent == nil {
		m.spent = new(0.0)
	}
	if cost.Amount < m.total {
		m.total = 0 // The program has begun to count afresh.
	}
	*m.spent += cost.Amount - m.total
	m.total = cost.Amount
}

// take returns what was spent since it was last called, or nil if that is unknown.
func (m *meter) take() *float64 {
	spent := m.spent
	m.spent = nil
	if spent != nil && m.unknownStart {
		m.unknownStart = false
		return nil
	}
	if m.behind {
		return nil
	}
	return spent
}

// addTokens adds a prompt's tokens. Agents count cached and thought tokens apart, and muster within the input and the output.
func addTokens(sum *workers.Usage, usage *acp.Usage) {
	if usage == nil {
		return
	}
	count := func(n *int64) int {
		if n == nil {
			return 0
		}
		return int(min(max(*n, 0), 1<<30))
	}
	input := count(&usage.InputTokens)
	output := count(&usage.OutputTokens)
	cached := count(usage.CachedReadTokens) + count(usage.CachedWriteTokens)
	// The total shows whether this agent has included them already.
	if count(&usage.TotalTokens) != input+output {
		input += cached
	}
	if count(&usage.TotalTokens) >= input+output+count(usage.ThoughtTokens) {
		output += count(usage.ThoughtTokens)
	}
	sum.InputTokens += input
	sum.OutputTokens += output
	sum.CachedTokens += count(usage.CachedReadTokens)
	sum.CacheWriteTokens += count(usage.CachedWriteTokens)
}
