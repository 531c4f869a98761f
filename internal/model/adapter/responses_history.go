package adapter

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"slices"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// The types of item that a conversation is made of.
const (
	itemMessage   = "message"
	itemReasoning = "reasoning"
	itemCall      = "function_call"
	itemResult    = "function_call_output"
)

// responsesMemory is the data of a [workers.Opaque]: the outline of a reply, into which
// its message's Text and Calls are put back. Journals hold it, so it may only gain fields.
type responsesMemory struct {
	Slots []responsesSlot `json:"response_items"`
	// TextSum is the CRC-32 of the text as it came. A slot's range means nothing in any other.
	TextSum uint32 `json:"text_crc,omitempty"`
}

// responsesSlot is one item of a reply. Calls go by position, because repair may change all else.
type responsesSlot struct {
	Type  string `json:"type"`
	ID    string `json:"id,omitempty"`
	Phase string `json:"phase,omitempty"`
	// From and To bound a message's part of the text.
	From int `json:"from,omitempty"`
	To   int `json:"to,omitempty"`
	// Item is reasoning, whole. It is absent if the server kept the content to itself.
	Item json.RawMessage `json:"item,omitempty"`
	// Encrypted reasoning is refused without the item that followed it.
	Encrypted bool `json:"encrypted,omitempty"`
}

// opaque returns nil for a reply whose message says it all.
func (m responsesMemory) opaque(model string) *workers.Opaque {
	if !slices.ContainsFunc(m.Slots, func(s responsesSlot) bool { return s.Item != nil || s.Phase != "" }) {
		return nil
	}
	data, _ := json.Marshal(m) // each Item has been parsed
	return &workers.Opaque{Model: model, Data: data}
}

// texts returns each slot's part of text. The last message takes all of a text that
// has changed. placed is false if no slot is a message.
func (m responsesMemory) texts(text string) (parts []string, placed bool) {
	parts = make([]string, len(m.Slots))
	intact := m.TextSum == crc32.ChecksumIEEE([]byte(text))
	last := -1
	for i, s := range m.Slots {
		if s.Type != itemMessage {
			continue
		}
		last = i
		inRange := 0 <= s.From && s.From <= s.To && s.To <= len(text)
		intact = intact && inRange
		if intact {
			parts[i] = text[s.From:s.To]
		}
	}
	if !intact && last >= 0 {
		clear(parts)
		parts[last] = text
	}
	return parts, last >= 0
}

// responsesInput is an item of a request, other than reasoning.
type responsesInput struct {
	Type      string       `json:"type"`
	ID        string       `json:"id,omitempty"`
	Role      workers.Role `json:"role,omitempty"`
	Status    string       `json:"status,omitempty"`
	Phase     string       `json:"phase,omitempty"`
	Content   any          `json:"content,omitempty"`
	CallID    string       `json:"call_id,omitempty"`
	Name      string       `json:"name,omitempty"`
	Arguments string       `json:"arguments,omitempty"`
	Output    any          `json:"output,omitempty"`
}

type responsesHistory struct {
	basis
	elements
	ids idTable
}

func newResponsesHistory(b basis) *responsesHistory {
	return &responsesHistory{basis: b, ids: idTable{exact: b.Quirks.CallIDLength, longest: maxResponsesID}}
}

func (h *responsesHistory) add(m workers.Message) {
	switch {
	case m.Role == workers.RoleSystem && h.Len() == 0 && hasText(m.Text) && h.TakesPromptBreakpoint():
		h.put(responsesInput{Type: itemMessage, Role: m.Role, Content: markShared(m.Text, h.shared)})
	case m.Role == workers.RoleAssistant:
		h.addReply(m)
	case m.Role == workers.RoleTool:
		h.put(responsesInput{Type: itemResult, CallID: h.ids.wire(m.CallID, false), Output: responsesContent(m)})
	default:
		h.put(responsesInput{Type: itemMessage, Role: m.Role, Content: responsesContent(m)})
	}
}

// markShared splits a system message into parts, with a cache breakpoint after what siblings share. No part is blank.
func markShared(system string, n int) []map[string]any {
	shared, own := cutCacheable(system, n)
	parts := []map[string]any{{
		"type":                    "input_text",
		"text":                    shared,
		"prompt_cache_breakpoint": map[string]string{"mode": "explicit"},
	}}
	if hasText(own) {
		parts = append(parts, map[string]any{"type": "input_text", "text": own})
	}
	return parts
}

// addReply fills the outline of an assistant message. The server refuses encrypted reasoning without
// the item that followed it, and an item's ID without the reasoning before it, so they go or stay together.
func (h *responsesHistory) addReply(m workers.Message) {
	// Stale data is good, because this protocol does not bind reasoning to the history before it.
	kept := recall[responsesMemory](m.Opaque, h.Name)
	calls := m.Calls
	texts, placed := kept.texts(m.Text)
	if !placed && hasText(m.Text) {
		h.put(assistantItem(responsesSlot{}, m.Text))
	}
	var waiting []responsesSlot // reasoning that nothing has followed yet
	paired := false             // the reasoning before the next item is being sent, so the item keeps its ID
	emit := func(item responsesInput) {
		for _, s := range waiting {
			h.put(s.Item)
		}
		h.put(item)
		waiting = nil
	}
	dropEncrypted := func() {
		waiting = slices.DeleteFunc(waiting, func(s responsesSlot) bool { return s.Encrypted })
	}
	for i, slot := range kept.Slots {
		if !paired {
			slot.ID = ""
		}
		switch {
		case slot.Type == itemReasoning && slot.Item != nil && h.Quirks.Reasoning != configs.ReasoningNever:
			waiting = append(waiting, slot)
			paired = true
		case slot.Type == itemMessage && hasText(texts[i]):
			emit(assistantItem(slot, texts[i]))
		case slot.Type == itemCall && len(calls) > 0:
			emit(h.call(slot.ID, calls[0]))
			calls = calls[1:]
		case slot.Type == itemReasoning || len(waiting) > 0:
			dropEncrypted()
			paired = false
		}
	}
	dropEncrypted()
	for _, call := range calls {
		emit(h.call("", call))
	}
}

// assistantItem has the form of an output item if it has an ID, and otherwise the short form, which needs none.
func assistantItem(slot responsesSlot, text string) responsesInput {
	item := responsesInput{Type: itemMessage, ID: slot.ID, Role: workers.RoleAssistant, Phase: slot.Phase, Content: text}
	if slot.ID != "" {
		item.Status = string(sdk.ResponseStatusCompleted)
		item.Content = []map[string]any{{"type": "output_text", "text": text, "annotations": []any{}}}
	}
	return item
}

func (h *responsesHistory) call(itemID string, call workers.Call) responsesInput {
	return responsesInput{
		Type:      itemCall,
		ID:        itemID,
		CallID:    h.ids.wire(call.ID, false),
		Name:      call.Name,
		Arguments: cmp.Or(string(call.Args), "{}"),
	}
}
