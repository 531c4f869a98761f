package provider

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/model/adapter"
	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/model/local"
	"github.com/muster/muster/internal/text"
)

// publishers begin model ids at gateways and local servers, and are close to a preset's name without being a slip.
var publishers = []string{"ai", "qwen", "x-ai", "z-ai", "llama", "mistralai", "moonshotai", "deepseek-ai", "openbmb", "vertex_ai", "lm_studio"}

// shortNames are what Claude Code's files call models. No vendor takes them.
var shortNames = []string{"sonnet", "opus", "haiku", "fable", "inherit"}

// JudgeName says what is wrong with a model's name, whatever keys are set, or returns "".
// A request carries the user's code, so [Pool.Add] refuses a name that would go to a vendor for whom it is plainly
// not meant. It refuses none for the user's own server, which may have any name: there, a problem is only a likely slip.
func (p *Pool) JudgeName(name string) (problem string, refused bool) {
	if name == "" || p.Supplied[name] != nil || local.Is(name) || p.usesBaseURLFlag(name) {
		return "", false
	}
	prefix, model, hasPrefix := strings.Cut(name, "/")
	_, isProvider := p.Config.Providers[prefix]
	isProvider = isProvider && model != ""
	address := p.defaultAddress(name)
	if isProvider {
		address, _ = p.address(prefix)
	}
	host := adapter.Config{BaseURL: address}.Host()
	atVendor := len(known.Models(host)) > 0
	_, listed := p.Config.Models[name]
	near := p.nearProvider(prefix)
	misspelt := p.MisspellsProvider(name)
	switch {
	case listed && host != "api.openai.com": // the user vouches for it; OpenAI is only the last resort
		return "", false
	case slices.Contains(shortNames, strings.TrimPrefix(strings.ToLower(name), "anthropic/")):
		problem = fmt.Sprintf("the model %q is a short name of Claude Code's; write PROVIDER/NAME as muster models lists it", name)
	case isProvider, !misspelt && known.MayServe(host, name):
		return "", false
	case near != "" && atVendor:
		problem = fmt.Sprintf("there is no server for the model %q; did you mean %s/%s? muster models lists what is usable", name, near, cmp.Or(model, "MODEL"))
	case misspelt:
		problem = fmt.Sprintf("the model %q looks like a slip for %s/%s", name, near, model)
	case hasPrefix:
		problem = fmt.Sprintf("there is no server or key for the model %q, since no provider is named %q. Add providers.%[2]s with its base_url and key_env", name, prefix)
	default:
		problem = fmt.Sprintf("there is no server or key for the model %q. Name it as PROVIDER/%[1]s, or set OPENAI_BASE_URL to its server", name)
	}
	if !atVendor {
		problem += fmt.Sprintf(". If your server has that name, list it: models: {%q: {}}", name)
	}
	return problem, atVendor
}

// MisspellsProvider reports whether a model's name begins with what is nearly a provider's, but is none.
func (p *Pool) MisspellsProvider(name string) bool {
	prefix, _, hasPrefix := strings.Cut(name, "/")
	_, isProvider := p.Config.Providers[prefix]
	return hasPrefix && !isProvider && p.nearProvider(prefix) != "" && !slices.Contains(publishers, strings.ToLower(prefix))
}

func (p *Pool) nearProvider(prefix string) string {
	return text.Closest(prefix, slices.Sorted(maps.Keys(p.Config.Providers)))
}

// defaultAddress returns where [Pool.defaultRoute] leads, once the keys are set.
func (p *Pool) defaultAddress(name string) string {
	vendors, _ := p.address(cmp.Or(presetAt(known.Host(name)), "openai"))
	return cmp.Or(p.Config.BaseURL, p.Env.Get("OPENAI_BASE_URL"), vendors)
}

// defaultRoute returns the route for a name that does not start with a provider's:
// to the user's own default server, or else to the model's vendor, or else to OpenAI.
func (p *Pool) defaultRoute(name string) (route, error) {
	r := route{
		Provider: configs.Provider{FlexPrice: 1}, // only the server can say whether it has that tier
		endpoint: adapter.Config{Key: p.key("OPENAI_API_KEY"), KeyEnv: "OPENAI_API_KEY", Model: name},
	}
	switch vendor := presetAt(known.Host(name)); {
	case p.Config.BaseURL != "":
		r.endpoint.BaseURL = p.Config.BaseURL
		return r, checkURL(r.endpoint.BaseURL, "--base-url")
	case p.Env.Get("OPENAI_BASE_URL") != "":
		r.endpoint.BaseURL = p.Env.Get("OPENAI_BASE_URL")
		return r, checkURL(r.endpoint.BaseURL, "OPENAI_BASE_URL")
	case vendor != "" && vendor != "openai":
		return p.routeVia(vendor, name)
	case r.endpoint.Key != "":
		return p.routeVia("openai", name)
	default:
		return r, fmt.Errorf("there is no server or key for the model %q. Choose one:\n%s", name, howToGetAModel)
	}
}
