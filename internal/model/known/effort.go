package known

import (
	"path"
	"slices"
	"strings"
)

// Reasoning says how a model's reasoning can be set.
type Reasoning struct {
	// levels are the efforts that it takes, lowest first. Without "none" it cannot stop reasoning.
	levels string
	// OnlySwitch says that its vendor takes no level, and NoSwitch that its vendor takes nothing else.
	OnlySwitch, NoSwitch bool
}

// reasoners go by the start of a model's name, and the first match counts. They have the source and date of [vendors].
// Claude is left to the adapter for its protocol.
var reasoners = []struct {
	names string
	Reasoning
}{
	{"gpt-5.2-pro gpt-5.4-pro gpt-5.5-pro", Reasoning{levels: "medium high xhigh"}},
	{"gpt-5.1", Reasoning{levels: "none low medium high"}},
	{"gpt-5.2 gpt-5.3 gpt-5.4 gpt-5.5 grok-4.3", Reasoning{levels: "none low medium high xhigh"}},
	{"gpt-5.6-luna gpt-5.6-sol gpt-5.6-terra gpt-6-luna gpt-6-sol gpt-6.1-terra", Reasoning{levels: "none low medium high xhigh max"}},
	{"gpt-5.6-cyber gpt-6-astra gpt-6-cyber gpt-6.1-sol gpt-6.2 gpt-6.3", Reasoning{levels: "low medium high xhigh max"}},
	{"gemini-3-flash gemini-3.1-flash gemini-3.5 gemini-3.6", Reasoning{levels: "minimal low medium high"}},
	{"gemini-3 gemini-4-argon gemini-4-carbon gpt-oss mistral-large-4 mistral-large-latest", Reasoning{levels: "low medium high"}},
	{"gemini-4 grok-4.5 grok-4.6 grok-4.7", Reasoning{levels: "low medium high xhigh"}},
	{"deepseek-v4-pro", Reasoning{levels: "none high max"}},
	{"deepseek-flash deepseek-v4", Reasoning{levels: "none low high max"}},
	{"glm-5.3 glm-5.4 mistral-5", Reasoning{levels: "low high max"}},
	{"kimi-k2.7-code", Reasoning{levels: "minimal low medium high xhigh max", OnlySwitch: true}},
	{"kimi-k3", Reasoning{levels: "low high max", NoSwitch: true}},
	{"qwen3.8-27b", Reasoning{levels: "none low medium high"}},
	{"qwen3.8-flash qwen3.8-max", Reasoning{levels: "none low medium xhigh"}},
	{"qwen4-max", Reasoning{levels: "none low high xhigh"}},
	{"magistral-medium mistral-medium mistral-small", Reasoning{levels: "none high"}},
	{"codestral ministral mistral-large-2512", Reasoning{}},
}

// ReasoningOf returns what the table says of a model's reasoning, under any prefix, and whether it says anything.
func ReasoningOf(id string) (Reasoning, bool) {
	name := strings.ToLower(path.Base(id))
	for _, row := range reasoners {
		for start := range strings.FieldsSeq(row.names) {
			if strings.HasPrefix(name, start) {
				return row.Reasoning, true
			}
		}
	}
	return Reasoning{}, false
}

// Nearest returns the model's lowest level that is at least effort, or else its highest.
// It is "" for a model that does not reason.
func (r Reasoning) Nearest(effort string) string {
	scale := []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	nearest := ""
	for nearest = range strings.FieldsSeq(r.levels) {
		if slices.Index(scale, nearest) >= slices.Index(scale, effort) {
			break
		}
	}
	return nearest
}
