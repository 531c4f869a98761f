package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
)

// chat is the chat-completions protocol.
type chat struct {
	fields   []string
	messages memo[Message]
	tools    memo[[]string]
}

func (c *chat) decode(r *Request) error {
	parts, err := split(r.Body, "{}")
	if err != nil {
		return err
	}
	var seen []string
	for pair := range slices.Chunk(parts, 2) {
		var name string
		if json.Unmarshal(pair[0], &name) != nil {
			return errSyntax
		}
		if slices.Contains(seen, name) {
			return fmt.Errorf("%s: duplicate field", name)
		}
		seen = append(seen, name)
		if err := c.decodeField(r, name, pair[1]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if !slices.Contains(seen, "stream") {
		return errors.New("stream is missing")
	}
	return nil
}

func (c *chat) decodeField(r *Request, name string, value []byte) (err error) {
	switch name {
	case "model":
		return json.Unmarshal(value, &r.Model)
	case "messages":
		return c.decodeMessages(r, value)
	case "tools":
		r.rawTools = value
		r.Tools, err = c.tools.get(value, decodeChatTools)
		return err
	case "tool_choice":
		if json.Unmarshal(value, &r.ToolChoice) != nil || !slices.Contains([]string{"auto", "none", "required"}, r.ToolChoice) {
			return errors.New("must be auto, none or required")
		}
		return nil
	case "stream":
		if string(value) != "true" {
			return errors.New("must be true")
		}
		return nil
	case "stream_options", "temperature", "top_p", "max_tokens", "max_completion_tokens",
		"reasoning_effort", "parallel_tool_calls", "prompt_cache_key", "seed", "stop":
	default:
		if !slices.Contains(c.fields, name) {
			return errors.New("unknown field")
		}
	}
	if !json.Valid(value) {
		return errSyntax
	}
	return nil
}

func (c *chat) decodeMessages(r *Request, value []byte) (err error) {
	if r.rawMessages, err = split(value, "[]"); err != nil {
		return errors.New("must be an array")
	}
	r.Messages = make([]Message, len(r.rawMessages))
	for i, raw := range r.rawMessages {
		if r.Messages[i], err = c.messages.get(raw, decodeChatMessage); err != nil {
			return fmt.Errorf("entry %d: %w", i, err)
		}
	}
	return nil
}

func decodeChatMessage(raw []byte) (Message, error) {
	if !utf8.Valid(raw) {
		return Message{}, errors.New("invalid UTF-8")
	}
	var wire struct {
		Role, Content string
		CallID        string `json:"tool_call_id"`
		Calls         []struct {
			ID, Type string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	if err := json.Unmarshal(raw, &wire); err != nil {
		return Message{}, err
	}
	if wire.Calls != nil && len(wire.Calls) == 0 {
		return Message{}, errors.New("tool_calls is empty")
	}
	m := Message{Role: wire.Role, Text: wire.Content, CallID: wire.CallID}
	for _, c := range wire.Calls {
		if c.Type != "function" {
			return Message{}, fmt.Errorf("call %q has the type %q, not function", c.ID, c.Type)
		}
		m.Calls = append(m.Calls, Call{ID: c.ID, Name: c.Function.Name, Args: c.Function.Arguments})
	}
	return m, nil
}

func decodeChatTools(raw []byte) ([]string, error) {
	var wire []struct {
		Type     string
		Function struct {
			Name       string
			Parameters json.RawMessage
		}
	}
	if err := json.Unmarshal(raw, &wire); err != nil {
		return nil, err
	}
	if len(wire) == 0 {
		return nil, errors.New("must not be empty")
	}
	names := make([]string, len(wire))
	for i, t := range wire {
		if t.Type != "function" || !isObject(t.Function.Parameters) {
			return nil, fmt.Errorf("%q must be a function whose parameters are an object", t.Function.Name)
		}
		names[i] = t.Function.Name
	}
	return names, nil
}

func (*chat) errorBody(message string) string {
	return fmt.Sprintf(`{"error":{"message":%s,"type":"invalid_request_error"}}`, quote(message))
}

func (*chat) stream(w io.Writer, r *Request, reply Reply) {
	head := fmt.Sprintf(`data: {"id":"scripted","object":"chat.completion.chunk","model":%s,"choices":`, quote(r.Model))
	delta := func(format string, args ...any) {
		fmt.Fprintf(w, `%s[{"index":0,"delta":{%s},"finish_reason":null}]}`+"\n\n", head, fmt.Sprintf(format, args...))
	}
	delta(`"role":"assistant","content":""`)
	if reply.Stall {
		return
	}
	for _, s := range fragments(reply.Reasoning) {
		delta(`"reasoning_content":%s`, quote(s))
	}
	for _, s := range fragments(reply.Text) {
		delta(`"content":%s`, quote(s))
	}
	finish := "stop"
	for i, c := range reply.Calls {
		finish = "tool_calls"
		delta(`"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]`, i, quote(c.ID), quote(c.Name))
		for _, s := range fragments(c.Args) {
			delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, quote(s))
		}
	}
	if reply.Cut {
		return
	}
	u := reply.Usage
	fmt.Fprintf(w, `%s[{"index":0,"delta":{},"finish_reason":%s}]}`+"\n\n", head, quote(cmp.Or(reply.Finish, finish)))
	if !reply.NoUsage {
		fmt.Fprintf(w, `%s[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`+"\n\n",
			head, u.Input, u.Output, u.Cached)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// fragments cuts s between characters into about three pieces: enough to need joining, and cheap.
func fragments(s string) []string {
	var pieces []string
	for size := len(s)/3 + 1; s != ""; {
		n := min(size, len(s))
		for n < len(s) && !utf8.RuneStart(s[n]) {
			n++
		}
		pieces, s = append(pieces, s[:n]), s[n:]
	}
	return pieces
}

func quote(s string) []byte {
	data, _ := json.Marshal(s) // a string always marshals
	return data
}
