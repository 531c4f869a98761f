package adapter

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/muster/muster/workers"
)

// messageGap separates the messages of one reply in its text.
const messageGap = "\n\n"

// responsesResult is the response object that ends a stream.
type responsesResult struct {
	Status     sdk.ResponseStatus
	Error      loose
	Incomplete sdk.ResponseIncompleteDetails `json:"incomplete_details"`
	Output     []responsesItem
	Usage      sdk.ResponseUsage
	Tier       loose `json:"service_tier"`
}

// responsesItem is an item of a reply.
type responsesItem struct {
	Type, ID, Status, Phase, Name string
	CallID                        loose `json:"call_id"`
	Arguments                     loose
	Content                       []struct{ Type, Text, Refusal string }
	Encrypted                     string `json:"encrypted_content"`

	raw   json.RawMessage
	index int
}

func (i *responsesItem) UnmarshalJSON(data []byte) error {
	type fields responsesItem
	i.raw = slices.Clone(data)
	err := json.Unmarshal(data, (*fields)(i))
	if i.Type != "" && !slices.Contains([]string{itemMessage, itemReasoning, itemCall}, i.Type) {
		return nil // the item of a server's own tool may have any shape
	}
	return err
}

func (i *responsesItem) text() string {
	var b strings.Builder
	for _, part := range i.Content {
		if i.Type == itemReasoning || part.Type != "reasoning_text" {
			b.WriteString(part.Text + part.Refusal)
		}
	}
	return b.String()
}

func (r *responsesReply) response() (workers.Response, error) {
	stop, err := r.stop()
	if err != nil {
		return workers.Response{}, err
	}
	items := r.items()
	m := r.message(items)
	if slices.ContainsFunc(items, func(i responsesItem) bool { return i.Status == string(sdk.ResponseStatusIncomplete) }) {
		stop = workers.StopLength
	}
	if len(r.opened) > len(m.Calls) {
		if stop != workers.StopLength {
			return workers.Response{}, failure(workers.KindUnavailable, "%s ended its reply in the middle of a call", r.base)
		}
		m.Calls = append(m.Calls, r.opened[len(m.Calls):]...) // so that the model is told which was cut
	}
	for _, item := range items {
		for _, part := range item.Content {
			if part.Refusal != "" && len(m.Calls) == 0 {
				return workers.Response{}, r.declined(part.Refusal)
			}
		}
	}
	if r.shown.Len() == 0 {
		r.show(m.Text)
	}
	u := r.result.Usage
	details := cmp.Or(u.InputTokensDetails, &sdk.ResponseInputTokensDetails{})
	usage := promptUsage(u.InputTokens, details.CachedTokens, details.CacheWriteTokens, u.OutputTokens)
	return workers.Response{Message: m, Stop: stop, Usage: usage, Surcharge: r.surcharge(string(r.result.Tier))}, nil
}

func (r *responsesReply) stop() (workers.Stop, error) {
	result := r.result
	reason := result.Incomplete.Reason
	hitLimit := slices.Contains([]string{"max_output_tokens", "max_tokens", "max_messages", ""}, reason)
	switch {
	case result.Error != "":
		return "", r.classify(http.StatusOK, nil, []byte(result.Error))
	case result.Status == sdk.ResponseStatusCompleted:
		// Some local servers call a reply complete when the cap cut it.
		if r.limit > 0 && result.Usage.OutputTokens == r.limit {
			return workers.StopLength, nil
		}
		return workers.StopEnd, nil
	case reason == "content_filter":
		return "", r.filtered()
	case result.Status == sdk.ResponseStatusIncomplete && hitLimit:
		return workers.StopLength, nil
	default:
		return "", r.brokeOff(cmp.Or(reason, string(result.Status)))
	}
}

// items returns the reply's items in order. Those that were streamed are
// the ones to replay; the final list serves for any that were not.
func (r *responsesReply) items() []responsesItem {
	items := r.result.Output
	if len(r.done) >= len(items) {
		slices.SortStableFunc(r.done, func(a, b responsesItem) int { return cmp.Compare(a.index, b.index) })
		return r.done
	}
	streamed := map[string]responsesItem{}
	for _, item := range r.done {
		streamed[item.ID] = item
	}
	for i, item := range items {
		if whole, ok := streamed[item.ID]; ok && item.ID != "" {
			items[i] = whole
		}
	}
	return items
}

func (r *responsesReply) message(items []responsesItem) workers.Message {
	m := workers.Message{Role: workers.RoleAssistant}
	var text strings.Builder
	var kept responsesMemory
	for _, item := range items {
		slot := responsesSlot{Type: item.Type, ID: item.ID}
		switch item.Type {
		case itemMessage:
			part := item.text()
			if text.Len() > 0 && part != "" {
				text.WriteString(messageGap)
			}
			slot.Phase = item.Phase
			slot.From = text.Len()
			text.WriteString(part)
			slot.To = text.Len()
		case itemCall:
			m.Calls = append(m.Calls, workers.Call{ID: string(item.CallID), Name: item.Name, Args: []byte(item.Arguments)})
		case itemReasoning:
			slot.ID = "" // the item holds it
			slot.Encrypted = item.Encrypted != ""
			// With neither form of content it only names something that the server did not store.
			if slot.Encrypted || item.text() != "" {
				slot.Item = item.raw
			}
		}
		kept.Slots = append(kept.Slots, slot)
	}
	kept.TextSum = crc32.ChecksumIEEE([]byte(text.String()))
	m.Text = cmp.Or(text.String(), r.shown.String())
	m.Opaque = kept.opaque(r.Name)
	return m
}
