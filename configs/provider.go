package configs

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The values of [Provider.API]. The empty one is APIChat.
const (
	APIChat      = "chat"
	APIResponses = "responses"
	APIAnthropic = "anthropic"
)

// The values of [Provider.Cloud].
const (
	CloudBedrock = "bedrock"
	CloudVertex  = "vertex"
)

// Provider is a model server.
type Provider struct {
	Extends      string            `yaml:"extends" doc:"A preset, or a provider of an earlier file, whose values this one starts from."`
	API          string            `yaml:"api" enum:"chat|responses|anthropic" doc:"The protocol that it speaks."`
	Cloud        string            `yaml:"cloud" enum:"bedrock|vertex" doc:"The cloud that serves Claude. Without a key, requests carry your credentials for that cloud."`
	Region       string            `yaml:"region" doc:"The cloud's region, in place of the one in the environment."`
	Project      string            `yaml:"project" doc:"The Google Cloud project, in place of the one in the environment."`
	BaseURL      string            `yaml:"base_url" doc:"Its address, usually ending in /v1."`
	BaseURLEnv   string            `yaml:"base_url_env" doc:"A variable that holds its address, unless a file sets base_url."`
	BasePath     string            `yaml:"base_path" doc:"The path to add to an address that has none."`
	KeyEnv       string            `yaml:"key_env" doc:"The environment variable that holds its key."`
	KeyEnvAlso   string            `yaml:"key_env_also" doc:"A variable to take the key from when key_env's is empty."`
	KeyOptional  bool              `yaml:"key_optional" doc:"It may need no key."`
	DefaultModel string            `yaml:"default_model" doc:"The model to use when its key is the only one in the environment."`
	Headers      map[string]string `yaml:"headers" doc:"Sent with every request, and kept as secret as the key. ${NAME} is that variable's value."`
	Body         map[string]any    `yaml:"body" doc:"More fields for every request. null removes one that muster would send."`
	Timeout      time.Duration     `yaml:"timeout" doc:"How long it may send nothing before the request is tried again."`
	Parallel     int               `yaml:"parallel" min:"0" doc:"The most requests at once; 0 leaves that to the server."`
	Free         bool              `yaml:"free" doc:"Its models cost nothing."`
	ListsPrices  bool              `yaml:"lists_prices" doc:"Its list of models has their prices, in OpenRouter's form, and is fetched before the first request."`
	FlexPrice    float64           `yaml:"flex_price" min:"0" max:"1" doc:"The share of the standard price that its flex tier costs; 0 says that it has no such tier."`
	Quirks       Quirks            `yaml:"quirks" doc:"Where it departs from its protocol."`
}

// The values of [Quirks.Reasoning] and [Quirks.Cache].
const (
	ReasoningAlways  = "always"
	ReasoningNever   = "never"
	CacheOff         = "off"
	CacheKey         = "key"
	CacheBreakpoints = "breakpoints"
)

// TierFlex is the value of [Model.Tier] that asks for a provider's spare capacity.
const TierFlex = "flex"

// Quirks are the ways in which a server departs from its protocol. The zero value suits most.
type Quirks struct {
	KeyHeader        string `yaml:"key_header" doc:"The header that takes the key, in place of Authorization: Bearer."`
	MaxTokensField   string `yaml:"max_tokens_field" enum:"max_tokens|max_completion_tokens" doc:"The chat field for the output cap."`
	Effort           string `yaml:"effort" enum:"reasoning_effort|reasoning|thinking|enable_thinking|off" doc:"The chat field for a type's effort."`
	Reasoning        string `yaml:"reasoning" enum:"as_sent|always|never" doc:"Whether chat reasoning goes back: as it came, as reasoning_content on every reply, or not at all."`
	ForeignSignature string `yaml:"foreign_signature" doc:"Stands in for the thought signature of a call that another model made."`
	CallIDLength     int    `yaml:"call_id_length" min:"0" max:"40" doc:"Call ids must be exactly this many letters and digits."`
	PlainSchemas     bool   `yaml:"plain_schemas" doc:"Tool schemas may use only the basic keywords."`
	ReplyAfterTool   bool   `yaml:"reply_after_tool" doc:"A user message may not directly follow a tool result or another user message."`
	NeedsCap         bool   `yaml:"needs_cap" doc:"Every request needs an output cap, because its own is too low or too high."`
	OllamaSampling   bool   `yaml:"ollama_sampling" doc:"It ignores the model's own temperature and top_p, so muster reads them from /api/show and sends them."`
	NoTemperature    bool   `yaml:"no_temperature" doc:"It refuses a temperature."`
	Cache            string `yaml:"cache" enum:"off|key|breakpoints" doc:"How to ask for caching. The default is breakpoints for the anthropic protocol, and otherwise off."`
	ShortCache       bool   `yaml:"short_cache" doc:"Never ask for the cache that lasts an hour."`
	CacheModels      string `yaml:"cache_models" doc:"Ask only for the models whose names begin so."`
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// insideBraces returns the NAME of ${NAME}.
func insideBraces(ref string) string { return ref[len("${") : len(ref)-len("}")] }

// Variables names the environment variables whose values may go to the provider.
func (p Provider) Variables() []string {
	names := slices.DeleteFunc([]string{p.KeyEnv, p.KeyEnvAlso}, func(name string) bool { return name == "" })
	return append(names, p.HeaderVariables()...)
}

// HeaderVariables names the environment variables that Headers refer to.
func (p Provider) HeaderVariables() (names []string) {
	for _, header := range slices.Sorted(maps.Keys(p.Headers)) {
		for _, match := range variable.FindAllStringSubmatch(p.Headers[header], -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// ExpandHeaders returns Headers with the variables' values put in.
func (p Provider) ExpandHeaders(env Env) map[string]string {
	headers := map[string]string{}
	for name, value := range p.Headers {
		headers[name] = variable.ReplaceAllStringFunc(value, func(ref string) string {
			return strings.TrimSpace(env.Get(insideBraces(ref)))
		})
	}
	return headers
}
