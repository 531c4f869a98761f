package adapter

import (
	"bytes"
	"encoding/json"

	"github.com/muster/muster/workers"
)

const chatBreakpoint = `{"type":"ephemeral"}`

// chatPart is text in the only form that can carry a cache breakpoint.
type chatPart struct {
	Type  string          `json:"type"`
	Text  string          `json:"text"`
	Cache json.RawMessage `json:"cache_control,omitempty"`
}

func markedPart(text string) chatPart {
	return chatPart{Type: "text", Text: text, Cache: json.RawMessage(chatBreakpoint)}
}

// chatSpan is where a message lies in the transcript, and the same message with a breakpoint.
type chatSpan struct {
	start, end int
	marked     chatMessage
}

// putParts adds a message with its text as parts, so that a breakpoint coming
// or going changes nothing else. The system message's breakpoint stays.
func (h *chatHistory) putParts(wire chatMessage, text string) error {
	if wire.Role == workers.RoleSystem {
		wire.Content = []chatPart{markedPart(text)}
		shared, own := cutShared(text, h.shared)
		if hasText(shared) && hasText(own) { // a blank part is refused
			wire.Content = []chatPart{markedPart(shared), {Type: "text", Text: own}}
		}
		_, err := h.put(wire)
		return err
	}
	wire.Content = []chatPart{{Type: "text", Text: text}}
	start, err := h.put(wire)
	wire.Content = []chatPart{markedPart(text)}
	h.tail = &chatSpan{start: start, end: h.encoded.Len(), marked: wire}
	return err
}

// withBreakpoints returns the transcript with a breakpoint at its tail, and one where the last request
// had its own: a breakpoint looks back only 20 blocks, which one turn of parallel calls can exceed.
func (h *chatHistory) withBreakpoints() ([]byte, error) {
	plain := h.encoded.Bytes()
	if h.tail == nil {
		return plain, nil
	}
	var out bytes.Buffer
	out.Grow(len(plain) + bytes.MinRead) // room for the marks
	done := 0
	for _, span := range []*chatSpan{h.previousTail, h.tail} {
		if span == nil || span.start < done {
			continue
		}
		out.Write(plain[done:span.start])
		if err := writeUnescaped(&out, span.marked); err != nil {
			return nil, err
		}
		done = span.end
	}
	out.Write(plain[done:])
	return out.Bytes(), nil
}
