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
	i.server = adapter.Inspect(ctx, m.route.endpoint)
	i.done = ctx.Err() == nil // after a cancellation, the next caller asks again
	m.facts.limitWindow(i.server.Window)
	if i.server.Slots > 0 && m.route.Parallel == 0 {
		m.gate.SetMax(i.server.Slots)
	}
	if i.server.Truncates && i.server.Window < workableWindow {
		m.pool.notify(fmt.Sprintf("Ollama gives %s a window of only %d tokens, so agents will forget much; %s",
			m.name, i.server.Window, raiseOllamaWindow))
	}
	return i.server
}

// checkTruncation returns an overflow for a reply that Ollama made from only the end of req.
func (m *member) checkTruncation(ctx context.Context, req workers.Request, usage workers.Usage) error {
	if req.InputTokens < leastOllamaWindow {
		return nil
	}
	server := m.inspect(ctx)
	if !server.Truncates || !wasTruncated(req.InputTokens, usage.InputTokens, server.Window) {
		return nil
	}
	return &workers.ModelError{
		Kind:   workers.KindOverflow,
		Window: server.Window,
		Billed: true,
		Message: fmt.Sprintf("Ollama silently cut a prompt of about %d tokens to the %d that it gives %s; %s",
			req.InputTokens, server.Window, m.name, raiseOllamaWindow),
	}
}

// wasTruncated judges a prompt by muster's estimate of its tokens and the server's count of them.
// The estimate can be high by half, so within that margin the count must show a cut too.
func wasTruncated(estimate, counted, window int) bool {
	if estimate <= window {
		return false
	}
	farTooLong := estimate*2/3 > window
	filledWindow := counted >= window*19/20
	lostHalf := counted <= estimate/2
	return farTooLong || filledWindow || lostHalf
}
