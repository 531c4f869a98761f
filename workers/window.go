package workers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxResultTokens bounds a tool result whatever the window. The built-in tools stay below it.
	maxResultTokens = 24_000
	// minResultTokens still holds an error, or the head of a report.
	minResultTokens = 150
	// maxReplyRoom is the most of a window that is kept free for the reply, unless Settings ask for more.
	maxReplyRoom = 32_000
	// maxOverflows bounds the tries at one request. Each at least halves what can go.
	maxOverflows = 6
)

// room is what a worker has found out about its context window.
type room struct {
	// ceiling is a size at or below which the server refused a request, or 0.
	ceiling int
	// floor is what the last summary could not do without, by [Message.Tokens].
	floor int
	tools int // their share of every request
}

func (w *Worker) toolTokens() int {
	if w.tools == 0 {
		for _, tool := range w.Tools {
			spec := tool.Spec()
			w.tools += callOverhead + countTokens(spec.Name+" "+spec.Description+string(spec.Schema))
		}
	}
	return w.tools
}

// window returns 0 if it is unknown. A first request cannot be made smaller, so it does not wait to find out.
func (w *Worker) window(ctx context.Context) int {
	known := 0
	if m, ok := w.Model.(Windowed); ok && len(w.Conversation.messages) > 2 {
		known = m.Window(ctx)
	}
	if known == 0 || 0 < w.ceiling && w.ceiling < known {
		return w.ceiling
	}
	return known
}

// generateWithin requests the next reply, and makes room for it first or when the server asks.
func (w *Worker) generateWithin(ctx context.Context, choice ToolChoice) (Response, error) {
	c := &w.Conversation
	if _, err := w.compact(ctx, false); err != nil {
		return Response{}, err
	}
	for try := 1; ; try++ {
		req := Request{Settings: w.Settings, Messages: slices.Clip(c.messages), ToolChoice: choice, InputTokens: c.estimate(w.toolTokens()), Memo: &w.memo}
		if w.Record != nil {
			req.OnText = func(fragment string) { _ = w.Record(Event{Text: w.redact(Message{Text: fragment}).Text}) }
		}
		reply, err := w.generate(ctx, req)
		overflow, ok := errors.AsType[*ModelError](err)
		if !ok || overflow.Kind != KindOverflow || try == maxOverflows {
			return reply, err
		}
		// If the prompt fits the stated window, it may be the reply's room that did not. The model now knows better.
		if overflow.Window > req.InputTokens*4/3 && try == 1 {
			w.ceiling = overflow.Window
			continue
		}
		if w.ceiling = req.InputTokens; overflow.Window > 0 {
			w.ceiling = min(w.ceiling, overflow.Window)
		}
		if shrunk, compactErr := w.compact(ctx, true); compactErr != nil {
			return reply, compactErr
		} else if !shrunk {
			return reply, err
		}
	}
}

// allowance returns the tokens that all results of one reply may take.
func (w *Worker) allowance(ctx context.Context) int {
	window := w.window(ctx)
	if window == 0 {
		return 10 * maxResultTokens
	}
	c := &w.Conversation
	free := float64(window)/c.scale(w.toolTokens()) - float64(w.toolTokens()+w.fixedSize())
	return int(min(free, float64(window)) * 0.4)
}

// bound keeps the start and end of a result within limit tokens, and says how to get the rest.
func (w *Worker) bound(text string, limit int, call Call) string {
	tokens := countTokens(text)
	if limit = min(max(limit, minResultTokens), maxResultTokens); tokens <= limit {
		return text
	}
	keep := len(text) * limit / tokens * 9 / 10
	head, tail := text[:keep*2/3], text[len(text)-keep/3:]
	if i := strings.LastIndexByte(head, '\n'); i > len(head)/2 {
		head = head[:i]
	}
	if i := strings.IndexByte(tail, '\n'); 0 <= i && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	note := fmt.Sprintf("\n[%d bytes left out to fit the context window. %s]\n", len(text)-len(head)-len(tail), w.wayBack(text, call, "Ask for a smaller part."))
	return strings.ToValidUTF8(head, "") + note + strings.ToValidUTF8(tail, "")
}

// wayBack says how to see a result again. One that a call cannot safely or cheaply give twice is archived.
func (w *Worker) wayBack(text string, call Call, again string) string {
	if _, fanOut := w.tool(call.Name).(FanOut); w.Archive != nil && (fanOut || w.changes(call.Name)) {
		if path := w.Archive(text); path != "" {
			return "Read " + path + " for all of it."
		}
	}
	return again
}
