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
	"github.com/muster/muster/internal/model/local"
)

const howToGetAModel = `  With a provider's key:         set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or another; see muster models
  On this machine, with no key:  muster run --model local "TASK"
                                 (needs llama.cpp, and downloads 6.2 GB once)
  At any compatible server:      muster run --base-url URL --model NAME "TASK"
To keep the choice, set MUSTER_MODEL, or model: in muster.yaml`

// A route says how to reach one model.
type route struct {
	configs.Provider
	endpoint adapter.Config
}

// marksPrefix reports whether requests mark the prefix that siblings share, which the provider charges extra to write.
func (r route) marksPrefix() bool {
	if r.endpoint.Quirks.Cache == configs.CacheBreakpoints {
		return true
	}
	return r.API == configs.APIResponses && r.endpoint.TakesPromptBreakpoint()
}

// usesBaseURLFlag reports whether the name goes as it is to the server of --base-url, whatever its prefix.
func (p *Pool) usesBaseURLFlag(name string) bool {
	return p.Config.BaseURL != "" && name == p.Config.Model
}

// Knows reports whether the configuration accounts for the named model, and it can be reached.
func (p *Pool) Knows(name string) bool {
	if p.Supplied[name] != nil || name == p.Config.Model {
		return true
	}
	_, listed := p.Config.Models[name]
	if listed && local.Is(name) {
		return true
	}
	prefix, _, _ := strings.Cut(name, "/")
	_, err := p.route(name)
	return err == nil && (listed || p.inUse(prefix))
}

// inUse reports whether the user has shown that they have the provider: by its key or address, or in a file.
func (p *Pool) inUse(name string) bool {
	provider, ok := p.Config.Providers[name]
	if !ok {
		return false
	}
	hasKey := p.key(p.keyVariable(name)) != ""
	hasAddress := p.Env.Get(provider.BaseURLEnv) != ""
	inFile := p.Config.Origins["providers."+name] != ""
	servesMainModel := strings.HasPrefix(p.Config.Model, name+"/")
	return hasKey || hasAddress || inFile || servesMainModel
}

// yieldingKeys choose the default only if no other key does, since people who set them for other programs have a default already.
var yieldingKeys = []string{"XAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"}

// Default returns the default model of the only provider whose key is set, and that key's
// variable. With no such key it returns nothing. It is an error if there are several, or if
// the only one is for a provider such as Azure, whose models have the names that the user gave them.
func (p *Pool) Default() (model, variable string, err error) {
	if p.Config.BaseURL != "" {
		return "", "", nil
	}
	names := slices.Sorted(maps.Keys(p.Config.Providers))
	yields := func(name string) bool { return slices.Contains(yieldingKeys, p.keyVariable(name)) }
	model, variable, err = p.defaultAmong(slices.DeleteFunc(slices.Clone(names), yields))
	if model == "" && err == nil {
		return p.defaultAmong(names)
	}
	return model, variable, err
}

func (p *Pool) defaultAmong(providers []string) (model, variable string, err error) {
	var models, variables []string
	var noDefault error
	for _, name := range providers {
		provider := p.Config.Providers[name]
		keyEnv := p.keyVariable(name)
		addressInEnv := p.Env.Get(provider.BaseURLEnv) != ""
		// That variable mostly names some other server, which does not have OpenAI's models.
		notOpenAI := addressInEnv && provider.BaseURLEnv == "OPENAI_BASE_URL"
		if p.key(keyEnv) == "" || notOpenAI {
			continue
		}
		switch {
		case provider.DefaultModel != "":
			models = append(models, name+"/"+provider.DefaultModel)
			variables = append(variables, keyEnv)
		case provider.BaseURL == "" && addressInEnv && provider.Cloud == "":
			noDefault = fmt.Errorf("no model is configured, and %s has no default. Pass --model %[1]s/DEPLOYMENT, or set MUSTER_MODEL to that", name)
		}
	}
	switch len(models) {
	case 0:
		return "", "", noDefault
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
	if problem, refused := p.JudgeName(name); refused {
		return route{}, fmt.Errorf("%s.\nTo get a model:\n%s", problem, howToGetAModel)
	}
	prefix, model, _ := strings.Cut(name, "/")
	_, isProvider := p.Config.Providers[prefix]
	if isProvider && model != "" && !p.usesBaseURLFlag(name) {
		return p.routeVia(prefix, model)
	}
	return p.defaultRoute(name)
}

// routeVia returns the route to a model of the named provider.
func (p *Pool) routeVia(name, model string) (route, error) {
	provider := p.Config.Providers[name]
	address, setting := p.address(name)
	keyEnv := p.keyVariable(name)
	r := route{
		Provider: provider,
		endpoint: adapter.Config{
			BaseURL:     address,
			Key:         p.key(keyEnv),
			KeyEnv:      keyEnv,
			Model:       model,
			Headers:     provider.ExpandHeaders(p.Env),
			Body:        provider.Body,
			IdleTimeout: provider.Timeout,
			Quirks:      provider.Quirks,
		},
	}
	r.endpoint.Quirks.Cache = caching(provider, model)

	// A server in place of the provider's own may want no key, or have it in a header.
	otherServer := setting == provider.BaseURLEnv && provider.BaseURL != ""
	keyOptional := provider.KeyOptional || otherServer
	for _, variable := range append([]string{keyEnv}, provider.HeaderVariables()...) {
		optional := variable == "" || (variable == keyEnv && keyOptional)
		if p.key(variable) == "" && !optional {
			return r, fmt.Errorf("the model %s/%s needs a key; set %s", name, model, variable)
		}
	}
	if provider.Cloud != "" {
		return p.viaCloud(name, r, setting)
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

// address returns a provider's base URL, and the setting that it came from or should come from.
// A base_url in a file wins over the provider's variable, and that over the preset.
func (p *Pool) address(name string) (address, setting string) {
	provider := p.Config.Providers[name]
	key := "providers." + name + ".base_url"
	inFile := p.Config.Origins[key] != ""
	fromEnv := strings.TrimSpace(p.Env.Get(provider.BaseURLEnv))
	if !inFile && provider.BaseURLEnv != "" && (fromEnv != "" || provider.BaseURL == "") {
		return withBasePath(completeHost(fromEnv, provider.BaseURL), provider.BasePath), provider.BaseURLEnv
	}
	setting = key
	if origin := cmp.Or(p.Config.Origins[key], p.Config.Origins["providers."+name]); origin != "" {
		setting = origin + ": " + key
	}
	return withBasePath(provider.BaseURL, provider.BasePath), setting
}

// withBasePath gives an address that has no path the provider's usual one.
func withBasePath(address, basePath string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || strings.Trim(u.Path, "/") != "" || basePath == "" {
		return address
	}
	u.Path = basePath
	return u.String()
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
	for _, variable := range variables {
		if p.key(variable) != "" {
			return variable
		}
	}
	return variables[0]
}

// key returns the variable's value, without the line end that comes with a key read from a file.
func (p *Pool) key(variable string) string { return strings.TrimSpace(p.Env.Get(variable)) }

func checkURL(address, setting string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%s must be an http or https address, such as http://localhost:8080/v1", setting)
	}
	return nil
}
