package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/model/adapter"
	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/model/local"
	"github.com/muster/muster/internal/text"
)

const howToGetAModel = `  With a provider's key:         set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or another; see muster models
  On this machine, with no key:  muster run --model local "TASK"
                                 (needs llama.cpp, and downloads 6.2 GB once)
  At any compatible server:      muster run --base-url URL --model NAME "TASK"
To keep the choice, set MUSTER_MODEL, or model: in muster.yaml`

// A route is the way to one model.
type route struct {
	configs.Provider
	endpoint adapter.Config
}

// marksPrefix reports whether requests mark the prefix that siblings share, which the provider charges extra to write.
func (r route) marksPrefix() bool {
	return r.endpoint.Quirks.Cache == configs.CacheBreakpoints || r.API == configs.APIResponses && r.endpoint.TakesPromptBreakpoint()
}

// verbatim reports whether --base-url takes the name, whatever its prefix.
func (p *Pool) verbatim(name string) bool { return p.Config.BaseURL != "" && name == p.Config.Model }

// Knows reports whether the configuration accounts for the named model, and it can be reached.
func (p *Pool) Knows(name string) bool {
	prefix, _, _ := strings.Cut(name, "/")
	_, listed := p.Config.Models[name]
	_, err := p.route(name)
	return p.Supplied[name] != nil || name == p.Config.Model || listed && local.Is(name) || (listed || p.inUse(prefix)) && err == nil
}

// inUse reports whether the user has shown that they have the provider: by its key or address, or in a file.
func (p *Pool) inUse(name string) bool {
	provider, ok := p.Config.Providers[name]
	return ok && (p.key(p.keyVariable(name)) != "" || p.Env.Get(provider.BaseURLEnv) != "" ||
		p.Config.Origins["providers."+name] != "" || strings.HasPrefix(p.Config.Model, name+"/"))
}

// Default returns the default model of the only provider whose key is set, and that key's
// variable. With no such key it returns nothing, and with several an error.
// So it does for a provider such as Azure, whose models have the names that the user gave them.
func (p *Pool) Default() (model, variable string, err error) {
	var models, variables []string
	var unnamed error
	for _, name := range slices.Sorted(maps.Keys(p.Config.Providers)) {
		provider := p.Config.Providers[name]
		// That variable mostly names some other server, which does not have OpenAI's models.
		elsewhere := provider.BaseURLEnv == "OPENAI_BASE_URL" && p.Env.Get(provider.BaseURLEnv) != ""
		switch variable := p.keyVariable(name); {
		case p.key(variable) == "" || elsewhere || p.Config.BaseURL != "":
		case provider.DefaultModel == "" && provider.BaseURL == "" && p.Env.Get(provider.BaseURLEnv) != "":
			unnamed = fmt.Errorf("no model is configured, and %s has no default. Pass --model %[1]s/DEPLOYMENT, or set MUSTER_MODEL to that", name)
		case provider.DefaultModel != "":
			models, variables = append(models, name+"/"+provider.DefaultModel), append(variables, variable)
		}
	}
	switch len(models) {
	case 0:
		return "", "", unnamed
	case 1:
		return models[0], variables[0], nil
	}
	return "", "", fmt.Errorf("no model is configured, and there are several keys (%s). Pass --model, or set MUSTER_MODEL, to one such as:\n  %s",
		strings.Join(variables, ", "), strings.Join(models, "\n  "))
}

// route finds the server that a model name stands for.
func (p *Pool) route(name string) (route, error) {
	if name == "" {
		return route{}, errors.New("no model is configured. Choose one:\n" + howToGetAModel)
	}
	prefix, rest, _ := strings.Cut(name, "/")
	if _, ok := p.Config.Providers[prefix]; ok && rest != "" && !p.verbatim(name) {
		return p.routeVia(prefix, rest)
	}
	r := route{endpoint: adapter.Config{Key: p.key("OPENAI_API_KEY"), KeyEnv: "OPENAI_API_KEY", Model: name}}
	switch {
	case p.Config.BaseURL != "":
		r.endpoint.BaseURL = p.Config.BaseURL
		return r, checkURL(r.endpoint.BaseURL, "--base-url")
	case p.Env.Get("OPENAI_BASE_URL") != "":
		r.endpoint.BaseURL = p.Env.Get("OPENAI_BASE_URL")
		return r, checkURL(r.endpoint.BaseURL, "OPENAI_BASE_URL")
	}
	switch vendor := presetAt(known.Host(name)); {
	case vendor != "" && vendor != "openai":
		return p.routeVia(vendor, name)
	case r.endpoint.Key != "":
		return p.routeVia("openai", name)
	}
	if near := text.Closest(prefix, slices.Sorted(maps.Keys(p.Config.Providers))); near != "" {
		return r, fmt.Errorf("there is no server for the model %q; did you mean %s/%s? muster models lists what is usable", name, near, cmp.Or(rest, "MODEL"))
	}
	return r, fmt.Errorf("there is no server or key for the model %q. Choose one:\n%s", name, howToGetAModel)
}

