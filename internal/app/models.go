package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/model/provider"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// newPool returns a pool without models. A question about models gets its own, so that it neither
// stops a local model that runs use, nor leaves one for them to start.
func newPool(o Options) *provider.Pool {
	return &provider.Pool{Config: o.Config, Env: o.Env, Supplied: o.Models, Progress: o.Progress, Log: o.Log}
}

// chooseModel gives a configuration without a default model that of the only key in the environment.
func (p *Project) chooseModel() {
	if p.opts.Config.Model != "" {
		return
	}
	model, variable, err := p.models.Default()
	p.noDefault = err
	if model == "" {
		return
	}
	config := *p.opts.Config
	config.Model = model
	p.opts.Config = &config
	p.models.Config = &config
	p.chosen = fmt.Sprintf("using %s, since %s is set; --model chooses another", model, variable)
}

// Model returns the name of the default model, or "" if there is none.
func (p *Project) Model() string { return p.opts.Config.Model }

// modelNames returns a type's model, and then those that take over from it.
func (p *Project) modelNames(t agenttypes.Type) []string {
	names := []string{cmp.Or(t.Model, p.opts.Config.Model)}
	fallback := t.Fallback
	if fallback == nil {
		fallback = p.opts.Config.Fallback
	}
	for _, name := range fallback {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// allModelNames returns the models that a type may come to use, on any of its rungs.
func (p *Project) allModelNames(t agenttypes.Type) []string {
	var names []string
	for _, rung := range t.Rungs() {
		if !rung.Outside() {
			names = append(names, p.modelNames(rung)...)
		}
	}
	return names
}

// guided reports whether the seat's model is led through fixed steps, and says so if nobody asked for that.
func (p *Project) guided(seat orchestrator.Seat) bool {
	name := p.modelNames(seat.Type)[0]
	if chosen := p.opts.Config.Models[name].Guided; chosen != nil {
		return *chosen
	}
	if !p.models.SmallAndLocal(name) {
		return false
	}
	seat.Notify(fmt.Sprintf("%s is a small model, so muster guides it through fixed steps; models: {%[1]q: {guided: false}} lets it call tools", name))
	return true
}

// addModel checks that a model can be reached, and held to the run's limits.
func (p *Project) addModel(name string) error {
	if p.opts.keysOptional && p.excuseKey(name) {
		return nil
	}
	if name == "" && p.noDefault != nil {
		return p.noDefault
	}
	if err := p.models.Add(name); err != nil {
		return err
	}
	limited := p.opts.Config.Limits.Cost > 0 || p.opts.Budget != nil && p.opts.Budget.Cost > 0
	if limited && p.models.Price(context.Background(), name) == nil {
		return fmt.Errorf("a cost limit needs the price of the model %[1]s, which is unknown. Set models.%[1]s.price, in US dollars a million tokens:\n"+
			"  models: {%[1]q: {price: {input: 1.0, cached: 0.1, output: 4.0}}}\nor use --max-tokens", name)
	}
	return nil
}

// Models returns what is known of the models that can be used now. With names of
// providers, it returns those that their servers list.
func (p *Project) Models(ctx context.Context, providers ...string) ([]workers.Facts, error) {
	models := newPool(p.opts)
	for _, name := range providers {
		if _, ok := p.opts.Config.Providers[name]; !ok {
			return nil, fmt.Errorf("unknown provider %q; %s", name, text.Choices(name, slices.Sorted(maps.Keys(p.opts.Config.Providers))))
		}
		if err := models.Add(name + "/MODEL"); err != nil {
			return nil, err
		}
	}
	names, err := models.Usable(ctx, providers)
	var facts []workers.Facts
	for _, name := range names {
		facts = append(facts, models.Facts(name))
	}
	return facts, errors.Join(err, models.Close())
}

// ModelCheck is the result of trying one model.
type ModelCheck struct {
	workers.Facts
	// Problem is "" if the model called a tool. Untried says that it is only why no request was made.
	Problem string
	Untried bool
}

// CheckModels makes one tiny request to each model that an agent type uses.
// No limit covers these requests.
func (p *Project) CheckModels(ctx context.Context) (checks []ModelCheck) {
	models := newPool(p.opts)
	defer func() { _ = models.Close() }() // the checks are what matters
	var names []string
	for _, t := range p.types.All() {
		names = append(names, p.allModelNames(t)...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		err := p.noDefault
		if name != "" || err == nil {
			err = models.Check(ctx, name)
		}
		check := ModelCheck{Facts: models.Facts(name), Untried: name == "" || errors.Is(err, provider.ErrNotStarted)}
		if err != nil {
			check.Problem = err.Error()
		}
		checks = append(checks, check)
	}
	return checks
}
