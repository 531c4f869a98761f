package acpclient

import (
	"context"
	"encoding/json"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/orchestrator"
)

// turn is what the program has said since its prompt.
type turn struct {
	prompt orchestrator.OutsidePrompt
	// words is what it has said since its last tool call.
	words     strings.Builder
	messageID string
	calls     map[string]*toolCall
	order     []*toolCall
	// kept counts the bytes of all its words and calls.
	kept int

	// ctx is for Permit, and ends with the turn.
	ctx    context.Context
	cancel context.CancelFunc
	// asks are the open requests for permission. Permit has the first, and its decision comes on decided.
	asks    []ask
	decided chan decision
	// justRefused says that it has begun no call since the last refusal.
	refusals    []string
	justRefused bool
}

func newTurn(ctx context.Context, prompt orchestrator.OutsidePrompt) *turn {
	if prompt.OnText == nil {
		prompt.OnText = func(string) {}
	}
	if prompt.OnCall == nil {
		prompt.OnCall = func(orchestrator.OutsideCall) {}
	}
	t := &turn{prompt: prompt, calls: map[string]*toolCall{}, decided: make(chan decision, 1)}
	t.ctx, t.cancel = context.WithCancel(ctx)
	return t
}

// update is the part of a session's update that muster reads. The SDK's union would drop all of it for one field of another shape.
type update struct {
	SessionUpdate, MessageID string
	Cost                     *cost
	callUpdate
}

// block is a piece of content, or of a tool call's content.
type block struct {
	Text, Path string
	Content    struct{ Text string }
}

func (c *connection) update(params json.RawMessage) {
	var notification struct {
		SessionID acp.SessionId
		Update    update
	}
	// A field of another shape stays empty, as the protocol asks, and the others are still decoded.
	_ = json.Unmarshal(params, &notification)
	u := notification.Update
	t := c.turn
	switch {
	case notification.SessionID != c.session:
	case u.SessionUpdate == "usage_update":
		c.noteCost(u.Cost)
	case t == nil:
	case u.SessionUpdate == "agent_message_chunk":
		var content block
		_ = json.Unmarshal(u.Content, &content)
		t.say(content.Text, u.MessageID)
	case u.SessionUpdate == "tool_call":
		t.freeID(u.ToolCallID)
		t.updateCall(u.callUpdate, c.Dir)
	case u.SessionUpdate == "tool_call_update":
		t.updateCall(u.callUpdate, c.Dir)
	}
	c.checkKept()
}

func (c *connection) checkKept() {
	if c.turn != nil && c.turn.kept > c.limits.kept {
		c.fault = flood(c.limits.kept, "words and tool calls in one turn")
	}
}

func (t *turn) say(fragment, messageID string) {
	if fragment == "" {
		return
	}
	if messageID != t.messageID && t.words.Len() > 0 {
		fragment = "\n\n" + fragment
	}
	t.messageID = messageID
	t.kept += len(fragment)
	t.words.WriteString(fragment)
	t.prompt.OnText(fragment)
}

// freeID lets a new call have the id of one that is over, since some models give all their calls the same id.
func (t *turn) freeID(id string) {
	call := t.calls[id]
	if call != nil && (call.Ended || id == "") {
		delete(t.calls, id)
	}
}

// updateCall merges u into its call, and tells of the call when it begins and when it ends.
func (t *turn) updateCall(u callUpdate, dir string) *toolCall {
	call := t.calls[u.ToolCallID]
	if call == nil {
		call = &toolCall{OutsideCall: orchestrator.OutsideCall{ID: u.ToolCallID, Kind: "other"}}
		t.calls[u.ToolCallID] = call
		t.order = append(t.order, call)
		t.kept += call.size()
		t.words.Reset()
		t.justRefused = false
	}
	t.kept -= call.size()
	call.merge(u, dir)
	t.kept += call.size()

	// Agents announce a call while its arguments still stream, so it is shown once it says what it is about.
	ended := u.Status == "completed" || u.Status == "failed"
	if ended || u.Status == "in_progress" || call.described() {
		t.begin(call)
	}
	if ended {
		t.end(call, u.Status == "failed")
	}
	return call
}

func (t *turn) begin(call *toolCall) {
	if call.begun {
		return
	}
	call.begun = true
	shown := call.OutsideCall
	shown.Output = ""
	t.prompt.OnCall(shown)
}

func (t *turn) end(call *toolCall, failed bool) {
	if call.Ended {
		return
	}
	t.begin(call)
	call.Ended = true
	call.Failed = failed
	t.prompt.OnCall(call.OutsideCall)
	t.kept -= len(call.Output)
	call.Output = ""
}

func (t *turn) openCalls() []*toolCall {
	var open []*toolCall
	for _, call := range t.order {
		if !call.Ended {
			open = append(open, call)
		}
	}
	return open
}

func (t *turn) endCalls(failed bool) {
	for _, call := range t.openCalls() {
		t.end(call, failed || call.refused)
	}
}
