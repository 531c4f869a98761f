package scripted

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// anthropic is the Messages protocol.
type anthropic struct{}

const anthropicFields = "model messages system max_tokens stream tools tool_choice thinking output_config cache_control metadata stop_sequences service_tier"

var (
	extraInput  = refusal{text: "$FIELD: Extra inputs are not permitted"}
	anthropicID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	// blockFields is keyed by role and block type.
	blockFields = map[string]string{
		"system text":                 "type text cache_control citations",
		"user text":                   "type text cache_control citations",
		"user tool_result":            "type tool_use_id content is_error cache_control",
		"assistant text":              "type text cache_control citations",
		"assistant tool_use":          "type id name input caller cache_control",
		"assistant thinking":          "type thinking signature",
		"assistant redacted_thinking": "type data",
	}
)

func (anthropic) decode(r *Request) error {
	fields := anthropicFields
	switch r.Header.Get("Anthropic-Version") {
	case "":
		return errors.New("anthropic-version: header is required")
	case "2023-06-01":
		fields += " temperature top_p top_k"
	}
	body, err := decodeBody(r, fields, extraInput)
	if err != nil {
		return err
	}
	if err := checkClaudeSettings(r, body); err != nil {
		return err
	}
	for i, tool := range body.list("tools") {
		if err := tool.only("type name description input_schema strict eager_input_streaming cache_control", extraInput); err != nil {
			return fmt.Errorf("tools.%d.%w", i, err)
		}
		if tool.child("input_schema").text("type") != "object" {
			return fmt.Errorf("tools.%d.input_schema.type: Input should be 'object'", i)
		}
		r.Tools = append(r.Tools, tool.text("name"))
		raw := r.prompt.add("tool", tool)
		r.rawTools = append(r.rawTools, raw...)
	}
	if body.has("system") {
		if err := addBlocks(r, "system", body.parts("system", "text")); err != nil {
			return fmt.Errorf("system: %w", err)
		}
	}
	for i, m := range body.list("messages") {
		role := m.text("role")
		if role != "user" && role != "assistant" {
			return fmt.Errorf("messages.%d: Unexpected role %q", i, role)
		}
		fieldErr := m.only("role content", extraInput)
		blockErr := addBlocks(r, role, m.parts("content", "text"))
		if err := errors.Join(fieldErr, blockErr); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	return r.prompt.finish(body)
}

// checkClaudeSettings refuses an output limit, tool choice, effort or thinking that the model does not take.
func checkClaudeSettings(r *Request, body object) error {
	choice := body.child("tool_choice").text("type")
	effort := body.child("output_config").text("effort")
	thinksOnBudget := body.child("thinking").text("type") == "enabled"
	r.ToolChoice = strings.Replace(choice, "any", "required", 1)
	switch {
	case body.number("max_tokens") < 1:
		return errors.New("max_tokens: Field required")
	case body.has("tool_choice") && !has("auto any none", choice):
		return errors.New("tool_choice.type: Input should be 'auto', 'any' or 'none'")
	case choice == "any" && (thinksOnBudget || startsWithAny(r.Model, "claude-fable-5-1 claude-opus-5-5")):
		return errors.New("tool_choice: forced tool use is not supported for this model or with this thinking")
	case effort != "" && !has("low medium high xhigh max", effort):
		return errors.New("output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'")
	case effort != "" && startsWithAny(r.Model, "claude-3 claude-haiku-4 claude-sonnet-4-5"):
		return errors.New("this model does not support the effort parameter")
	}
	return checkClaudeThinking(r, body)
}

func checkClaudeThinking(r *Request, body object) error {
	thinking := body.child("thinking")
	if thinking == nil {
		return nil
	}
	mode := thinking.text("type")
	if !takesThinkingMode(r.Model, mode) {
		return fmt.Errorf(`"thinking.type.%s" is not supported for this model`, mode)
	}
	budget := thinking.number("budget_tokens")
	if mode == "enabled" && (budget < 1024 || budget >= body.number("max_tokens")) {
		return errors.New("thinking.budget_tokens must be at least 1024, and less than `max_tokens`")
	}
	return thinking.only("type budget_tokens display", extraInput)
}

func takesThinkingMode(model, mode string) bool {
	// These are the models that think only with a token budget, and all that can.
	const (
		needBudget = "claude-3 claude-haiku-4 claude-sonnet-4-5 claude-opus-4-5 claude-opus-4-1"
		takeBudget = needBudget + " claude-sonnet-4-6 claude-opus-4-6"
	)
	switch mode {
	case "adaptive":
		return !startsWithAny(model, needBudget)
	case "enabled":
		return startsWithAny(model, takeBudget) || !strings.HasPrefix(model, "claude-")
	case "disabled":
		return !strings.HasPrefix(model, "claude-fable")
	}
	return false
}

// addBlocks adds one wire message to r. Each block of a user's message becomes a [Message] of its own.
func addBlocks(r *Request, role string, blocks []object) error {
	if len(blocks) == 0 {
		return errors.New("all messages must have non-empty content")
	}
	whole := Message{Role: role}
	before := r.prompt.whole()
	results := 0
	var thinking []thought
	for i, b := range blocks {
		if err := checkBlock(role, b); err != nil {
			return fmt.Errorf("content.%d: %w", i, err)
		}
		kind := b.text("type")
		switch {
		case kind == "tool_result":
			afterOtherBlock := results != i
			afterOtherRole := i == 0 && r.Last().Role != "assistant"
			if afterOtherBlock || afterOtherRole {
				return errors.New("`tool_use` ids were found without `tool_result` blocks immediately after")
			}
			results++
			addToolResult(r, b)
		case role == "user":
			r.Messages = append(r.Messages, Message{Role: role, Text: b.text("text")})
		case kind == "text":
			whole.Text += b.text("text")
		case kind == "tool_use":
			whole.Calls = append(whole.Calls, Call{ID: b.text("id"), Name: b.text("name"), Args: string(b["input"])})
		case i != len(thinking):
			return errors.New("`thinking` blocks must remain where they were in the original response")
		default:
			thinking = append(thinking, thought{
				text:      b.text("thinking"),
				signature: b.text("signature") + b.text("data"),
				redacted:  kind != "thinking",
			})
			whole.Reasoning += b.text("thinking")
		}
		r.rawMessages = append(r.rawMessages, r.prompt.add(role, b))
	}
	whole.Signatures = len(thinking)
	if role != "user" {
		r.Messages = append(r.Messages, whole)
	}
	return checkThoughts(thinking, r.Model, before)
}

// addToolResult also turns the block's content into a string, so that its two forms make the same prompt.
func addToolResult(r *Request, block object) {
	result := Message{Role: "tool", CallID: block.text("tool_use_id")}
	for _, part := range block.parts("content", "text") {
		result.Text += part.text("text")
	}
	r.Messages = append(r.Messages, result)
	block["content"] = quote(result.Text)
}

func checkBlock(role string, b object) error {
	kind := b.text("type")
	fields, ok := blockFields[role+" "+kind]
	switch {
	case !ok:
		return fmt.Errorf("a block of the type %q is not allowed for the role %s", kind, role)
	case kind == "text" && strings.TrimSpace(b.text("text")) == "":
		return errors.New("text content blocks must contain non-whitespace text")
	case kind == "thinking" && !b.isText("thinking"):
		return errors.New("thinking.thinking: Field required")
	case kind == "tool_use" && !anthropicID.MatchString(b.text("id")):
		return fmt.Errorf("tool_use.id: String should match pattern '%s'", anthropicID)
	case b.has("cache_control") && b.child("cache_control").text("type") != "ephemeral":
		return errors.New("cache_control.type: Input should be 'ephemeral'")
	case string(b["is_error"]) == "true" && b.text("content") == "" && len(b.list("content")) == 0:
		return errors.New("tool_result: content cannot be empty if `is_error` is true")
	}
	for _, part := range b.list("content") {
		if err := checkBlock(role, part); err != nil {
			return err
		}
	}
	return b.only(fields, extraInput)
}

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
		long := 0
		if r.prompt.whole().forAnHour {
			long = u.Written
		}
		inputUsage = fmt.Sprintf(`,"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,`+
			`"cache_creation":{"ephemeral_5m_input_tokens":%d,"ephemeral_1h_input_tokens":%d},"output_tokens":1}`,
			u.Input-u.Cached-u.Written, u.Cached, u.Written, u.Written-long, long)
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
