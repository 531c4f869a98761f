package scripted

import (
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
	return json.Valid(data) && trim(data)[0] == '{'
}
