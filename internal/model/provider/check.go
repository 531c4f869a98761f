package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/model/adapter"
	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/model/local"
	"github.com/muster/muster/internal/model/repair"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	// checkTime lets a local server load its model.
	checkTime = 3 * time.Minute
	// checkTokens lets a reasoning model think a little before it calls.
	checkTokens = 2000
	// listTime is the wait for a list of models that the user asked for, which is worth waiting for.
	listTime = 20 * time.Second
	// quickListTime is the wait for any other, so that a server that is off holds nothing up.
	quickListTime = 3 * time.Second
)

// ErrNotStarted is the result of checking a local model that may have to be downloaded.
var ErrNotStarted = errors.New("llama-server is installed; the model was not tried, since that may start a download")

// Check makes one tiny request to the named model, and returns nil if it answers with a tool call.
func (p *Pool) Check(ctx context.Context, name string) error {
	if p.isLocal(name) && !strings.HasSuffix(strings.ToLower(name), ".gguf") {
		if err := local.Check(p.localOptions(name)); err != nil {
			return err
		}
		return ErrNotStarted
	}
	if err := p.Add(name); err != nil {
		return err
	}
	if err := p.Start(ctx); err != nil {
		p.waiting = nil
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, checkTime, fmt.Errorf("it did not answer within %s", checkTime))
	defer cancel()
	m := p.members[name]
	reply, err := repair.Wrap(m.adapter).Generate(ctx, m.checkRequest())
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return errors.New(p.redact(err.Error()))
	}
	m.answered.Store(true)
	m.window(ctx) // so that Facts has it
	if len(reply.Message.Calls) > 0 {
		return nil
	}
	advice := "Turn tool calling on at the server, set models." + name + ".force_first_call, or choose another model"
	if m.route.BaseURLEnv == "OLLAMA_HOST" || m.inspect(ctx).Truncates { // Ollama ignores tool_choice
		advice = "Choose a model that Ollama lists with tools, or a larger one"
	}
	wrote := text.Clip(text.OneLine(p.redact(reply.Message.Text)), 80)
	return fmt.Errorf("it answers, but wrote %q in place of a tool call. %s", wrote, advice)
}

// checkRequest asks for one tool call.
func (m *member) checkRequest() workers.Request {
	limit := checkTokens
	if m.settings.MaxOutputTokens > 0 {
		limit = min(limit, m.settings.MaxOutputTokens)
	}
	return m.tune(workers.Request{
		Settings: workers.Settings{MaxOutputTokens: limit},
		Messages: []workers.Message{{Role: workers.RoleUser, Text: "Call the read tool with the path README.md."}},
		Tools: []workers.ToolSpec{{
			Name:        "read",
			Description: "Read a file.",
			Schema:      json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`),
		}},
	})
}

// Usable returns the full names of the models that the configuration and the environment give
// access to. If ask names providers, it returns only their models, as their servers list them.
// Only then is a failure to get a list an error.
func (p *Pool) Usable(ctx context.Context, ask []string) ([]string, error) {
	if len(ask) > 0 {
		return p.modelsOf(ctx, ask)
	}
	var names []string
	for _, provider := range slices.Sorted(maps.Keys(p.Config.Providers)) {
		r, err := p.routeVia(provider, "")
		if err == nil && p.inUse(provider) {
			names = append(names, fullNames(provider, p.mainModels(ctx, r))...)
		}
	}
	configured := slices.Concat([]string{p.Config.Model, "local"}, p.Config.Fallback, slices.Sorted(maps.Keys(p.Config.Models)))
	for _, name := range configured {
		if p.reachable(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// modelsOf asks the servers of these providers for their models. The table stands in for one that lists none.
func (p *Pool) modelsOf(ctx context.Context, providers []string) ([]string, error) {
	var names []string
	for _, provider := range slices.Sorted(maps.Keys(p.Config.Providers)) {
		r, err := p.routeVia(provider, "")
		if err != nil || !slices.Contains(providers, provider) {
			continue
		}
		ids, err := p.list(ctx, r, listTime)
		if err != nil {
			return nil, fmt.Errorf("cannot list the models of %s: %s", provider, p.redact(err.Error()))
		}
		if len(ids) == 0 {
			ids = known.Models(r.endpoint.Host())
		}
		names = append(names, fullNames(provider, ids)...)
	}
	return names, nil
}

// mainModels returns a provider's models in the table, or else those that its server lists, or else its default.
func (p *Pool) mainModels(ctx context.Context, r route) []string {
	ids := known.Models(r.endpoint.Host())
	if len(ids) == 0 && !r.ListsPrices { // a router, which lists prices, has hundreds of models
		ids, _ = p.list(ctx, r, quickListTime) // a server that is off lists none
	}
	if len(ids) == 0 && r.DefaultModel != "" {
		return []string{r.DefaultModel}
	}
	return ids
}

func fullNames(provider string, ids []string) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = provider + "/" + id
	}
	return names
}

// reachable reports whether the named model has all that it needs, as far as is known without a request.
func (p *Pool) reachable(name string) bool {
	if p.isLocal(name) {
		return local.Check(p.localOptions(name)) == nil
	}
	_, err := p.route(name)
	return err == nil
}

func (p *Pool) list(ctx context.Context, r route, wait time.Duration) ([]string, error) {
	if r.Cloud != "" {
		return cloudModels(r.Cloud), nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("it did not answer within %s", wait))
	defer cancel()
	r.endpoint.HTTPClient = p.httpClient()
	return adapter.List(ctx, r.API, r.endpoint)
}
