package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// skipSignature is what Gemini takes in place of a signature on another model's call.
const skipSignature = "skip_thought_signature_validator"

// enforce checks a decoded chat request against the rules of a named provider.
func (d *dialect) enforce(r *Request, body object) error {
	if err := d.checkSettings(r, body); err != nil {
		return err
	}
	r.noUsage = !d.usageUnasked && string(body.child("stream_options")["include_usage"]) != "true"
	claude := d.isClaude(r.Model)
	for i, tool := range body.list("tools") {
		if err := d.checkTool(tool, claude); err != nil {
			return fmt.Errorf("tools[%d]: %w", i, err)
		}
		if claude {
			r.prompt.add("tool", tool)
		}
	}
	thinks := body.child("thinking").text("type") != "disabled"
	for i, wire := range body.list("messages") {
		if err := d.checkMessage(r, i, wire, thinks); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
		m := &r.Messages[i]
		m.Signatures += len(wire.list("reasoning_details"))
		if claude {
			addChatBlocks(&r.prompt, *m, wire)
		}
	}
	return r.prompt.finish(body)
}

func (d *dialect) checkSettings(r *Request, body object) error {
	effort := body.text("reasoning_effort")
	gatewayEffort := body.child("reasoning").text("effort") // OpenRouter's form
	claude := d.isClaude(r.Model)
	claudeThinks := cmp.Or(gatewayEffort, "none") != "none" || strings.Contains(r.Model, "fable") || strings.Contains(r.Model, "-5.5")
	switch {
	case d.usageUnasked && body["stream_options"] != nil:
		return d.unknown.with("$FIELD", "stream_options")
	case claude && body.has("temperature"):
		return errors.New("temperature: Extra inputs are not permitted")
	case claude && claudeThinks && r.ToolChoice == "required":
		return errors.New("tool_choice: forced tool use is not supported for this model or with this thinking")
	case d.fixedTemperature && body.has("temperature"):
		return errors.New("invalid temperature: only 1 is allowed for this model")
	case body.has("thinking") && !has("enabled disabled", body.child("thinking").text("type")):
		return errors.New("thinking.type must be enabled or disabled")
	case d.openAIModels && len(r.Tools) > 0 && toolsNeedResponses(r.Model, effort):
		return fmt.Errorf("function tools with reasoning_effort are not supported for %s in /v1/chat/completions. Please use /v1/responses instead", r.Model)
	}
	return d.checkOpenAI(r, body, cmp.Or(effort, gatewayEffort))
}

// toolsNeedResponses reports whether an OpenAI model refuses tools in a chat request with this reasoning effort.
func toolsNeedResponses(model, effort string) bool {
	switch effort {
	case "none":
		return false
	case "": // these models reason by default
		return startsWithAny(model, "gpt-5.6 gpt-6")
	default:
		return startsWithAny(model, "gpt-5.4 gpt-5.5 gpt-5.6 gpt-6")
	}
}

func (d *dialect) checkTool(tool object, claude bool) error {
	fields := "type function"
	if claude {
		fields += " cache_control"
	}
	if err := tool.only(fields, d.unknown); err != nil {
		return err
	}
	if d.openAIModels {
		return nil
	}
	function := tool.child("function")
	if err := function.only("name description parameters", d.unknown); err != nil {
		return err
	}
	if d.bannedKeywords == "" {
		return nil
	}
	return d.checkGeminiSchema(function.child("parameters"))
}

// checkMessage checks message i of r, whose wire form is given. thinks says that the request leaves thinking on.
func (d *dialect) checkMessage(r *Request, i int, wire object, thinks bool) error {
	m := &r.Messages[i]
	if err := d.checkContent(*m, wire, d.isClaude(r.Model)); err != nil {
		return err
	}
	if err := d.checkCalls(r.Model, m, wire); err != nil {
		return err
	}
	if err := checkDetails(r, wire); err != nil {
		return err
	}
	afterTool := i > 0 && r.Messages[i-1].Role == "tool"
	if d.noUserAfterTool && afterTool && m.Role == "user" {
		return refusal{code: "invalid_request_message_order", text: "Unexpected role 'user' after role 'tool'"}
	}
	owesReasoning := thinks && m.Role == "assistant" && d.needsReasoning != nil && d.needsReasoning(*m)
	if owesReasoning && !wire.isText("reasoning_content") {
		return d.noReasoning
	}
	return nil
}

