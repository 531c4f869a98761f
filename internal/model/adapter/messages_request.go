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
	// claudeReply is the output cap for a Claude that package known lacks. All from version 4 on take it.
	claudeReply = 32000
	// otherReply is the cap for any other unknown model, and low enough for most.
	otherReply = 8192
	// newestClaude is the version of a Claude whose name has no number.
	newestClaude = 999
	// minBudget is the least thinking that the API accepts.
	minBudget = 1024
)

// thinkingBudgets are the tokens for each effort, on a model without adaptive thinking.
var thinkingBudgets = map[string]int{"minimal": minBudget, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32000}

// claudeVersion matches "claude-opus-4-5", "claude-3-7-sonnet" and "claude-sonnet-5.5", but takes no date for a minor version.
var claudeVersion = regexp.MustCompile(`claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d))?(?:\D|$)`)

// modelTraits say what a model accepts, going by its name.
type modelTraits struct {
	// version is 46 for Claude 4.6, and 0 for another maker's model.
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
		t.version = newestClaude
	}
	t.forcible = t.version <= 50 && !strings.Contains(name, "fable") && !strings.Contains(name, "mythos")
	return t
}

func (t modelTraits) claude() bool   { return t.version > 0 }
func (t modelTraits) adaptive() bool { return t.version >= 46 }

func (m *Messages) caches() bool { return m.Quirks.Cache == configs.CacheBreakpoints }

// cachesForAnHour reports whether req's breakpoints last an hour. It holds for all of them, because
// the API refuses a longer one after a shorter. For that reason a configured one decides.
func (m *Messages) cachesForAnHour(req workers.Request) bool {
	if configured, ok := m.Body["cache_control"].(map[string]any); ok {
		return configured["ttl"] == "1h"
	}
	const firstOnEveryCloud = 45
	return req.LongCache && m.caches() && !m.Quirks.ShortCache && m.traits.version >= firstOnEveryCloud
}

// breakpoint returns the cache_control for req's messages, or "" if nothing is to be cached.
func (m *Messages) breakpoint(req workers.Request) string {
	switch {
	case !m.caches():
		return ""
	case m.cachesForAnHour(req):
		return `{"type":"ephemeral","ttl":"1h"}`
	}
	return `{"type":"ephemeral"}`
}

// request returns all but the history: what the SDK encodes, and the fields that win over
// [Config.Body]. callsWithoutThinking is from the method of [messagesHistory] with that name.
func (m *Messages) request(req workers.Request, callsWithoutThinking bool) (anthropic.MessageNewParams, map[string]any) {
	limit := m.maxTokens(req)
	fields := map[string]any{"model": m.Model, "stream": true, "max_tokens": limit}
	thinking, effort := m.reasoning(req.Effort, limit)
	if thinking["type"] == "enabled" {
		budget := wholeNumber(thinking["budget_tokens"])
		leavesNoReply := budget >= limit
		tooSmall := thinking["budget_tokens"] != nil && budget < minBudget
		tooLate := callsWithoutThinking && m.traits.claude() // Claude refuses to start thinking halfway through a turn
		if leavesNoReply || tooSmall || tooLate {
			thinking = nil
		}
	}
	if thinking != nil {
		fields["thinking"] = thinking
	}
	if effort != "" {
		fields["output_config"] = m.bodyObjectWith("output_config", "effort", effort)
	}
	thinks := thinking != nil && thinking["type"] != "disabled"
	// Anthropic refuses a temperature for every model in the SDK's version of the API.
	if req.Temperature != nil && !m.traits.claude() && !thinks && !m.Quirks.NoTemperature {
		fields["temperature"] = *req.Temperature
	}
	if len(req.Tools) > 0 {
		fields["tools"] = m.tools(req.Tools)
		switch {
		case req.ToolChoice == workers.ChoiceNone:
			fields["tool_choice"] = anthropic.NewToolChoiceNoneParam()
		case req.ToolChoice == workers.ChoiceRequired && m.traits.forcible && !thinks:
			fields["tool_choice"] = anthropic.ToolChoiceAnyParam{}
		}
	}
	return anthropic.MessageNewParams{System: m.system(req)}, fields
}

// maxTokens returns the output cap, which the API requires. It is never more than the request's.
func (m *Messages) maxTokens(req workers.Request) int {
	listed := m.traits.listed
	if req.MaxOutputTokens > 0 {
		return min(req.MaxOutputTokens, cmp.Or(listed.MaxOutputTokens, req.MaxOutputTokens))
	}
	if configured := wholeNumber(m.Body["max_tokens"]); configured > 0 {
		return configured
	}
	switch {
	case listed.MaxOutputTokens > 0:
		return min(listed.MaxOutputTokens, max(listed.Window-req.InputTokens, minBudget))
	case m.traits.version >= 40:
		return claudeReply
	default:
		return otherReply
	}
}

// reasoning returns the thinking field and the effort that stand for a request's effort. Claude is
// never sent disabled thinking: the models that think unasked may refuse it, and the rest need none.
func (m *Messages) reasoning(effort string, limit int) (thinking map[string]any, level string) {
	t := m.traits
	switch {
	case effort == "", m.Quirks.Effort == "off", t.claude() && t.version < 37:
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
		thinking["type"] = "enabled"
		thinking["budget_tokens"] = min(thinkingBudgets[effort], limit/2)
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
	if !hasText(text) {
		return nil
	}
	if !m.caches() {
		return []anthropic.TextBlockParam{{Text: text}}
	}
	shared, own := cutCacheable(text, req.Shared)
	blocks := []anthropic.TextBlockParam{{Text: shared, CacheControl: anthropic.NewCacheControlEphemeralParam()}}
	if m.cachesForAnHour(req) {
		blocks[0].CacheControl.TTL = anthropic.CacheControlEphemeralTTLTTL1h
	}
	if hasText(own) {
		blocks = append(blocks, anthropic.TextBlockParam{Text: own})
	}
	return blocks
}

// messagesTool keeps a schema's keys in their order, which the SDK's type would not.
type messagesTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
}

func (m *Messages) tools(specs []workers.ToolSpec) []messagesTool {
	tools := make([]messagesTool, len(specs))
	for i, spec := range specs {
		tools[i] = messagesTool{Name: spec.Name, Description: spec.Description, Schema: m.parameters(spec)}
	}
	return tools
}
