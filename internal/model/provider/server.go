package provider

import (
	"context"
	"fmt"
	"sync"

	"github.com/muster/muster/internal/model/adapter"
	"github.com/muster/muster/workers"
)

const (
	// leastOllamaWindow is the smallest default that Ollama has had. A shorter request is never cut.
	leastOllamaWindow = 2048
	// workableWindow holds a worker's prompt and a few source files.
	workableWindow = 16_000

	raiseOllamaWindow = "restart Ollama with OLLAMA_CONTEXT_LENGTH=32768, or set num_ctx in the model's Modelfile"
)

// inspection is what a model's own server said, once it had the model loaded.
type inspection struct {
	mu     sync.Mutex
	done   bool
	server adapter.Server
}

// inspect asks a nearby server once, and holds the model to its real window and slots.
func (m *member) inspect(ctx context.Context) adapter.Server {
	i := &m.inspection
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.done || m.route.endpoint.BaseURL == "" || !m.answered.Load() {
		return i.server
	}
	i.server, i.done = adapter.Inspect(ctx, m.route.endpoint), ctx.Err() == nil
	if m.facts.learn(i.server.Window); i.server.Slots > 0 && m.route.Parallel == 0 {
		m.gate.SetMax(i.server.Slots)
	}
	if i.server.Truncates && i.server.Window < workableWindow {
		m.pool.notify(fmt.Sprintf("Ollama gives %s a window of only %d tokens, so agents will forget much; %s", m.name, i.server.Window, raiseOllamaWindow))
	}
	return i.server
}

// checkTruncation returns an overflow for a reply that Ollama made from only the end of req.
func (m *member) checkTruncation(ctx context.Context, req workers.Request, usage workers.Usage) error {
	if req.InputTokens < leastOllamaWindow {
		return nil
	}
	s := m.inspect(ctx)
	// The estimate is high by up to a half, so short of that the server's count must agree.
	if !s.Truncates || req.InputTokens <= s.Window || req.InputTokens*2/3 <= s.Window && usage.InputTokens < s.Window*19/20 && usage.InputTokens > req.InputTokens/2 {
		return nil
	}
	return &workers.ModelError{Kind: workers.KindOverflow, Window: s.Window, Billed: true, Message: fmt.Sprintf(
		"Ollama silently cut a prompt of about %d tokens to the %d that it gives %s; %s", req.InputTokens, s.Window, m.name, raiseOllamaWindow)}
}
