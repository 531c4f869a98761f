package scripted

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// responses is OpenAI's Responses protocol, for a client that keeps the history itself.
type responses struct{ *dialect }

const responsesFields = "model input instructions stream stream_options store include tools tool_choice parallel_tool_calls max_output_tokens " +
	"reasoning text temperature top_p truncation prompt_cache_key prompt_cache_retention prompt_cache_options metadata service_tier safety_identifier user"

var itemFields = map[string]string{
	"message":              "type id role content status phase",
	"reasoning":            "type id summary content encrypted_content status",
	"function_call":        "type id call_id name arguments status",
	"function_call_output": "type id call_id name output status",
}

func (p responses) decode(r *Request) error {
	body, err := decodeBody(r, responsesFields, p.unknown)
	if err != nil {
		return err
	}
	r.ToolChoice = body.text("tool_choice")
	r.rawTools = body["tools"]
	if err := p.checkSettings(r, body); err != nil {
		return err
	}
	for i, tool := range body.list("tools") {
		if err := p.checkTool(tool); err != nil {
			return fmt.Errorf("tools[%d]: %w", i, err)
		}
		r.Tools = append(r.Tools, tool.text("name"))
	}
	if text := body.text("instructions"); text != "" {
		r.Messages = []Message{{Role: "system", Text: text}}
		r.rawMessages = [][]byte{body["instructions"]}
	}
	items := body.list("input")
	if err := checkItemIDs(items); err != nil {
		return err
	}
	for i, item := range items {
		if err := p.addItem(r, item); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
		r.rawMessages = append(r.rawMessages, item.without())
	}
	return nil
}

func (p responses) checkSettings(r *Request, body object) error {
	cannotReason := p.openAIModels && startsWithAny(r.Model, "gpt-3 gpt-4")
	asksForReasoning := body.has("reasoning") || strings.Contains(string(body["include"]), "reasoning.")
	switch {
	case string(body["store"]) != "false":
		return errors.New("store must be false, or the provider keeps the conversation")
	case body.has("max_output_tokens") && body.number("max_output_tokens") < 16:
		return errors.New("invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16")
	case cannotReason && asksForReasoning:
		return refusal{code: "unsupported_parameter", text: "Reasoning and encrypted content are not supported with this model."}
	case body.has("tool_choice") && !has("auto none required", r.ToolChoice):
		return errors.New("tool_choice must be auto, none or required")
	}
	reasoning := body.child("reasoning")
	if err := reasoning.only("effort summary context mode", p.unknown); err != nil {
		return err
	}
	return p.checkOpenAI(r, body, reasoning.text("effort"))
}

// checkOpenAI checks the settings that both of OpenAI's protocols have.
func (d *dialect) checkOpenAI(r *Request, body object, effort string) error {
	reasons := d.openAIModels && effort != "" && effort != "none" && startsWithAny(r.Model, "o1 o3 o4 gpt-5 gpt-6")
	switch {
	case len(body.text("prompt_cache_key")) > 64:
		return errors.New("invalid 'prompt_cache_key': string too long. Expected a string with maximum length 64")
	case effort != "" && !has("none minimal low medium high xhigh max", effort):
		return fmt.Errorf("invalid value for the reasoning effort: '%s'", effort)
	case reasons && body.has("temperature"):
		return refusal{code: "unsupported_parameter", text: "Unsupported parameter: 'temperature' is not supported with this model."}
	}
	return d.checkService(r, body, effort)
}

func (p responses) checkTool(tool object) error {
	switch {
	case tool.text("type") != "function" || tool.child("parameters") == nil:
		return errors.New("must be a function whose parameters are an object")
	case string(tool["strict"]) != "false":
		return errors.New("strict is not false, which makes every optional parameter required")
	}
	return tool.only("type name description parameters strict", p.unknown)
}

