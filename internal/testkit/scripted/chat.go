package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// chat is the chat-completions protocol.
type chat struct {
	*dialect
	accepted string // the request fields
	messages memo[Message]
	tools    memo[[]string]
}

const chatFields = "model messages tools tool_choice stream stream_options temperature top_p stop response_format "

func (c *chat) decode(r *Request) error {
	body, err := decodeBody(r, c.accepted, c.unknown)
	if err != nil {
		return err
	}
	r.ToolChoice = body.text("tool_choice")
	if body["tool_choice"] != nil && !has("auto none required", r.ToolChoice) {
		return errors.New("tool_choice must be auto, none or required")
	}
	r.rawTools = body["tools"]
	if r.rawTools != nil {
		r.Tools, err = c.tools.get(r.rawTools, decodeChatTools)
		if err != nil {
			return fmt.Errorf("tools: %w", err)
		}
	}
	messages := gjson.ParseBytes(body["messages"])
	if !messages.IsArray() {
		return errors.New("messages must be an array")
	}
	for i, entry := range messages.ForEach {
		raw := body["messages"][entry.Index:][:len(entry.Raw)]
		m, err := c.messages.get(raw, decodeChatMessage)
		if err != nil {
			return fmt.Errorf("messages[%d]: %w", i.Int(), err)
		}
		r.rawMessages = append(r.rawMessages, raw)
		r.Messages = append(r.Messages, m)
	}
	if c.name == "" { // no provider in particular, so no provider's rules
		return nil
	}
	return c.enforce(r, body)
}

func decodeChatMessage(raw []byte) (Message, error) {
	var wire struct {
		Role, Reasoning  string
		Content          content
		ReasoningContent string                  `json:"reasoning_content"`
		Details          []struct{ Text string } `json:"reasoning_details"`
		CallID           string                  `json:"tool_call_id"`
		Calls            []struct {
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
	m := Message{Role: wire.Role, Text: string(wire.Content), CallID: wire.CallID}
	for _, detail := range wire.Details {
		m.Reasoning += detail.Text
	}
	m.Reasoning = cmp.Or(m.Reasoning, wire.ReasoningContent, wire.Reasoning)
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

// content is a message's text, sent as a string or as parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text content }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*c += part.Text
	}
	return err
}

// deltaFunc sends one chunk, given the fields of its delta.
type deltaFunc func(format string, args ...any)

func (c *chat) stream(w io.Writer, r *Request, reply Reply) {
	head := fmt.Sprintf(`data: {"id":"scripted","object":"chat.completion.chunk","model":%s,%s"choices":`, quote(r.Model), reply.tierField())
	delta := func(format string, args ...any) {
		fmt.Fprintf(w, `%s[{"index":0,"delta":{%s},"finish_reason":null}]}`+"\n\n", head, fmt.Sprintf(format, args...))
	}
	fmt.Fprint(w, c.preamble)
	delta(`"role":"assistant","content":""`)
	if reply.Stall {
		return
	}
	c.streamReasoning(delta, r, reply)
	for _, s := range fragments(reply.Text) {
		delta(`"content":%s`, quote(s))
	}
	c.streamCalls(delta, r, reply)
	if reply.Fail != "" {
		fmt.Fprint(w, strings.ReplaceAll(c.failure, "$MESSAGE", string(quote(reply.Fail))), "\n\n")
	}
	if reply.unfinished() {
		return
	}
	if c.wholeCalls && reply.Finish == "tool_calls" {
		reply.Finish = "stop"
	}
	last := fmt.Sprintf(`%s[{"index":0,"delta":{},"finish_reason":%s`, head, quote(reply.Finish))
	switch {
	case reply.NoUsage || r.noUsage:
		fmt.Fprint(w, last, "}]}\n\n")
	case c.usageInChoice:
		fmt.Fprint(w, last, ",", c.usage(reply.Usage), "}]}\n\n")
	default:
		fmt.Fprint(w, last, "}]}\n\n", head, "[],", c.usage(reply.Usage), "}\n\n")
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (c *chat) usage(u *Usage) string {
	cached := strings.Replace(c.cached, "$READ", strconv.Itoa(u.Cached), 1)
	cached = strings.Replace(cached, "$WRITTEN", strconv.Itoa(u.Written), 1)
	return fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,%s}`, u.Input, u.Output, cached)
}

func (c *chat) streamReasoning(delta deltaFunc, r *Request, reply Reply) {
	switch c.reasoning {
	case "none":
	case "content":
		for _, s := range fragments(reply.Reasoning) {
			delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":%s}]}]`, quote(s))
		}
	case "reasoning_details":
		const detail = `"reasoning_details":[{"type":"reasoning.%s",%q:%s,"format":"anthropic-claude-v1","index":%d}]`
		for i, t := range thoughts(r, reply) {
			if t.redacted {
				delta(detail, "encrypted", "data", quote(t.signature), i)
				continue
			}
			for _, s := range fragments(t.text) {
				delta(`"content":"","reasoning":%s,`+detail, quote(s), "text", "text", quote(s), i)
			}
			delta(detail, "text", "signature", quote(t.signature), i)
		}
	default:
		for _, s := range fragments(reply.Reasoning) {
			delta(`%q:%s`, c.reasoning, quote(s))
		}
	}
}

func (c *chat) streamCalls(delta deltaFunc, r *Request, reply Reply) {
	for i, call := range reply.Calls {
		if c.wholeCalls {
			delta(`"tool_calls":[{"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}]`, quote(call.ID), quote(call.Name), quote(call.Args))
		} else {
			delta(`"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]`, i, quote(call.ID), quote(call.Name))
			for n, s := range fragments(call.Args) {
				id := ""
				if c.freshIDs {
					id = fmt.Sprintf(`"id":"fragment_%d_%d",`, i, n)
				}
				delta(`"tool_calls":[{"index":%d,%s"function":{"arguments":%s}}]`, i, id, quote(s))
			}
		}
		if c.signsCalls && i == 0 {
			delta(`"tool_calls":[{"extra_content":{"google":{"thought_signature":%q}}}]`, sign(r.Model, call.ID))
		}
	}
}
