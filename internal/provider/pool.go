// Package provider turns the model names of a configuration into ready models.
package provider

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/provider/local"
	"github.com/muster/muster/internal/provider/openai"
	"github.com/muster/muster/internal/provider/repair"
	"github.com/muster/muster/internal/provider/retry"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/workers"
)

// Pool holds the models of one configuration, so that agents share connections and servers.
// Add and Start are not safe for concurrent use; Get is, once Start has returned.
type Pool struct {
	Config *configs.Config
	Env    configs.Env
	// Supplied models are used in place of any provider's.
	Supplied map[string]workers.Model
	// Progress shows the download and start of a local model.
	Progress io.Writer
	Log      zerolog.Logger
	// Notify, if set, is told once when a fallback takes over from a model, and when that model is back.
	// Any goroutine may call it.
	Notify func(text string)

	models  map[string]workers.Model
	waiting []string // local models that are not started yet
	servers []*local.Server
	client  *http.Client
}

// Add checks that the named model can be reached, as far as is known without a request.
func (p *Pool) Add(name string) error {
	if _, ok := p.models[name]; ok {
		return nil
	}
	if p.models == nil {
		p.models, p.client = map[string]workers.Model{}, openai.NewHTTPClient()
	}
	switch {
	case p.Supplied[name] != nil:
		p.put(name, p.Supplied[name])
	case local.Is(name) && !p.verbatim(name):
		if err := local.Check(p.localOptions(name)); err != nil {
			return err
		}
		p.models[name], p.waiting = nil, append(p.waiting, name)
	default:
		endpoint, err := p.route(name)
		if err != nil {
			return err
		}
		p.connect(name, endpoint)
	}
	return nil
}

// Start downloads and starts the local models that were added.
func (p *Pool) Start(ctx context.Context) error {
	for ; len(p.waiting) > 0; p.waiting = p.waiting[1:] {
		name := p.waiting[0]
		server, err := local.Start(ctx, p.localOptions(name))
		if err != nil {
			return err
		}
		p.servers = append(p.servers, server)
		p.connect(name, openai.Config{BaseURL: server.BaseURL, Key: server.Key, Model: server.Name})
	}
	return nil
}

// Get returns a model that was added.
func (p *Pool) Get(name string) workers.Model { return p.models[name] }

// Close stops the local servers and drops idle connections.
func (p *Pool) Close() error {
	if p.client != nil {
		p.client.CloseIdleConnections()
	}
	var errs []error
	for _, server := range p.servers {
		errs = append(errs, server.Close())
	}
	return errors.Join(errs...)
}

func (p *Pool) localOptions(name string) local.Options {
	return local.Options{Model: name, CacheDir: p.Env.CacheDir(), Context: p.Config.Models[name].Context, Getenv: p.Env.Get, Progress: p.Progress}
}

func (p *Pool) connect(name string, endpoint openai.Config) {
	endpoint.HTTPClient = p.client
	p.put(name, openai.NewChat(endpoint))
}

func (p *Pool) put(name string, model workers.Model) {
	model = retry.Wrap(model, retry.Policy{OnRetry: func(err error, attempt int, wait time.Duration) {
		p.Log.Warn().Str("model", name).Int("attempt", attempt).Stringer("wait", wait.Round(100*time.Millisecond)).Msg("retrying: " + secret.Redactor(p.Secrets())(err.Error()))
	}})
	p.models[name] = repair.Wrap(tune(model, p.Config.Models[name]))
}
