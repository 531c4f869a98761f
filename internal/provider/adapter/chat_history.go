package adapter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/muster/muster/workers"
)

type chatMessage struct {
	Role workers.Role `json:"role"`
	// Content is null only beside calls.
	Content *string    `json:"content"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
	thoughts
}

type chatCall struct {
	sdk.ToolCall
	Extra *json.RawMessage `json:"extra_content,omitempty"`
}

// chatHistory is a conversation as far as it has been encoded.
type chatHistory struct {
	chat     *Chat
	source   []workers.Message
	encoded  bytes.Buffer // the messages, with commas between; only ever appended to
	reasoned bool
}

// encodeHistory returns req's messages as the inside of a JSON array, encoding only
// those that the conversation's last request did not have.
func (c *Chat) encodeHistory(req workers.Request) ([]byte, error) {
	memo := cmp.Or(req.Memo, new(any))
	h, ok := (*memo).(*chatHistory)
	if !ok || h.chat != c || len(h.source) > len(req.Messages) || !slices.EqualFunc(h.source, req.Messages[:len(h.source)], sameMessage) {
		h = &chatHistory{chat: c}
	}
	*memo = nil
	encoder := json.NewEncoder(&h.encoded)
	encoder.SetEscapeHTML(false)
	for _, m := range req.Messages[len(h.source):] {
		wire, ok := h.convert(m)
		if !ok {
			continue
		}
		if h.encoded.Len() > 0 {
			h.encoded.WriteByte(',')
		}
		if err := encoder.Encode(wire); err != nil {
			return nil, err
		}
		h.encoded.Truncate(h.encoded.Len() - len("\n"))
	}
	h.source, *memo = req.Messages, h
	return h.encoded.Bytes(), nil
}

// sameMessage is quick for a message and itself: strings that share their bytes compare at once.
func sameMessage(a, b workers.Message) bool {
	return a.Role == b.Role && a.Text == b.Text && a.CallID == b.CallID && a.Opaque == b.Opaque &&
		len(a.Calls) == len(b.Calls) && (len(a.Calls) == 0 || &a.Calls[0] == &b.Calls[0])
}

// convert returns the conversation's next message as servers want it, if they want it at all.
func (h *chatHistory) convert(m workers.Message) (chatMessage, bool) {
	wire := chatMessage{Role: m.Role, Content: &m.Text, CallID: m.CallID}
	switch {
	case strings.TrimSpace(m.Text) != "":
	case len(m.Calls) > 0:
		wire.Content = nil
	case m.Role == workers.RoleAssistant:
		return wire, false // servers refuse an empty turn
	default:
		wire.Content = new("(empty)") // and a result without content
	}
	if m.Role == workers.RoleAssistant {
		kept := recall(m.Opaque, h.chat.endpoint.Name)
		wire.thoughts, wire.Calls = kept.thoughts, chatCalls(m.Calls, kept.CallExtras)
		// Servers that use this field demand it back even from turns without any.
		if h.reasoned && wire.ReasoningContent == nil {
			wire.ReasoningContent = new("")
		}
		h.reasoned = wire.ReasoningContent != nil
	}
	return wire, true
}

func chatCalls(calls []workers.Call, extras []*json.RawMessage) []chatCall {
	out := make([]chatCall, len(calls))
	for i, call := range calls {
		out[i].ToolCall = sdk.ToolCall{
			ID:       call.ID,
			Type:     sdk.ToolTypeFunction,
			Function: sdk.FunctionCall{Name: call.Name, Arguments: cmp.Or(string(call.Args), "{}")},
		}
		if i < len(extras) {
			out[i].Extra = extras[i]
		}
	}
	return out
}
