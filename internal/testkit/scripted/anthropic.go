package scripted

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// anthropic is the Messages protocol.
type anthropic struct{ fields string }

const anthropicFields = "model messages system max_tokens stream tools tool_choice thinking output_config cache_control metadata stop_sequences service_tier "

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

func (a anthropic) decode(r *Request) error {
	fields := anthropicFields + a.fields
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
		r.Tools, r.rawTools = append(r.Tools, tool.text("name")), append(r.rawTools, r.prompt.add("tool", tool)...)
	}
	if body.has("system") {
		if err := addBlocks(r, "system", body.parts("system", "text"), false); err != nil {
			return fmt.Errorf("system: %w", err)
		}
	}
	drop := body.child("thinking").child("block_binding").text("prefix_mismatch_behavior") == "drop_block"
	for i, m := range body.list("messages") {
		role := m.text("role")
		if role != "user" && role != "assistant" {
			return fmt.Errorf("messages.%d: Unexpected role %q", i, role)
		}
		if err := errors.Join(m.only("role content", extraInput), addBlocks(r, role, m.parts("content", "text"), drop)); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	return r.prompt.finish(body)
}

// checkClaudeSettings holds the output cap, thinking and tool choice to what the model takes.
func checkClaudeSettings(r *Request, body object) error {
	const (
		budgetOnly = "claude-3 claude-haiku-4 claude-sonnet-4-5 claude-opus-4-5 claude-opus-4-1"
		budgetToo  = budgetOnly + " claude-sonnet-4-6 claude-opus-4-6"
	)
	thinking, choice, effort := body.child("thinking"), body.child("tool_choice").text("type"), body.child("output_config").text("effort")
	mode, budget := thinking.text("type"), thinking.number("budget_tokens")
	r.ToolChoice = strings.Replace(choice, "any", "required", 1)
	switch {
	case body.number("max_tokens") < 1:
		return errors.New("max_tokens: Field required")
	case body.has("tool_choice") && !has("auto any none", choice):
		return errors.New("tool_choice.type: Input should be 'auto', 'any' or 'none'")
	case choice == "any" && (mode == "enabled" || startsWithAny(r.Model, "claude-fable-5-1 claude-opus-5-5")):
		return errors.New("tool_choice: forced tool use is not supported for this model or with this thinking")
	case effort != "" && !has("low medium high xhigh max", effort):
		return errors.New("output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'")
	case effort != "" && startsWithAny(r.Model, "claude-3 claude-haiku-4 claude-sonnet-4-5"):
		return errors.New("this model does not support the effort parameter")
	case thinking != nil && !has("enabled adaptive disabled", mode),
		mode == "adaptive" && startsWithAny(r.Model, budgetOnly),
		mode == "enabled" && strings.HasPrefix(r.Model, "claude-") && !startsWithAny(r.Model, budgetToo),
		mode == "disabled" && strings.HasPrefix(r.Model, "claude-fable"):
		return fmt.Errorf(`"thinking.type.%s" is not supported for this model`, mode)
	case mode == "enabled" && (budget < 1024 || budget >= body.number("max_tokens")):
		return errors.New("thinking.budget_tokens must be at least 1024, and less than `max_tokens`")
	case strings.Contains(strings.Join(r.Header.Values("Anthropic-Beta"), ","), "thinking-binding-controls-2026-08-01"):
		return thinking.only("type budget_tokens display block_binding", extraInput)
	}
	return thinking.only("type budget_tokens display", extraInput)
}

// addBlocks adds one wire message to r. Each block of a user's is a [Message] of its own.
// drop discards thinking that is bound to another history, where it would be refused.
func addBlocks(r *Request, role string, blocks []object, drop bool) error {
	if len(blocks) == 0 {
		return errors.New("all messages must have non-empty content")
	}
	whole, before, results := Message{Role: role}, r.prompt.whole(), 0
	var thinking []thought
	for i, b := range blocks {
		if err := checkBlock(role, b); err != nil {
			return fmt.Errorf("content.%d: %w", i, err)
		}
		switch kind := b.text("type"); {
		case kind == "tool_result":
			if results++; results != i+1 || i == 0 && r.Last().Role != "assistant" {
				return errors.New("`tool_use` ids were found without `tool_result` blocks immediately after")
			}
			result := Message{Role: "tool", CallID: b.text("tool_use_id")}
			for _, part := range b.parts("content", "text") {
				result.Text += part.text("text")
			}
			r.Messages = append(r.Messages, result)
			b["content"] = quote(result.Text)
		case role == "user":
			r.Messages = append(r.Messages, Message{Role: role, Text: b.text("text")})
		case kind == "text":
			whole.Text += b.text("text")
		case kind == "tool_use":
			whole.Calls = append(whole.Calls, Call{ID: b.text("id"), Name: b.text("name"), Args: string(b["input"])})
		case i != len(thinking):
			return errors.New("`thinking` blocks must remain where they were in the original response")
		default:
			thinking = append(thinking, thought{b.text("thinking"), b.text("signature") + b.text("data"), kind != "thinking"})
			whole.Reasoning += b.text("thinking")
		}
		r.rawMessages = append(r.rawMessages, r.prompt.add(role, b))
	}
	whole.Signatures = len(thinking)
	if err := checkThoughts(thinking, r.Model, before); drop && errors.Is(err, errUnbound) {
		whole.Reasoning, whole.Signatures = "", 0
	} else if err != nil {
		return err
	}
	if role != "user" {
		r.Messages = append(r.Messages, whole)
	}
	return nil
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
