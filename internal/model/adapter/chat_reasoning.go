package adapter

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// thoughts are the fields in which servers send reasoning, and want it back.
type thoughts struct {
	ReasoningContent *string          `json:"reasoning_content,omitempty"`
	Reasoning        string           `json:"reasoning,omitempty"`
	Details          []detail         `json:"reasoning_details,omitempty"`
	Extra            *json.RawMessage `json:"extra_content,omitempty"`
}

// forQuirk returns t as a server with this [configs.Quirks.Reasoning] takes it.
func (t thoughts) forQuirk(quirk string) thoughts {
	switch quirk {
	case configs.ReasoningNever:
		return thoughts{Extra: t.Extra}
	case configs.ReasoningAlways:
		t.ReasoningContent = cmp.Or(t.ReasoningContent, new(t.Reasoning))
		t.Reasoning = ""
	}
	return t
}

// detail is one entry of reasoning_details, with every field that it came with.
type detail map[string]json.RawMessage

// bound reports whether d is Claude's thinking, whose signature covers the conversation before it.
// Gemini's signatures do not, and it refuses a call without one.
func (d detail) bound() bool {
	format := string(d["format"])
	if strings.HasPrefix(format, `"anthropic`) {
		return true
	}
	return d.has("signature") && !strings.HasPrefix(format, `"google`)
}

// has reports whether the named field is there, and neither null nor empty.
func (d detail) has(name string) bool {
	value := string(d[name])
	return value != "" && value != "null" && value != `""`
}

// memory is the data of a [workers.Opaque]. Journals hold it, so it may only gain fields.
type memory struct {
	thoughts
	// CallExtras goes by position, because repair may replace a call's ID.
	CallExtras []*json.RawMessage `json:"call_extras,omitempty"`
	// NativeIDs says that the server made call IDs that others would refuse. It may read meaning into them.
	NativeIDs bool `json:"native_ids,omitempty"`
	// Prefix is the fingerprint of the system message and tools that the bound details belong to.
	Prefix string `json:"prefix,omitempty"`
}

func (m memory) opaque(model string) *workers.Opaque {
	data, err := json.Marshal(m)
	if err != nil || string(data) == "{}" {
		return nil
	}
	return &workers.Opaque{Model: model, Data: data}
}

// recall returns what the model left in o. Bound thoughts are left out once anything before them has changed.
func (h *chatHistory) recall(o *workers.Opaque) memory {
	m := recall[memory](o, h.Name)
	contextChanged := (o != nil && o.Stale) || (m.Prefix != "" && m.Prefix != h.prefix)
	if contextChanged && slices.ContainsFunc(m.Details, detail.bound) {
		m.thoughts = thoughts{}
	}
	return m
}

// thinking gathers the fragments of a reply's thoughts.
type thinking struct {
	content, plain strings.Builder
	hasContent     bool // reasoning_content was sent, if only empty
	details        []*partialDetail
	extra          *json.RawMessage
	size           int
}

type partialDetail struct {
	fields detail
	// prose names the field that arrives in fragments, or is "" for an entry that comes whole.
	prose string
	text  strings.Builder
}

func (t *thinking) add(d thoughts) {
	if d.ReasoningContent != nil {
		t.hasContent = true
		t.content.WriteString(*d.ReasoningContent)
		t.size += len(*d.ReasoningContent)
	}
	t.plain.WriteString(d.Reasoning)
	t.size += len(d.Reasoning)
	if d.Extra != nil {
		t.extra = d.Extra
	}
	for _, fragment := range d.Details {
		t.addDetail(fragment)
	}
}

// addDetail joins neighbouring fragments of one text or summary, and keeps other entries intact.
func (t *thinking) addDetail(d detail) {
	var prose string
	switch string(d["type"]) {
	case `"reasoning.text"`:
		prose = "text"
	case `"reasoning.summary"`:
		prose = "summary"
	}
	if !t.continuesLast(d, prose) {
		t.details = append(t.details, &partialDetail{fields: detail{}, prose: prose})
		t.size += entryCost
	}
	last := t.details[len(t.details)-1]
	for name, value := range d {
		var text string
		switch {
		case name == prose && json.Unmarshal(value, &text) == nil:
			last.text.WriteString(text)
			t.size += len(text)
		case !last.fields.has(name): // a signature comes with the last fragment
			last.fields[name] = value
			t.size += len(name) + len(value)
		}
	}
}

// continuesLast reports whether d, whose text is in the field prose, is a further fragment of the last entry.
func (t *thinking) continuesLast(d detail, prose string) bool {
	if len(t.details) == 0 || prose == "" {
		return false
	}
	last := t.details[len(t.details)-1]
	return last.prose == prose && string(last.fields["index"]) == string(d["index"])
}

func (t *thinking) result() thoughts {
	all := thoughts{Extra: t.extra}
	// Some servers fill both fields with the same text.
	if t.content.Len() == 0 {
		all.Reasoning = t.plain.String()
	}
	if t.hasContent && all.Reasoning == "" {
		all.ReasoningContent = new(t.content.String())
	}
	for _, d := range t.details {
		if d.prose != "" {
			d.fields[d.prose], _ = json.Marshal(d.text.String()) // a string always marshals
		}
		all.Details = append(all.Details, d.fields)
	}
	return all
}
