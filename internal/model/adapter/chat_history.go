package adapter

import (
	"bytes"
	"cmp"
	"encoding/json"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

type chatMessage struct {
	Role workers.Role `json:"role"`
	// Content is a string or a list of parts. It is null only beside calls.
	Content any        `json:"content"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
	thoughts
}

type chatCall struct {
	sdk.ToolCall
	Extra *json.RawMessage `json:"extra_content,omitempty"`
}

// chatHistory is the encoded messages, and what encoding the next message depends on.
type chatHistory struct {
	basis
	elements
	ids      idTable
	last     workers.Role // of the last message
	reasoned bool         // a reply has had reasoning_content
	// tail is the last message that can take a breakpoint, and previousTail what that was before the last reply.
	tail, previousTail *chatSpan
	// unanswered counts the last reply's calls that have no result yet, and waiting has the files of the others.
	unanswered int
	waiting    []workers.Media
}

func newChatHistory(b basis) *chatHistory { return &chatHistory{basis: b, ids: b.chatIDs()} }

func (e *endpoint) chatIDs() idTable {
	return idTable{exact: e.Quirks.CallIDLength, longest: maxChatID}
}

func (h *chatHistory) add(m workers.Message) {
	if m.Role == workers.RoleAssistant {
		h.previousTail = h.tail
		h.unanswered = len(m.Calls)
		if hasText(m.Text) || len(m.Calls) > 0 { // servers refuse an empty turn
			h.last = m.Role
			h.put(h.reply(m))
		}
		return
	}
	if h.Quirks.ReplyAfterTool && m.Role == workers.RoleUser && (h.last == workers.RoleTool || h.last == workers.RoleUser) {
		h.put(h.reply(workers.Message{Text: "Noted."}))
	}
	h.last = m.Role
	text := textOrStandIn(m.Text)
	wire := chatMessage{Role: m.Role, Content: text}
	if m.Role == workers.RoleTool {
		wire.CallID = h.ids.wire(m.CallID, false)
	}
	switch {
	case m.Role == workers.RoleUser && len(m.Media) > 0:
		h.putMedia(text, m.Media)
	case h.Quirks.Cache == configs.CacheBreakpoints:
		h.putParts(wire, text)
	default:
		h.put(wire)
	}
	if m.Role == workers.RoleTool {
		h.forwardMedia(m)
	}
}

// reply converts an assistant message that has text or calls.
func (h *chatHistory) reply(m workers.Message) chatMessage {
	kept := h.recall(m.Opaque)
	wire := chatMessage{
		Role:     workers.RoleAssistant,
		Calls:    h.calls(m.Calls, kept),
		thoughts: kept.forQuirk(h.Quirks.Reasoning),
	}
	if hasText(m.Text) {
		wire.Content = m.Text
	}
	// Servers that use this field demand it back even from turns without any.
	if h.reasoned && wire.ReasoningContent == nil {
		wire.ReasoningContent = new("")
	}
	h.reasoned = wire.ReasoningContent != nil
	return wire
}

func (h *chatHistory) calls(calls []workers.Call, kept memory) []chatCall {
	out := make([]chatCall, len(calls))
	for i, call := range calls {
		out[i].ToolCall = sdk.ToolCall{
			ID:       h.ids.wire(call.ID, kept.NativeIDs),
			Type:     sdk.ToolTypeFunction,
			Function: sdk.FunctionCall{Name: call.Name, Arguments: cmp.Or(string(call.Args), "{}")},
		}
		if i < len(kept.CallExtras) {
			out[i].Extra = kept.CallExtras[i]
		}
	}
	if standIn := h.Quirks.ForeignSignature; standIn != "" && len(out) > 0 {
		out[0].ensureSignature(standIn) // only the first of a reply's calls is signed
	}
	return out
}

// ensureSignature gives the call standIn as its Gemini signature, unless it has one.
func (c *chatCall) ensureSignature(standIn string) {
	const field = "thought_signature"
	if c.Extra != nil && bytes.Contains(*c.Extra, []byte(field)) {
		return
	}
	extra, _ := json.Marshal(map[string]any{"google": map[string]string{field: standIn}}) // strings always marshal
	c.Extra = new(json.RawMessage(extra))
}
