package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/muster/muster/internal/provider/adapter"
	"github.com/muster/muster/internal/provider/local"
)

const howToGetAModel = `  On this machine, with no key:  muster run --model local "TASK"
                                 (needs llama.cpp, and downloads 2.5 GB once)
  At OpenAI:                     set OPENAI_API_KEY, and pass --model NAME
  At any compatible server:      muster run --base-url URL --model NAME "TASK"
To keep the choice, set MUSTER_MODEL, or model: in muster.yaml`

// verbatim reports whether --base-url takes the name, whatever its prefix.
func (p *Pool) verbatim(name string) bool { return p.Config.BaseURL != "" && name == p.Config.Model }

// Knows reports whether the configuration accounts for the named model, and it can be reached.
func (p *Pool) Knows(name string) bool {
	prefix, _, _ := strings.Cut(name, "/")
	_, listed := p.Config.Models[name]
	_, provided := p.Config.Providers[prefix]
	_, err := p.route(name)
	return p.Supplied[name] != nil || name == p.Config.Model || listed && local.Is(name) || (listed || provided) && err == nil
}

// route finds the server that a model name stands for.
func (p *Pool) route(name string) (adapter.Config, error) {
	if name == "" {
		return adapter.Config{}, errors.New("no model is configured. Choose one:\n" + howToGetAModel)
	}
	prefix, rest, _ := strings.Cut(name, "/")
	if provider, ok := p.Config.Providers[prefix]; ok && rest != "" && !p.verbatim(name) {
		key := "providers." + prefix
		endpoint := adapter.Config{BaseURL: provider.BaseURL, Key: p.key(provider.KeyEnv), KeyEnv: provider.KeyEnv, Model: rest, Headers: provider.ExpandHeaders(p.Env), IdleTimeout: provider.Timeout}
		for _, variable := range provider.Variables() {
			if p.key(variable) == "" {
				return endpoint, fmt.Errorf("the model %s needs a key; set %s", name, variable)
			}
		}
		return endpoint, checkURL(endpoint.BaseURL, fmt.Sprintf("%s: %s.base_url", cmp.Or(p.Config.Origins[key+".base_url"], p.Config.Origins[key]), key))
	}

	endpoint := adapter.Config{Key: p.key("OPENAI_API_KEY"), KeyEnv: "OPENAI_API_KEY", Model: name}
	switch {
	case p.Config.BaseURL != "":
		endpoint.BaseURL = p.Config.BaseURL
		return endpoint, checkURL(endpoint.BaseURL, "--base-url")
	case p.Env.Get("OPENAI_BASE_URL") != "":
		endpoint.BaseURL = p.Env.Get("OPENAI_BASE_URL")
		return endpoint, checkURL(endpoint.BaseURL, "OPENAI_BASE_URL")
	case endpoint.Key == "":
		return endpoint, fmt.Errorf("there is no server or key for the model %q. Choose one:\n%s", name, howToGetAModel)
	}
	return endpoint, nil
}

// key forgives the line end that comes with a key read from a file.
func (p *Pool) key(variable string) string { return strings.TrimSpace(p.Env.Get(variable)) }

func checkURL(address, setting string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("%s must be an http or https address, such as http://localhost:8080/v1", setting)
	}
	return nil
}