func (d *dialect) checkContent(m Message, wire object, claude bool) error {
	if m.Role == "tool" && m.Text == "" {
		return d.noContent
	}
	for _, part := range wire.list("content") {
		fields := "type text"
		switch {
		case part.text("type") == "thinking" && d.reasoning == "content":
			fields = "type thinking"
		case part.text("type") != "text" || part.text("text") == "":
			return errors.New("content parts must be non-empty text")
		case claude:
			fields += " cache_control"
		}
		if err := part.only(fields, d.unknown); err != nil {
			return err
		}
	}
	return wire.only("role content name tool_calls tool_call_id "+d.messageFields, d.unknown)
}

// checkCalls checks the ids and signatures of m's calls, and counts the signatures in m.
func (d *dialect) checkCalls(model string, m *Message, wire object) error {
	for i, call := range wire.list("tool_calls") {
		pattern := d.callID
		if d.isClaude(model) {
			pattern = anthropicID.String()
		}
		if ok, _ := regexp.MatchString(pattern, m.Calls[i].ID); !ok { // the patterns are constants
			return fmt.Errorf("tool call id was %s but must match %s", m.Calls[i].ID, pattern)
		}
		fields := "id type function"
		if d.signsCalls {
			fields += " extra_content"
			signature := call.child("extra_content").child("google").text("thought_signature")
			switch {
			case signature == "" && i == 0:
				return errors.New("function call is missing a thought_signature in functionCall parts")
			case signature == sign(model, m.Calls[i].ID):
				m.Signatures++
			case signature != "" && signature != skipSignature:
				return errors.New("corrupted thought signature")
			}
		}
		if err := call.only(fields, d.unknown); err != nil {
			return err
		}
	}
	return nil
}

// checkDetails checks OpenRouter's reasoning_details against the rules for Claude's thinking.
func checkDetails(r *Request, wire object) error {
	var all []thought
	for _, detail := range wire.list("reasoning_details") {
		all = append(all, thought{
			text:      detail.text("text"),
			signature: detail.text("signature") + detail.text("data"),
			redacted:  detail.text("type") == "reasoning.encrypted",
		})
	}
	return checkThoughts(all, r.Model, r.prompt.whole())
}

// addChatBlocks adds the blocks that a gateway makes of one message for Claude.
func addChatBlocks(p *prompt, m Message, wire object) {
	role := strings.TrimSpace(m.Role + " " + m.CallID)
	for _, detail := range wire.list("reasoning_details") {
		p.add(role, detail)
	}
	if m.Text != "" {
		for _, part := range wire.parts("content", "text") {
			p.add(role, part)
		}
	}
	for _, call := range m.Calls {
		// The arguments go on as an object, so their spacing and escapes do not count.
		input, _ := json.Marshal(as[any]([]byte(call.Args))) // it was parsed from JSON
		p.add(role, object{"id": quote(call.ID), "name": quote(call.Name), "input": input})
	}
}

// checkGeminiSchema checks a schema, and each one within it, against the subset that Gemini takes.
// A property's name is never taken for a keyword.
func (d *dialect) checkGeminiSchema(schema object) error {
	if schema == nil {
		return nil
	}
	for keyword := range strings.FieldsSeq(d.bannedKeywords) {
		if schema[keyword] != nil {
			return d.unknown.with("$FIELD", keyword)
		}
	}
	if schema.has("type") && !schema.isText("type") {
		return fmt.Errorf("type %s: Proto field is not repeating, cannot start list", schema["type"])
	}
	for _, value := range as[[]json.RawMessage](schema["enum"]) {
		if value[0] != '"' {
			return fmt.Errorf("enum: Invalid value (TYPE_STRING), %s", value)
		}
	}
	for _, name := range as[[]string](schema["required"]) {
		if !schema.child("properties").has(name) {
			return fmt.Errorf("required: property %q is not defined", name)
		}
	}
	inner := slices.Concat(schema.list("anyOf"), schema.list("oneOf"), schema.list("allOf"), []object{schema.child("items")})
	for _, key := range []string{"properties", "$defs"} {
		for _, raw := range schema.child(key) {
			inner = append(inner, as[object](raw))
		}
	}
	for _, s := range inner {
		if err := d.checkGeminiSchema(s); err != nil {
			return err
		}
	}
	return nil
}
