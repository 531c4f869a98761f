// Package provider turns the model names of a configuration into ready models.
package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/model/adapter"
	"github.com/muster/muster/internal/model/gate"
	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/model/local"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/workers"
)

// Pool holds the models of one configuration, so that agents share connections and servers.
// Add and Start are not safe for concurrent use; the rest is, once Start has returned.
type Pool struct {
	Config *configs.Config
	Env    configs.Env
	// Supplied models are used in place of any provider's.
	Supplied map[string]workers.Model
	// Progress shows the download and start of a local model.
	Progress io.Writer
	Log      zerolog.Logger
	// Notify, if set, is told once when a fallback takes over from a model, and when that model is back.
	// Calls come from any goroutine, one at a time.
	Notify func(text string)

	members   map[string]*member // nil for a local model that is not started yet
	gates     map[endpointID]*gate.Gate
	waiting   []string // local models that are not started yet
	servers   []*local.Server
	client    *http.Client
	notifying sync.Mutex
}

// endpointID is what a server counts its limits by.
type endpointID struct{ baseURL, key string }

// Add checks that the named model can be reached, as far as is known without a request.
func (p *Pool) Add(name string) error {
	if _, ok := p.members[name]; ok {
		return nil
	}
	if err := p.checkTier(name); err != nil {
		return err
	}
	if p.members == nil {
		p.members = map[string]*member{}
		p.gates = map[endpointID]*gate.Gate{}
	}
	switch {
	case p.Supplied[name] != nil:
		p.addMember(name, p.Supplied[name], new(gate.Gate))
	case p.isLocal(name):
		if err := local.Check(p.localOptions(name)); err != nil {
			return err
		}
		p.members[name] = nil
		p.waiting = append(p.waiting, name)
	default:
		r, err := p.route(name)
		if err != nil {
			return err
		}
		p.connect(name, r)
	}
	return nil
}

// Start downloads and starts the local models that were added.
func (p *Pool) Start(ctx context.Context) error {
	for len(p.waiting) > 0 {
		name := p.waiting[0]
		server, err := local.Start(ctx, p.localOptions(name))
		if err != nil {
			return err
		}
		p.servers = append(p.servers, server)
		p.connect(name, route{endpoint: adapter.Config{BaseURL: server.BaseURL, Key: server.Key, Model: server.Name}})
		p.waiting = p.waiting[1:]
	}
	return nil
}

// Close stops the local servers and drops idle connections.
func (p *Pool) Close() error {
	if p.client != nil {
		p.client.CloseIdleConnections()
	}
	var errs []error
	for _, server := range p.servers {
		errs = append(errs, server.Close())
	}
	p.servers = nil
	return errors.Join(errs...)
}

func (p *Pool) localOptions(name string) local.Options {
	return local.Options{
		Model:    name,
		CacheDir: p.Env.CacheDir(),
		Context:  p.Config.Models[name].Context,
		Getenv:   p.Env.Get,
		Progress: p.Progress,
	}
}

func (p *Pool) isLocal(name string) bool { return local.Is(name) && !p.usesBaseURLFlag(name) }

// connect makes the adapter for a route. Nothing above the adapter depends on the protocol.
func (p *Pool) connect(name string, r route) {
	r.endpoint.Name = name
	r.endpoint.Flex = p.wantsFlex(name)
	r.endpoint.FlexPrice = r.FlexPrice
	r.endpoint.HTTPClient = p.httpClient()
	var model workers.Model
	switch r.API {
	case configs.APIResponses:
		model = adapter.NewResponses(r.endpoint)
	case configs.APIAnthropic:
		model = adapter.NewMessages(r.endpoint)
	default:
		model = adapter.NewChat(r.endpoint)
	}
	g := p.gateFor(r.endpoint)
	if r.Parallel > 0 {
		g.SetMax(r.Parallel)
	}
	m := p.addMember(name, model, g)
	m.route = r
	if r.marksPrefix() {
		m.warmer.least = known.LeastCached(r.endpoint.Model)
	}
}

// gateFor returns the gate that all models with this address and key share.
func (p *Pool) gateFor(endpoint adapter.Config) *gate.Gate {
	id := endpointID{baseURL: strings.TrimRight(endpoint.BaseURL, "/"), key: endpoint.Key}
	if id.key == "" && len(endpoint.Headers) > 0 {
		id.key = fmt.Sprint(endpoint.Headers) // one of them may be the key
	}
	if p.gates[id] == nil {
		p.gates[id] = new(gate.Gate)
	}
	return p.gates[id]
}

func (p *Pool) httpClient() *http.Client {
	if p.client == nil {
		p.client = adapter.NewHTTPClient()
	}
	return p.client
}

func (p *Pool) addMember(name string, model workers.Model, g *gate.Gate) *member {
	m := &member{
		pool:     p,
		name:     name,
		settings: p.Config.Models[name],
		adapter:  model,
		gate:     g,
		facts:    p.newFacts(name),
	}
	p.members[name] = m
	return m
}

func (p *Pool) redact(text string) string { return secret.Redactor(p.Secrets())(text) }

func (p *Pool) notify(text string) {
	if p.Notify == nil {
		return
	}
	p.notifying.Lock()
	defer p.notifying.Unlock()
	p.Notify(p.redact(text))
}
