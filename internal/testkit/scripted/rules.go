package scripted

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// validate checks r against the rules that providers share, whatever their protocol.
func (r *Request) validate() error {
	switch {
	case r.Model == "":
		return errors.New("model is missing")
	case r.Task() == "":
		return errors.New("there is no user message with content")
	case r.Last().Role == "assistant":
		return errors.New("the last message is the assistant's")
	case r.ToolChoice != "" && len(r.Tools) == 0:
		return errors.New("tool_choice is set without tools")
	}
	for i, name := range r.Tools {
		if !validName(name) {
			return fmt.Errorf("tools[%d]: invalid name %q", i, name)
		}
		if slices.Contains(r.Tools[:i], name) {
			return fmt.Errorf("tools[%d]: duplicate name %q", i, name)
		}
	}
	h := history{ids: map[string]bool{}, emptyResults: r.Protocol != Chat}
	for i, m := range r.Messages {
		if err := h.add(m, i == 0); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	return h.checkAllAnswered()
}

// history follows which calls were made and which still need a result.
type history struct {
	ids     map[string]bool
	waiting []Call
	// emptyResults allows a tool result with no text.
	emptyResults bool
}

func (h *history) add(m Message, first bool) error {
	mayBeEmpty := m.Role == "tool" && h.emptyResults
	if m.Text == "" && len(m.Calls) == 0 && !mayBeEmpty {
		return fmt.Errorf("%s message has no content", m.Role)
	}
	if len(m.Calls) > 0 && m.Role != "assistant" {
		return fmt.Errorf("%s message has tool calls", m.Role)
	}
	switch m.Role {
	case "tool":
		return h.answer(m.CallID)
	case "system":
		if !first {
			return errors.New("system message is not first")
		}
	case "user", "assistant":
	default:
		return fmt.Errorf("unknown role %q", m.Role)
	}
	if err := h.checkAllAnswered(); err != nil {
		return err
	}
	for _, c := range m.Calls {
		switch {
		case c.ID == "":
			return errors.New("call has no id")
		case h.ids[c.ID]:
			return fmt.Errorf("duplicate call id %q", c.ID)
		case !validName(c.Name):
			return fmt.Errorf("call %q has the invalid name %q", c.ID, c.Name)
		case !isObject([]byte(c.Args)):
			return fmt.Errorf("arguments of call %q are not a JSON object: %.80q", c.ID, c.Args)
		}
		h.ids[c.ID] = true
	}
	h.waiting = m.Calls
	return nil
}

func (h *history) answer(id string) error {
	switch {
	case len(h.waiting) == 0:
		return fmt.Errorf("result for %q answers no open call", id)
	case h.waiting[0].ID != id:
		return fmt.Errorf("result for %q comes where that for %q is due", id, h.waiting[0].ID)
	}
	h.waiting = h.waiting[1:]
	return nil
}

func (h *history) checkAllAnswered() error {
	if len(h.waiting) > 0 {
		return fmt.Errorf("call %q has no result", h.waiting[0].ID)
	}
	return nil
}

func validName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= 64 && strings.Trim(name, allowed) == ""
}

func isObject(data []byte) bool {
	return json.Valid(data) && bytes.TrimSpace(data)[0] == '{'
}

// CheckPrefixes reports the first request that a prompt cache would miss: one whose tools
// and messages do not repeat those of its conversation's previous request byte for byte,
// apart from cache_control markers and whether content is a string or parts.
// Requests with the same system and first user message are one conversation.
func CheckPrefixes(reqs []*Request) error {
	type conversation struct{ system, task string }
	latest := map[conversation]*Request{}
	for i, r := range reqs {
		key := conversation{system: r.System(), task: r.Task()}
		if prev := latest[key]; prev != nil {
			if err := r.extends(prev); err != nil {
				return fmt.Errorf("request %d, of the task %.60q: %w", i, r.Task(), err)
			}
		}
		latest[key] = r
	}
	return nil
}

func (r *Request) extends(prev *Request) error {
	if !sameButForMarkers(prev.rawTools, r.rawTools) {
		return fmt.Errorf("the tools changed %s", difference(prev.rawTools, r.rawTools))
	}
	if len(r.rawMessages) < len(prev.rawMessages) {
		return fmt.Errorf("the history shrank from %d messages to %d", len(prev.rawMessages), len(r.rawMessages))
	}
	for i, was := range prev.rawMessages {
		if !sameButForMarkers(was, r.rawMessages[i]) {
			return fmt.Errorf("message %d changed %s", i, difference(was, r.rawMessages[i]))
		}
	}
	return nil
}

func difference(was, is []byte) string {
	at := 0
	for at < min(len(was), len(is)) && was[at] == is[at] {
		at++
	}
	from := max(0, at-20)
	return fmt.Sprintf("at byte %d, from %.80q to %.80q", at, was[from:], is[from:])
}

// sameButForMarkers reports whether two messages, or two lists of tools, make the same prompt.
func sameButForMarkers(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	plainA, changedA := unmarked(a)
	plainB, changedB := unmarked(b)
	return (changedA || changedB) && bytes.Equal(plainA, plainB)
}

// unmarked drops cache_control and turns parts into a string, and reports whether there were any.
func unmarked(raw []byte) (plain []byte, changed bool) {
	entries := as[[]object](raw)
	if entry := as[object](raw); entry != nil {
		entries = []object{entry}
	}
	for _, entry := range entries {
		changed = changed || entry.has("cache_control") || entry.list("content") != nil
		entry["content"] = quote(string(as[content](entry["content"])))
		plain = append(plain, entry.without("cache_control")...)
	}
	return plain, changed
}
