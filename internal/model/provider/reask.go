package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model/adapter"
	"github.com/muster/muster/internal/model/repair"
	"github.com/muster/muster/workers"
)

// maxReasks is low because each is paid for, and a model that fails so often in a row seldom recovers.
const maxReasks = 3

// salvage returns the reply in a failure, if the server could not read its calls but package repair can.
func salvage(ctx context.Context, req workers.Request, err error) (workers.Response, bool) {
	refusal, ok := errors.AsType[*adapter.Refusal](err)
	if !ok || refusal.Discarded == "" || req.ToolChoice == workers.ChoiceNone {
		return workers.Response{}, false
	}
	replay := func(context.Context, workers.Request) (workers.Response, error) { return refusal.Broken, nil }
	req.OnText = nil
	mended, err := repair.Wrap(workers.ModelFunc(replay)).Generate(ctx, req)
	calls := mended.Message.Calls
	malformed := func(c workers.Call) bool { return c.Malformed != "" }
	return mended, err == nil && len(calls) > 0 && !slices.ContainsFunc(calls, malformed)
}

// generateUsable asks again for a reply that had to be discarded. The same request would
// often get the same reply, so each further one ends with a note, which the conversation does not keep.
func (c *chain) generateUsable(ctx context.Context, req workers.Request) (workers.Response, error) {
	resp, err := c.generate(ctx, req)
	for reask := 1; reask <= maxReasks; reask++ {
		refusal, ok := errors.AsType[*adapter.Refusal](err)
		if !ok || refusal.Discarded == "" {
			break
		}
		c.pool.Log.Warn().Int("attempt", reask).Msg("asking again: " + c.pool.redact(err.Error()))
		note := workers.Message{Role: workers.RoleUser, Text: reaskNote(req, c.pool.redact(refusal.Discarded), reask)}
		again := req
		again.Messages = append(slices.Clip(req.Messages), note)
		again.InputTokens += note.Tokens()
		again.Memo = nil // which keeps the conversation as it is without the note
		resp, err = c.generate(ctx, again)
		if err == nil && resp.Message.Opaque != nil {
			resp.Message.Opaque.Stale = true // a signature may cover the note
		}
	}
	return resp, err
}

func reaskNote(req workers.Request, why string, reask int) string {
	advice := "Call only the tools on offer, one at a time, with one JSON object as the arguments. Split long content over several calls."
	if len(req.Tools) == 0 || req.ToolChoice == workers.ChoiceNone {
		advice = "Write the answer that was asked for, and call no tool."
	}
	return fmt.Sprintf("Your last reply was discarded and nothing was run, because %s. This is try %d of %d. %s", why, reask+1, maxReasks+1, advice)
}
