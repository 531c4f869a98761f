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
		401: "authentication_error",
		402: "billing_error",
		403: "permission_error",
		404: "not_found_error",
		413: "request_too_large",
		429: "rate_limit_error",
		500: "api_error",
		503: "api_error",
		529: "overloaded_error",
	}
	stopReasons = map[string]string{"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
)

// blockStream writes the events of one message.
type blockStream struct {
	w     io.Writer
	index int // of the current content block
}

func (s *blockStream) event(kind, format string, args ...any) {
	fmt.Fprintf(s.w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fmt.Sprintf(format, args...))
}

func (s *blockStream) start(format string, args ...any) {
	s.event("content_block_start", `,"index":%d,"content_block":{%s}`, s.index, fmt.Sprintf(format, args...))
}

func (s *blockStream) deltas(kind, field string, pieces ...string) {
	for _, piece := range pieces {
		s.event("content_block_delta", `,"index":%d,"delta":{"type":%q,%q:%s}`, s.index, kind, field, quote(piece))
	}
}

func (s *blockStream) stop() {
	s.event("content_block_stop", `,"index":%d`, s.index)
	s.index++
}

func (anthropic) stream(w io.Writer, r *Request, reply Reply) {
	var inputUsage, outputUsage string
	if !reply.NoUsage {
		u := reply.Usage
		inputUsage = fmt.Sprintf(`,"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":1}`,
			u.Input-u.Cached-u.Written, u.Cached, u.Written)
		outputUsage = fmt.Sprintf(`,"usage":{"output_tokens":%d}`, u.Output)
	}
	s := &blockStream{w: w}
	s.event("message_start", `,"message":{"id":"msg_scripted","type":"message","role":"assistant","model":%s,"content":[],"stop_reason":null%s}`,
		quote(r.Model), inputUsage)
	if reply.Stall {
		return
	}
	s.event("ping", "")
	s.content(r, reply)
	if reply.Fail != "" {
		s.event("error", `,"error":{"type":"overloaded_error","message":%s}`, quote(reply.Fail))
	}
	if reply.unfinished() {
		return
	}
	reason := cmp.Or(stopReasons[reply.Finish], reply.Finish)
	s.event("message_delta", `,"delta":{"stop_reason":%s,"stop_sequence":null}%s`, quote(reason), outputUsage)
	s.event("message_stop", "")
}

// content streams a reply's thinking, text and calls.
func (s *blockStream) content(r *Request, reply Reply) {
	for _, t := range thoughts(r, reply) {
		if t.redacted {
			s.start(`"type":"redacted_thinking","data":%q`, t.signature)
		} else {
			s.start(`"type":"thinking","thinking":"","signature":""`)
			s.deltas("thinking_delta", "thinking", fragments(t.text)...)
			s.deltas("signature_delta", "signature", fragments(t.signature)...)
		}
		s.stop()
	}
	if reply.Text != "" {
		s.start(`"type":"text","text":""`)
		s.deltas("text_delta", "text", fragments(reply.Text)...)
		s.stop()
	}
	for _, c := range reply.Calls {
		s.start(`"type":"tool_use","id":%s,"name":%s,"input":{},"caller":{"type":"direct"}`, quote(c.ID), quote(c.Name))
		s.deltas("input_json_delta", "partial_json", "")
		if c.Args != "{}" {
			s.deltas("input_json_delta", "partial_json", fragments(c.Args)...)
		}
		s.stop()
	}
}
