package adapter

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// openaiFields returns the request fields that chat completions and Responses have in common.
// The model is among them because the SDK refuses settings by a model's name, whichever server it is on.
func (e *endpoint) openaiFields(req workers.Request) map[string]any {
	fields := map[string]any{"model": e.Model, "stream": true}
	if req.Temperature != nil && !e.Quirks.NoTemperature && !e.traits.claude() {
		fields["temperature"] = *req.Temperature
	}
	cannotForce := req.ToolChoice == workers.ChoiceRequired && !e.forcible(req)
	if len(req.Tools) > 0 && req.ToolChoice != workers.ChoiceAuto && !cannotForce {
		fields["tool_choice"] = req.ToolChoice
	}
	if _, chosen := e.Body["prompt_cache_key"]; !chosen && e.Quirks.Cache == configs.CacheKey {
		fields["prompt_cache_key"] = promptCacheKey(req)
	}
	if e.Flex {
		fields["service_tier"] = configs.TierFlex
	}
	return fields
}

// forcible reports whether the model can be made to call a tool. Claude keeps its limits behind a gateway.
func (e *endpoint) forcible(req workers.Request) bool {
	if !e.traits.claude() {
		return true
	}
	return e.traits.forcible && !e.thinks(req)
}

// thinks reports whether the request's effort turns thinking on or, if it has none, the configured body may.
func (e *endpoint) thinks(req workers.Request) bool {
	if req.Effort == "" {
		return e.Body["reasoning"] != nil || e.Body["reasoning_effort"] != nil || e.Body["thinking"] != nil
	}
	return req.Effort != "none" && e.Quirks.Effort != "off"
}

// bodyObjectWith returns a copy of the object that Body has under name, if any, with one member set.
func (e *endpoint) bodyObjectWith(name, member string, value any) map[string]any {
	object := map[string]any{}
	if configured, ok := e.Body[name].(map[string]any); ok {
		maps.Copy(object, configured)
	}
	object[member] = value
	return object
}

// parameters returns a tool's schema as the server takes it.
func (e *endpoint) parameters(t workers.ToolSpec) json.RawMessage {
	switch {
	case len(t.Schema) == 0:
		return json.RawMessage(`{"type":"object","properties":{}}`)
	case e.Quirks.PlainSchemas:
		return plainSchema(t.Schema)
	default:
		return t.Schema
	}
}

// promptCacheKey is equal for conversations that share a prefix, which routes them to one cache.
func promptCacheKey(req workers.Request) string {
	h := sha256.New()
	for _, t := range req.Tools {
		fmt.Fprintf(h, "%s\x00%s\x00%s\x00", t.Name, t.Description, []byte(t.Schema))
	}
	shared, _ := cutShared(systemText(req), req.Shared)
	fmt.Fprint(h, shared)
	return fmt.Sprintf("muster-%x", h.Sum(nil)[:16])
}

// cutShared splits a system message at [workers.Request.Shared], or just before if that is inside a character.
func cutShared(system string, n int) (shared, own string) {
	if n <= 0 || n >= len(system) {
		return system, ""
	}
	n = text.RuneStart(system, n)
	return system[:n], system[n:]
}

// cutCacheable is cutShared for servers that refuse a blank part: a blank shared part takes in the rest.
func cutCacheable(system string, n int) (shared, own string) {
	shared, own = cutShared(system, n)
	if !hasText(shared) {
		return system, ""
	}
	return shared, own
}
