package provider

import (
	"cmp"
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
	// listTime is the wait for a list of models that the user asked for, and glanceTime for any other.
	listTime, glanceTime = 20 * time.Second, 3 * time.Second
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
	most := checkTokens
	if m.settings.MaxOutputTokens > 0 {
		most = min(most, m.settings.MaxOutputTokens)
	}
	reply, err := repair.Wrap(m.adapter).Generate(ctx, m.tune(workers.Request{
		Settings: workers.Settings{MaxOutputTokens: most},
		Messages: []workers.Message{{Role: workers.RoleUser, Text: "Call the read tool with the path README.md."}},
		Tools: []workers.ToolSpec{{Name: "read", Description: "Read a file.",
			Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`)}},
	}))
	if err != nil {
		return errors.New(p.redact(cmp.Or(context.Cause(ctx), err).Error()))
	}
	m.answered.Store(true)
	m.window(ctx)
	if len(reply.Message.Calls) == 0 {
		advice := "Turn tool calling on at the server, set models." + name + ".force_first_call, or choose another model"
		if m.route.BaseURLEnv == "OLLAMA_HOST" || m.inspect(ctx).Truncates { // Ollama ignores tool_choice
			advice = "Choose a model that Ollama lists with tools, or a larger one"
		}
		return fmt.Errorf("it answers, but wrote %q in place of a tool call. %s",
			text.Clip(text.OneLine(p.redact(reply.Message.Text)), 80), advice)
	}
	return nil
}

// Usable returns the full names of the models that the configuration and the environment give
// access to. A provider that is in the table is not asked for its list, unless it is named in ask.
// Only the failure of one that is named there is an error.
func (p *Pool) Usable(ctx context.Context, ask []string) (names []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(p.Config.Providers)) {
		r, err := p.routeVia(name, "")
		if asked := slices.Contains(ask, name); err != nil || !asked && (len(ask) > 0 || !p.inUse(name)) {
			continue
		}
		ids := known.Models(r.endpoint.Host())
		if len(ask) > 0 || len(ids) == 0 && !r.ListsPrices {
			listed, err := p.list(ctx, r, len(ask) > 0)
			if err != nil && len(ask) > 0 {
				return nil, fmt.Errorf("cannot list the models of %s: %s", name, p.redact(err.Error()))
			}
			if len(listed) > 0 {
				ids = listed
			}
		}
		if len(ids) == 0 && len(ask) == 0 && r.DefaultModel != "" {
			ids = []string{r.DefaultModel}
		}
		for _, id := range ids {
			names = append(names, name+"/"+id)
		}
	}
	for _, name := range slices.Concat([]string{p.Config.Model, "local"}, p.Config.Fallback, slices.Sorted(maps.Keys(p.Config.Models))) {
		_, err := p.route(name)
		if p.isLocal(name) {
			err = local.Check(p.localOptions(name))
		}
		if err == nil && len(ask) == 0 && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

func (p *Pool) list(ctx context.Context, r route, asked bool) ([]string, error) {
	wait := glanceTime
	if asked {
		wait = listTime
	}
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("it did not answer within %s", wait))
	defer cancel()
	r.endpoint.HTTPClient = p.httpClient()
	return adapter.List(ctx, r.API, r.endpoint)
}
