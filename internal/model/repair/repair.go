// Package repair mends the ways in which models, small ones above all, break tool calls.
//
// It mends form, never content: what a model left unsaid or cut short is not guessed.
// Its cost is linear in the size of a reply.
package repair

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/workers"
)

// Wrap returns a model whose replies keep the contract of [workers.Call], though m's may
// have any ID, any name, and any bytes as Args. It also drops thinking written into the
// text, and turns calls written as text into real ones, or into refused ones where it cannot be sure of them.
//
// Calls keep their number and order. One whose arguments cannot be read, or that is part
// of a cut reply, has empty Args and says why in Malformed. One to a tool that is not
// offered passes through, for the loop to refuse.
func Wrap(m workers.Model) workers.Model {
	return workers.ModelFunc(func(ctx context.Context, req workers.Request) (workers.Response, error) {
		filter := thinkFilter{emit: req.OnText}
		if req.OnText != nil {
			req.OnText = filter.write
		}
		resp, err := m.Generate(ctx, req)
		if err != nil {
			return resp, err
		}
		filter.flush()
		resp.Message = mend(req, resp.Message, resp.Stop == workers.StopLength)
		return resp, nil
	})
}

func mend(req workers.Request, m workers.Message, cut bool) workers.Message {
	m.Text = dropThinking(m.Text, req.Tools, cut)
	m.Calls = slices.Clone(m.Calls)
	if len(m.Calls) == 0 && len(req.Tools) > 0 {
		m.Text, m.Calls = textCalls(m.Text, req)
	}
	for i := range m.Calls {
		m.Calls[i] = mendCall(m.Calls[i], req.Tools, cut)
	}
	assignIDs(m.Calls, req.Messages)
	return m
}

func mendCall(call workers.Call, tools []workers.ToolSpec, cut bool) workers.Call {
	tool, offered := findTool(tools, call.Name)
	call.Name = tool.Name
	if !offered {
		call.Name = safeName(tool.Name)
	}
	if cut {
		call.Malformed = advice(errCut)
	}
	if call.Malformed == "" {
		args, err := mendArgs(call.Args, tool.Schema)
		if err == nil {
			call.Args = args
			return call
		}
		call.Malformed = advice(err)
	}
	call.Args = json.RawMessage("{}")
	return call
}

var (
	errCut       = errors.New("the arguments end before they are complete")
	errJoined    = errors.New("the arguments are several JSON objects")
	errNotObject = errors.New("the arguments are not a JSON object")
)

// advice tells the model what to do about arguments that could not be read.
func advice(err error) string {
	next := "Send it again with one JSON object, escaping quotes and backslashes inside strings"
	switch {
	case errors.Is(err, errCut):
		next = "Send it again whole; if it is long, split the work into smaller calls"
	case errors.Is(err, errJoined):
		next = "Make a separate call for each"
	}
	return fmt.Sprintf("%v, so the call was not run. %s.", err, next)
}

// assignIDs replaces the IDs that are missing or already used.
func assignIDs(calls []workers.Call, history []workers.Message) {
	if len(calls) == 0 {
		return
	}
	used := make(map[string]bool, len(history))
	for _, m := range history {
		for _, c := range m.Calls {
			used[c.ID] = true
		}
	}
	n := len(used)
	for i := range calls {
		for calls[i].ID == "" || used[calls[i].ID] {
			n++
			calls[i].ID = fmt.Sprintf("call%05d", n) // nine letters and digits suit even Mistral
		}
		used[calls[i].ID] = true
	}
}