func (p *Pool) routeVia(name, model string) (route, error) {
	provider := p.Config.Providers[name]
	address, setting := p.address(name)
	keyEnv := p.keyVariable(name)
	r := route{provider, adapter.Config{
		BaseURL: address, Key: p.key(keyEnv), KeyEnv: keyEnv, Model: model,
		Headers: provider.ExpandHeaders(p.Env), Body: provider.Body, IdleTimeout: provider.Timeout, Quirks: provider.Quirks,
	}}
	r.endpoint.Quirks.Cache = caching(provider, model)
	for _, variable := range append([]string{keyEnv}, provider.HeaderVariables()...) {
		// A server in place of the provider's own may want no key, or have it in a header.
		optional := variable == "" || variable == keyEnv && (provider.KeyOptional || setting == provider.BaseURLEnv && provider.BaseURL != "")
		if p.key(variable) == "" && !optional {
			return r, fmt.Errorf("the model %s/%s needs a key; set %s", name, model, variable)
		}
	}
	return r, checkURL(address, setting)
}

// presets are the providers as they are before any file changes them.
var presets = sync.OnceValue(func() map[string]configs.Provider { return configs.Default().Providers })

// presetAt returns the name of the preset that is hosted at host, or "".
func presetAt(host string) string {
	if host == "" {
		return ""
	}
	for name, preset := range presets() {
		if strings.HasPrefix(preset.BaseURL+"/", "https://"+host+"/") {
			return name
		}
	}
	return ""
}

// caching returns the value of [configs.Quirks.Cache] that holds for one of p's models.
func caching(p configs.Provider, model string) string {
	switch q := p.Quirks; {
	case !strings.HasPrefix(model, q.CacheModels):
		return configs.CacheOff
	case q.Cache == "" && p.API == configs.APIAnthropic:
		return configs.CacheBreakpoints
	default:
		return cmp.Or(q.Cache, configs.CacheOff)
	}
}

// address returns a provider's base URL, and the setting that it came from or should.
func (p *Pool) address(name string) (address, setting string) {
	provider, key := p.Config.Providers[name], "providers."+name
	address, setting = provider.BaseURL, strings.TrimPrefix(cmp.Or(p.Config.Origins[key+".base_url"], p.Config.Origins[key])+": "+key+".base_url", ": ")
	if given := strings.TrimSpace(p.Env.Get(provider.BaseURLEnv)); p.Config.Origins[key+".base_url"] == "" && provider.BaseURLEnv != "" && (given != "" || address == "") {
		address, setting = completeHost(given, provider.BaseURL), provider.BaseURLEnv
	}
	if u, err := url.Parse(address); err == nil && u.Host != "" && strings.Trim(u.Path, "/") == "" && provider.BasePath != "" {
		u.Path = provider.BasePath
		address = u.String()
	}
	return address, setting
}

// completeHost gives a bare host, such as OLLAMA_HOST holds, the scheme and port of the usual address.
func completeHost(address, usual string) string {
	u, err := url.Parse(usual)
	if address == "" || strings.Contains(address, "://") || err != nil || u.Port() == "" {
		return address
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), u.Port())
	}
	return u.Scheme + "://" + address
}

// keyVariable returns the variable that holds a provider's key or, if none does, the one to set.
func (p *Pool) keyVariable(name string) string {
	variables := p.Config.KeyVariables(name)
	return variables[max(0, slices.IndexFunc(variables, func(v string) bool { return p.key(v) != "" }))]
}

// key forgives the line end that comes with a key read from a file.
func (p *Pool) key(variable string) string { return strings.TrimSpace(p.Env.Get(variable)) }

func checkURL(address, setting string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("%s must be an http or https address, such as http://localhost:8080/v1", setting)
	}
	return nil
}