// checkItemIDs demands that reasoning and the items that followed it come back together.
// An item's id is its kind, its reply's tag and its position; the tag says whether the reply reasoned.
func checkItemIDs(items []object) error {
	seen := map[string]bool{}
	for i, item := range items {
		id := item.text("id")
		kind, rest, _ := strings.Cut(id, "_")
		tag, _, _ := strings.Cut(rest, "_")
		switch {
		case id == "":
		case seen[id]:
			return fmt.Errorf("duplicate item found with id %s", id)
		case item.text("type") == "function_call" && kind != "fc":
			return fmt.Errorf("invalid 'input[%d].id': '%s'. Expected an ID that begins with 'fc'", i, id)
		case kind == "rs" && (i+1 == len(items) || !strings.Contains(items[i+1].text("id"), tag)):
			return fmt.Errorf("item '%s' of type 'reasoning' was provided without its required following item", id)
		case kind != "rs" && strings.HasPrefix(tag, reasonedTag) && !seen["rs_"+tag+"_0"]:
			return fmt.Errorf("item '%s' was provided without its required 'reasoning' item", id)
		case kind == "msg" && !item.has("phase"):
			return fmt.Errorf("item '%s' lost its phase", id)
		}
		seen[id] = true
	}
	return nil
}

// addItem adds one input item to r. A run of the assistant's items is one [Message].
func (p responses) addItem(r *Request, item object) error {
	kind := cmp.Or(item.text("type"), "message")
	if err := p.checkItem(r.Model, kind, item); err != nil {
		return err
	}
	if kind == "function_call_output" {
		text, err := itemText(item, "output", "input_text")
		r.Messages = append(r.Messages, Message{Role: "tool", Text: text, CallID: item.text("call_id")})
		return err
	}
	role := item.text("role")
	if kind == "message" && role != "assistant" {
		text, err := itemText(item, "content", "input_text")
		r.Messages = append(r.Messages, Message{Role: strings.Replace(role, "developer", "system", 1), Text: text})
		return err
	}
	if r.Last().Role != "assistant" {
		r.Messages = append(r.Messages, Message{Role: "assistant"})
	}
	m := &r.Messages[len(r.Messages)-1]
	switch kind {
	case "message":
		text, err := itemText(item, "content", "output_text")
		m.Text += text
		return err
	case "function_call":
		m.Calls = append(m.Calls, Call{ID: item.text("call_id"), Name: item.text("name"), Args: item.text("arguments")})
		return nil
	default:
		for _, part := range item.list("summary") {
			m.Reasoning += part.text("text")
		}
		m.Signatures++
		return checkReasoningItem(r.Model, item)
	}
}

// checkItem checks what items of every kind have in common.
func (p responses) checkItem(model, kind string, item object) error {
	fields, ok := itemFields[kind]
	if !ok {
		return fmt.Errorf("invalid type %q", kind)
	}
	if err := item.only(fields, p.unknown); err != nil {
		return err
	}
	if len(item.text("call_id")) > 64 {
		return errors.New("invalid 'call_id': string too long. Expected a string with maximum length 64")
	}
	takesBreakpoints := p.name == "openai" && startsWithAny(model, "gpt-5.6 gpt-6")
	for _, part := range item.list("content") {
		if part.has("prompt_cache_breakpoint") && !takesBreakpoints {
			return p.unknown.with("$FIELD", "prompt_cache_breakpoint")
		}
	}
	return nil
}

func checkReasoningItem(model string, item object) error {
	id := item.text("id")
	switch {
	case !item.has("summary"):
		return errors.New("missing required parameter: 'summary'")
	case !item.has("encrypted_content"):
		return refusal{status: http.StatusNotFound, text: "Item with id '" + id + "' not found. Items are not persisted when `store` is set to false."}
	case item.text("encrypted_content") != sign(model, id):
		return refusal{code: "invalid_encrypted_content", text: "The encrypted content for item " + id + " could not be verified."}
	}
	return nil
}

func itemText(item object, key, partType string) (string, error) {
	if !item.has(key) {
		return "", fmt.Errorf("missing required parameter: '%s'", key)
	}
	var text strings.Builder
	for _, part := range item.parts(key, partType) {
		if part.text("type") != partType {
			return "", fmt.Errorf("invalid value: '%s'. Supported values are: '%s'", part.text("type"), partType)
		}
		text.WriteString(part.text("text"))
	}
	return text.String(), nil
}
