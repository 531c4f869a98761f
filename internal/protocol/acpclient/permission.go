package acpclient

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/text"
)

// ask is an open request for permission.
type ask struct {
	id      json.RawMessage
	call    *toolCall
	action  Action
	options []permissionOption
	// size is about how much memory it holds.
	size int
}

type permissionOption struct {
	OptionID string
	Kind     acp.PermissionOptionKind
}

type decision struct {
	allowed bool
	reason  string
}

// maxRefusals is how many reasons the next prompt carries.
const maxRefusals = 10

func (c *connection) requestPermission(m *message) {
	var request struct {
		ToolCall callUpdate
		Options  []permissionOption
	}
	_ = json.Unmarshal(m.Params, &request) // Permit judges what could be read, and with no options nothing is allowed.
	t := c.turn
	if t == nil || t.ctx.Err() != nil {
		c.sendOutcome(m.ID, nil)
		return
	}
	if len(t.asks) >= maxWaiting {
		c.fault = fmt.Errorf("asked for over %d permissions at once, so muster stopped it. Give it a smaller task", maxWaiting)
		return
	}
	request.ToolCall.Status = "in_progress"
	t.freeID(request.ToolCall.ToolCallID)
	call := t.updateCall(request.ToolCall, c.Dir)
	action := Action{Kind: call.Kind, Title: call.Title, Command: call.command, URL: call.url, Paths: slices.Clone(call.Paths)}
	action.RawTitle = request.ToolCall.Title
	size := len(m.Params) + len(m.ID) + call.size()
	t.asks = append(t.asks, ask{id: m.ID, call: call, action: action, options: request.Options, size: size})
	t.kept += size
	c.checkKept()
	if len(t.asks) == 1 {
		c.decideNext()
	}
}

// decideNext asks Permit about the oldest request. That may wait for a person, while the program's other messages are handled.
func (c *connection) decideNext() {
	t := c.turn
	action := t.asks[0].action
	go func() {
		allowed, reason := c.config.Permit(t.ctx, action)
		t.decided <- decision{allowed, reason}
	}()
}

// decisions is nil unless Permit is at work.
func (c *connection) decisions() <-chan decision {
	if c.turn == nil || len(c.turn.asks) == 0 {
		return nil
	}
	return c.turn.decided
}

func (c *connection) answerPermission(d decision) {
	t := c.turn
	asked := t.asks[0]
	t.asks = slices.Delete(t.asks, 0, 1)
	t.kept -= asked.size
	switch {
	case t.ctx.Err() != nil:
		c.sendOutcome(asked.id, nil)
	case d.allowed:
		c.sendOutcome(asked.id, pick(asked.options, acp.PermissionOptionKindAllowOnce, acp.PermissionOptionKindAllowAlways))
	default:
		c.sendOutcome(asked.id, pick(asked.options, acp.PermissionOptionKindRejectOnce, acp.PermissionOptionKindRejectAlways))
		asked.call.refused = true
		t.noteRefusal(asked.action, d.reason)
	}
	if len(t.asks) > 0 {
		c.decideNext()
	}
}

func (t *turn) noteRefusal(action Action, reason string) {
	t.justRefused = true
	what := text.Clip(cmp.Or(action.Command, action.URL, action.Title, action.Kind), 300)
	sentence := strings.TrimSpace(fmt.Sprintf("Your call %q was refused. %s", what, reason))
	if !slices.Contains(t.refusals, sentence) {
		t.refusals = append(t.refusals, sentence)
		t.refusals = t.refusals[max(0, len(t.refusals)-maxRefusals):]
	}
}

// cancelPermissions answers the open requests, and any later ones of this turn, as cancelled.
func (c *connection) cancelPermissions() {
	t := c.turn
	t.cancel()
	if len(t.asks) == 0 {
		return
	}
	for _, asked := range t.asks {
		c.sendOutcome(asked.id, nil)
	}
	t.asks = nil
	// A question to a person should be gone when the turn is.
	select {
	case <-t.decided:
	case <-time.After(c.limits.grace):
	}
}

// pick returns an option of the first of kinds that has one, or nil.
func pick(options []permissionOption, kinds ...acp.PermissionOptionKind) *permissionOption {
	for _, kind := range kinds {
		i := slices.IndexFunc(options, func(option permissionOption) bool { return option.Kind == kind })
		if i >= 0 {
			return &options[i]
		}
	}
	return nil
}

// sendOutcome answers a request with an option, or as cancelled if that is nil.
func (c *connection) sendOutcome(id json.RawMessage, option *permissionOption) {
	outcome := map[string]string{"outcome": "cancelled"}
	if option != nil {
		outcome = map[string]string{"outcome": "selected", "optionId": option.OptionID}
	}
	c.send(message{ID: id, Result: c.encode(map[string]any{"outcome": outcome})})
}
