package adapter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/workers"
)

const (
	// The output caps of a model that package known lacks: every Claude from 4 on takes the first.
	claudeReply, otherReply = 32000, 8192
	// minBudget is the least thinking that the API accepts.
	minBudget = 1024
)

// thinkingBudgets are the tokens for each effort, on a model without adaptive thinking.
var thinkingBudgets = map[string]int{"minimal": minBudget, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32000}

// claudeVersion matches "claude-opus-4-5", "claude-3-7-sonnet" and "claude-sonnet-5.5", but takes no date for a minor version.
var claudeVersion = regexp.MustCompile(`claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d))?(?:\D|$)`)

// modelTraits say what a model accepts, going by its name.
type modelTraits struct {
	// version is 46 for Claude 4.6, and 0 for another maker's model. A Claude without a number counts as the newest.
	version int
	// forcible says that it can be made to call a tool, at least while it is not thinking.
	forcible bool
	listed   workers.Facts
}

func traitsOf(host, model string) modelTraits {
	t := modelTraits{listed: known.Lookup(host, model)}
	name := strings.ToLower(model)
	if match := claudeVersion.FindStringSubmatch(name); match != nil {
		t.version, _ = strconv.Atoi(match[1] + cmp.Or(match[2], "0"))
	} else if host == anthropicHost || strings.Contains(name, "claude") {
		t.version = 999
	}
	t.forcible = t.version <= 50 && !strings.Contains(name, "fable") && !strings.Contains(name, "mythos")
	return t
}

func (t modelTraits) claude() bool   { return t.version > 0 }
func (t modelTraits) adaptive() bool { return t.version >= 46 }

func (m *Messages) caches() bool { return m.endpoint.Quirks.Cache == configs.CacheBreakpoints }

// request returns all but the history: what the SDK encodes, and the fields that win over
// [Config.Body]. unthought says that the model is amid tool calls that it has no thinking for.
func (m *Messages) request(req workers.Request, unthought bool) (anthropic.MessageNewParams, map[string]any) {
	e, limit := m.endpoint, m.maxTokens(req)
	fields := map[string]any{"model": e.Model, "stream": true, "max_tokens": limit}
	thinking, effort := m.reasoning(req.Effort, limit)
	if thinking["type"] == "enabled" {
		// A budget must leave room for a reply, and Claude refuses to take one up halfway through a turn.
		if budget := wholeNumber(thinking["budget_tokens"]); budget >= limit || thinking["budget_tokens"] != nil && budget < minBudget || unthought && m.endpoint.traits.claude() {
			thinking = nil
		}
	}
	if thinking != nil {
		fields["thinking"] = thinking
	}
	if effort != "" {
		fields["output_config"] = e.bodyObjectWith("output_config", "effort", effort)
	}
	thinks := thinking != nil && thinking["type"] != "disabled"
	// Anthropic refuses a temperature for every model in the SDK's version of the API.
	if req.Temperature != nil && !m.endpoint.traits.claude() && !thinks && !e.Quirks.NoTemperature {
		fields["temperature"] = *req.Temperature
	}
	if len(req.Tools) > 0 {
		fields["tools"] = m.tools(req.Tools)
		switch {
		case req.ToolChoice == workers.ChoiceNone:
			fields["tool_choice"] = anthropic.NewToolChoiceNoneParam()
		case req.ToolChoice == workers.ChoiceRequired && m.endpoint.traits.forcible && !thinks:
			fields["tool_choice"] = anthropic.ToolChoiceAnyParam{}
		}
	}
	return anthropic.MessageNewParams{System: m.system(req)}, fields
}

// maxTokens returns the output cap, which the API requires. It is never more than the request's.
func (m *Messages) maxTokens(req workers.Request) int {
	listed := m.endpoint.traits.listed
	if req.MaxOutputTokens > 0 {
		return min(req.MaxOutputTokens, cmp.Or(listed.MaxOutputTokens, req.MaxOutputTokens))
	}
	if configured := wholeNumber(m.endpoint.Body["max_tokens"]); configured > 0 {
		return configured
	}
	switch {
	case listed.MaxOutputTokens > 0:
		return min(listed.MaxOutputTokens, max(listed.Window-req.InputTokens, minBudget))
	case m.endpoint.traits.version >= 40:
		return claudeReply
	default:
		return otherReply
	}
}

// reasoning returns the thinking field and the effort that stand for a request's effort. Claude is
// never sent disabled thinking: the models that think unasked may refuse it, and the rest need none.
func (m *Messages) reasoning(effort string, limit int) (thinking map[string]any, level string) {
	t := m.endpoint.traits
	switch {
	case effort == "", m.endpoint.Quirks.Effort == "off", t.claude() && t.version < 37:
		return m.thinking, ""
	case effort == "none" && t.adaptive():
		return nil, "low"
	case effort == "none" && t.claude():
		return nil, ""
	case effort == "none":
		return map[string]any{"type": "disabled"}, ""
	}
	thinking = map[string]any{}
	maps.Copy(thinking, m.thinking)
	if !t.adaptive() {
		thinking["type"], thinking["budget_tokens"] = "enabled", min(thinkingBudgets[effort], limit/2)
		return thinking, ""
	}
	thinking["type"] = "adaptive"
	delete(thinking, "budget_tokens")
	switch {
	case effort == "minimal":
		effort = "low"
	case effort == "xhigh" && t.version == 46:
		effort = "high"
	}
	return thinking, effort
}

// wholeNumber returns a configured number of any type, or 0.
func wholeNumber(v any) int {
	n, _ := strconv.ParseFloat(fmt.Sprint(v), 64)
	return int(n)
}

func systemText(req workers.Request) string {
	if len(req.Messages) == 0 || req.Messages[0].Role != workers.RoleSystem {
		return ""
	}
	return req.Messages[0].Text
}

// system splits the system message at a breakpoint, which covers the tools too. No block may be blank.
func (m *Messages) system(req workers.Request) []anthropic.TextBlockParam {
	text := systemText(req)
	if blankText(text) {
		return nil
	}
	if !m.caches() {
		return []anthropic.TextBlockParam{{Text: text}}
	}
	shared, own := cutShared(text, req.Shared)
	if blankText(shared) {
		shared, own = text, ""
	}
	blocks := []anthropic.TextBlockParam{{Text: shared, CacheControl: anthropic.NewCacheControlEphemeralParam()}}
	if !blankText(own) {
		blocks = append(blocks, anthropic.TextBlockParam{Text: own})
	}
	return blocks
}

func blankText(text string) bool { return strings.TrimSpace(text) == "" }

// messagesTool keeps a schema's keys in their order, which the SDK's type would not.
type messagesTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
}

func (m *Messages) tools(specs []workers.ToolSpec) []messagesTool {
	tools := make([]messagesTool, len(specs))
	for i, spec := range specs {
		tools[i] = messagesTool{spec.Name, spec.Description, m.endpoint.parameters(spec)}
	}
	return tools
}
