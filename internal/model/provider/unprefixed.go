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
	"github.com/muster/muster/internal/text"
)

// publishers begin model ids at gateways and local servers, and are close to a preset's name without being a slip.
var publishers = []string{"ai", "qwen", "x-ai", "z-ai", "llama", "mistralai", "moonshotai", "deepseek-ai", "openbmb", "vertex_ai", "lm_studio"}

// routeUnprefixed finds the server for a name that does not start with a provider's.
// A request carries the user's code, so it never goes to a server that the name is plainly not meant for.
func (p *Pool) routeUnprefixed(name string) (route, error) {
	r, err := p.defaultRoute(name)
	if err != nil || p.usesBaseURLFlag(name) {
		return r, err
	}
	prefix, model, hasPrefix := strings.Cut(name, "/")
	near := text.Closest(prefix, slices.Sorted(maps.Keys(p.Config.Providers)))
	_, listed := p.Config.Models[name]
	misspelt := hasPrefix && near != "" && !listed && !slices.Contains(publishers, strings.ToLower(prefix))
	switch {
	case r.endpoint.BaseURL != "" && !misspelt && known.MayServe(r.endpoint.Host(), name):
		return r, nil
	case near != "":
		return r, fmt.Errorf("there is no server for the model %q; did you mean %s/%s? muster models lists what is usable",
			name, near, cmp.Or(model, "MODEL"))
	case hasPrefix:
		return r, fmt.Errorf("there is no server or key for the model %q, since no provider is named %q. "+
			"Add providers.%[2]s with its base_url and key_env, or choose one:\n%s", name, prefix, howToGetAModel)
	default:
		return r, fmt.Errorf("there is no server or key for the model %q. Name it as PROVIDER/%[1]s, or choose one:\n%s", name, howToGetAModel)
	}
}

// defaultRoute returns the route to the user's own default server, or else to the model's vendor, or else to OpenAI.
// It has no address if there is none of these.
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
		return r, nil
	}
}
