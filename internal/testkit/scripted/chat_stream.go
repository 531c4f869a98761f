package scripted

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// deltaFunc sends one chunk, given the fields of its delta.
type deltaFunc func(format string, args ...any)

func (c *chat) stream(w io.Writer, r *Request, reply Reply) {
	head := fmt.Sprintf(`data: {"id":"scripted","object":"chat.completion.chunk","model":%s,"choices":`, quote(r.Model))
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
			for _, s := range fragments(call.Args) {
				delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, quote(s))
			}
		}
		if c.signsCalls && i == 0 {
			delta(`"tool_calls":[{"extra_content":{"google":{"thought_signature":%q}}}]`, sign(r.Model, call.ID))
		}
	}
}
