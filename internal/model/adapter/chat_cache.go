package adapter

import (
	"encoding/json"
	"slices"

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
	marked     []byte
}

// putParts adds a message with its text as parts, so that a breakpoint coming
// or going changes nothing else. The system message's breakpoint stays.
func (h *chatHistory) putParts(wire chatMessage, text string) {
	if wire.Role == workers.RoleSystem {
		wire.Content = []chatPart{markedPart(text)}
		shared, own := cutShared(text, h.shared)
		if hasText(shared) && hasText(own) { // a blank part is refused
			wire.Content = []chatPart{markedPart(shared), {Type: "text", Text: own}}
		}
		h.put(wire)
		return
	}
	wire.Content = []chatPart{{Type: "text", Text: text}}
	start := h.put(wire)
	wire.Content = []chatPart{markedPart(text)}
	h.tail = &chatSpan{start: start, end: h.Len(), marked: encode(wire)}
}

// withBreakpoints returns the transcript with a breakpoint at its tail, and one where the last request
// had its own: a breakpoint looks back only 20 blocks, which one turn of parallel calls can exceed.
func (h *chatHistory) withBreakpoints() []byte {
	out := h.Bytes()
	// The later one goes first, so that the other stays where it is.
	for _, span := range slices.Compact([]*chatSpan{h.tail, h.previousTail}) {
		if span != nil {
			out = slices.Concat(out[:span.start], span.marked, out[span.end:])
		}
	}
	return out
}
