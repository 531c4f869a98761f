package workers

import (
	"cmp"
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
	// maxOverflows bounds the tries at one request. Each at least halves the part of the history that can be removed.
	maxOverflows = 6
	// resultShare is the part of the window that one reply's results may take, so that two such turns fit.
	resultShare = 0.4
	// defaultAllowance stands in for that when the window is unknown: ten of the largest results.
	defaultAllowance = 10 * maxResultTokens
)

// sizes are what a worker has found out about its context window, in tokens.
type sizes struct {
	// ceiling is the window that the server's latest overflow error implies, or 0.
	ceiling int
	// floor is the part of the history that the last compaction could not remove, by [Message.Tokens].
	floor int
	// tools is what the tools add to every request.
	tools int
}

func (w *Worker) toolTokens() int {
	if w.sizes.tools == 0 {
		for _, tool := range w.Tools {
			spec := tool.Spec()
			w.sizes.tools += callOverhead + countTokens(spec.Name+" "+spec.Description+string(spec.Schema))
		}
	}
	return w.sizes.tools
}

// window returns the size of the context window, or 0 if it is unknown.
func (w *Worker) window(ctx context.Context) int {
	// A first request cannot be made smaller, so it does not wait for the model to find out.
	firstRequest := len(w.Conversation.messages) <= 2
	stated := 0
	if m, ok := w.Model.(Windowed); ok && !firstRequest {
		stated = m.Window(ctx)
	}
	if stated > 0 && w.sizes.ceiling > 0 {
		return min(stated, w.sizes.ceiling)
	}
	return cmp.Or(stated, w.sizes.ceiling)
}

// generateWithinWindow requests the next reply. It compacts the history first if that
// nears the window, and again whenever the server says that it does not fit.
func (w *Worker) generateWithinWindow(ctx context.Context, choice ToolChoice) (Response, error) {
	if err := w.limitMedia(); err != nil {
		return Response{}, err
	}
	if _, err := w.compact(ctx, false); err != nil {
		return Response{}, err
	}
	for try := 1; ; try++ {
		req := w.nextRequest(choice)
		resp, err := w.generate(ctx, req)
		overflow, ok := errors.AsType[*ModelError](err)
		if !ok || overflow.Kind != KindOverflow || try == maxOverflows {
			return resp, err
		}
		// If the prompt fits the stated window well, it was the room for the reply that did not.
		// The model has now learned its window, so the same request may pass.
		promptFits := overflow.Window > req.InputTokens*4/3
		if promptFits && try == 1 {
			w.sizes.ceiling = overflow.Window
			continue
		}
		w.sizes.ceiling = req.InputTokens
		if overflow.Window > 0 {
			w.sizes.ceiling = min(req.InputTokens, overflow.Window)
		}
		shrunk, compactErr := w.compact(ctx, true)
		if compactErr != nil {
			return resp, compactErr
		}
		if !shrunk {
			return resp, err
		}
	}
}

func (w *Worker) nextRequest(choice ToolChoice) Request {
	c := &w.Conversation
	req := Request{
		Settings:    w.Settings,
		Messages:    slices.Clip(c.messages),
		ToolChoice:  choice,
		InputTokens: c.estimate(w.toolTokens()),
		Memo:        &w.memo,
	}
	if w.Record != nil {
		req.OnText = func(fragment string) {
			_ = w.Record(Event{Text: w.redactText(fragment)}) // fragments may be dropped
		}
	}
	return req
}

// resultAllowance returns the tokens that all results of one reply may take.
func (w *Worker) resultAllowance(ctx context.Context) int {
	window := float64(w.window(ctx))
	if window == 0 {
		return defaultAllowance
	}
	tools := w.toolTokens()
	free := window/w.Conversation.scale(tools) - float64(tools+w.fixedSize())
	return int(min(free, window) * resultShare)
}

// shorten keeps the start and end of call's result within limit tokens, and says how to get the rest.
func (w *Worker) shorten(text string, limit int, call Call) string {
	limit = min(max(limit, minResultTokens), maxResultTokens)
	tokens := countTokens(text)
	if tokens <= limit {
		return text
	}
	keep := len(text) * limit / tokens * 9 / 10 // a tenth is left for the note
	head := text[:keep*2/3]
	tail := text[len(text)-keep/3:]
	// Cut between lines, unless that would lose half of a part.
	if i := strings.LastIndexByte(head, '\n'); i > len(head)/2 {
		head = head[:i]
	}
	if i := strings.IndexByte(tail, '\n'); 0 <= i && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	leftOut := len(text) - len(head) - len(tail)
	advice := w.recoveryAdvice(text, call, "Ask for a smaller part.")
	note := fmt.Sprintf("\n[%d bytes left out to fit the context window. %s]\n", leftOut, advice)
	return strings.ToValidUTF8(head, "") + note + strings.ToValidUTF8(tail, "")
}

// recoveryAdvice says how to see text, the result of call, again. It archives the text
// if the call is not safe or cheap to repeat, and otherwise returns callAgain.
func (w *Worker) recoveryAdvice(text string, call Call, callAgain string) string {
	_, isFanOut := w.tool(call.Name).(FanOut)
	repeatable := !isFanOut && !w.mayChange(call.Name)
	if repeatable || w.Archive == nil {
		return callAgain
	}
	path := w.Archive(text)
	if path == "" {
		return callAgain
	}
	return "Read " + path + " for all of it."
}
