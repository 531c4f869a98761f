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

// recallResponses returns what model left in o: nothing, if another model or protocol made it.
// Stale data is good, because this protocol does not bind reasoning to the history before it.
func recallResponses(o *workers.Opaque, model string) responsesMemory {
	var m responsesMemory
	if o == nil || o.Model != model || json.Unmarshal(o.Data, &m) != nil {
		return responsesMemory{}
	}
	return m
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
	Output    string       `json:"output,omitempty"`
}

type responsesHistory struct {
	transcript
	shared int
	ids    idTable
}

// encodeHistory returns req's messages as the inside of a JSON array of items,
// encoding only those that the conversation's last request did not have.
func (r *Responses) encodeHistory(req workers.Request) ([]byte, error) {
	memo := cmp.Or(req.Memo, new(any))
	h, ok := (*memo).(*responsesHistory)
	if !ok || h.shared != req.Shared || !h.leadsTo(r.endpoint, req.Messages) {
		ids := idTable{exact: r.endpoint.Quirks.CallIDLength, longest: maxResponsesID}
		h = &responsesHistory{shared: req.Shared, ids: ids}
		h.owner = r.endpoint
	}
	*memo = nil // an error leaves h half updated
	for _, m := range req.Messages[len(h.source):] {
		for _, item := range h.items(m) {
			if _, err := h.put(item); err != nil {
				return nil, err
			}
		}
	}
	h.source = req.Messages
	*memo = h
	return h.encoded.Bytes(), nil
}

func (h *responsesHistory) items(m workers.Message) []any {
	switch {
	case m.Role == workers.RoleSystem && h.encoded.Len() == 0 && hasText(m.Text) && h.owner.TakesPromptBreakpoint():
		return []any{responsesInput{Type: itemMessage, Role: m.Role, Content: markShared(m.Text, h.shared)}}
	case m.Role == workers.RoleAssistant:
		return h.reply(m)
	case m.Role == workers.RoleTool:
		return []any{responsesInput{Type: itemResult, CallID: h.ids.wire(m.CallID, false), Output: textOrStandIn(m.Text)}}
	default:
		return []any{responsesInput{Type: itemMessage, Role: m.Role, Content: textOrStandIn(m.Text)}}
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

// reply fills the outline of an assistant message. The server refuses encrypted reasoning without
// the item that followed it, and an item's ID without the reasoning before it, so they go or stay together.
func (h *responsesHistory) reply(m workers.Message) []any {
	var items []any
	kept := recallResponses(m.Opaque, h.owner.Name)
	calls := m.Calls
	texts, placed := kept.texts(m.Text)
	if !placed && hasText(m.Text) {
		items = append(items, assistantItem(responsesSlot{}, m.Text))
	}
	var waiting []responsesSlot // reasoning that nothing has followed yet
	paired := false             // the reasoning before the next item is being sent, so the item keeps its ID
	emit := func(item responsesInput) {
		for _, s := range waiting {
			items = append(items, s.Item)
		}
		items = append(items, item)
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
		case slot.Type == itemReasoning && slot.Item != nil && h.owner.Quirks.Reasoning != configs.ReasoningNever:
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
	return items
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
