package scripted

import (
	"cmp"
	"fmt"
	"io"
)

const anthropicEnvelope = `{"type":"error","error":{"type":"$CODE","message":$MESSAGE},"request_id":"req_scripted"}`

var (
	anthropicOverflow = refusal{text: "prompt is too long: $TOKENS tokens > $WINDOW maximum"}
	anthropicCodes    = map[int]string{
		401: "authentication_error", 402: "billing_error", 403: "permission_error", 404: "not_found_error",
		413: "request_too_large", 429: "rate_limit_error", 500: "api_error", 503: "api_error", 529: "overloaded_error",
	}
	stopReasons = map[string]string{"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
)

func (anthropic) stream(w io.Writer, r *Request, reply Reply) {
	event := func(kind, format string, args ...any) {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fmt.Sprintf(format, args...))
	}
	index := 0
	start := func(format string, args ...any) {
		event("content_block_start", `,"index":%d,"content_block":{%s}`, index, fmt.Sprintf(format, args...))
	}
	deltas := func(kind, field string, pieces ...string) {
		for _, s := range pieces {
			event("content_block_delta", `,"index":%d,"delta":{"type":%q,%q:%s}`, index, kind, field, quote(s))
		}
	}
	stop := func() {
		event("content_block_stop", `,"index":%d`, index)
		index++
	}

	first, last := "", ""
	if u := reply.Usage; !reply.NoUsage {
		first = fmt.Sprintf(`,"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":1}`, u.Input-u.Cached-u.Written, u.Cached, u.Written)
		last = fmt.Sprintf(`,"usage":{"output_tokens":%d}`, u.Output)
	}
	event("message_start", `,"message":{"id":"msg_scripted","type":"message","role":"assistant","model":%s,"content":[],"stop_reason":null%s}`, quote(r.Model), first)
	if reply.Stall {
		return
	}
	event("ping", "")
	for _, t := range thoughts(r, reply) {
		if t.redacted {
			start(`"type":"redacted_thinking","data":%q`, t.signature)
		} else {
			start(`"type":"thinking","thinking":"","signature":""`)
			deltas("thinking_delta", "thinking", fragments(t.text)...)
			deltas("signature_delta", "signature", fragments(t.signature)...)
		}
		stop()
	}
	if reply.Text != "" {
		start(`"type":"text","text":""`)
		deltas("text_delta", "text", fragments(reply.Text)...)
		stop()
	}
	for _, c := range reply.Calls {
		start(`"type":"tool_use","id":%s,"name":%s,"input":{},"caller":{"type":"direct"}`, quote(c.ID), quote(c.Name))
		deltas("input_json_delta", "partial_json", "")
		if c.Args != "{}" {
			deltas("input_json_delta", "partial_json", fragments(c.Args)...)
		}
		stop()
	}
	if reply.Fail != "" {
		event("error", `,"error":{"type":"overloaded_error","message":%s}`, quote(reply.Fail))
	}
	if reply.unfinished() {
		return
	}
	event("message_delta", `,"delta":{"stop_reason":%s,"stop_sequence":null}%s`, quote(cmp.Or(stopReasons[reply.Finish], reply.Finish)), last)
	event("message_stop", "")
}
