package provider

import (
	"cmp"
	"context"
	"sync"

	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/model/local"
	"github.com/muster/muster/workers"
)

// Facts returns what is known about the named model without a request: from the
// configuration, then from what its server has said, then from the table.
func (p *Pool) Facts(name string) workers.Facts {
	if m := p.members[name]; m != nil {
		return m.facts.current()
	}
	return p.newFacts(name).current()
}

// Price returns the price of a model that was added, after asking a server that lists prices.
func (p *Pool) Price(ctx context.Context, name string) *workers.Price {
	if m := p.members[name]; m != nil {
		m.price(ctx)
	}
	return p.Facts(name).Price
}

func (m *member) price(ctx context.Context) {
	if server, ok := m.adapter.(describer); ok && m.route.ListsPrices && m.facts.given.Price == nil {
		m.facts.askOnce(ctx, server)
	}
}

// describer is an adapter that can ask its server about its model. A failure is the zero value.
type describer interface {
	Describe(ctx context.Context) workers.Facts
}

// facts gathers what is known about one model.
type facts struct {
	given, listed workers.Facts // by the configuration, and by the table
	// source is the adapter, which may be a [describer] or a [workers.Windowed].
	source workers.Model
	// turn is held while the server is asked, and guards asked.
	turn  chan struct{}
	asked bool

	mu      sync.Mutex
	said    workers.Facts // by the server
	learned int           // the smallest window that an overflow named
}

func (p *Pool) newFacts(name string) *facts {
	settings := p.Config.Models[name]
	f := &facts{given: workers.Facts{Name: name, Window: settings.Context}, turn: make(chan struct{}, 1)}
	written := 1.0 // against the input price
	switch {
	case p.Supplied[name] != nil:
		f.listed = known.Lookup("", name)
	case p.isLocal(name):
		f.given.Window, f.listed.Price = local.Window(p.localOptions(name)), &workers.Price{}
	default:
		r, _ := p.route(name) // a missing key changes no fact
		if f.listed = known.Lookup(r.endpoint.Host(), r.endpoint.Model); r.Free {
			f.listed.Price = &workers.Price{}
		}
		if r.marksPrefix() {
			written = 1.25
		}
	}
	if c := settings.Price; c != nil {
		f.given.Price = &workers.Price{Input: c.Input, Cached: *cmp.Or(c.Cached, &c.Input), CacheWrite: *cmp.Or(c.CacheWrite, new(c.Input*written)), Output: c.Output}
	}
	return f
}

func (f *facts) current() workers.Facts {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := workers.Facts{
		Name:            f.given.Name,
		Window:          cmp.Or(f.given.Window, f.said.Window, f.listed.Window),
		MaxOutputTokens: cmp.Or(f.said.MaxOutputTokens, f.listed.MaxOutputTokens),
		Price:           cmp.Or(f.given.Price, f.said.Price, f.listed.Price),
	}
	if f.learned > 0 && (now.Window == 0 || f.learned < now.Window) {
		now.Window = f.learned
	}
	if now.Window > 0 {
		now.MaxOutputTokens = min(now.MaxOutputTokens, now.Window)
	}
	return now
}

func (f *facts) learn(window int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if window > 0 && (f.learned == 0 || window < f.learned) {
		f.learned = window
	}
}

// window returns the window, after asking the model's source if the configuration gives none.
func (f *facts) window(ctx context.Context) int {
	if f.given.Window == 0 {
		switch source := f.source.(type) {
		case workers.Windowed:
			f.hear(workers.Facts{Window: source.Window(ctx)})
		case describer:
			f.askOnce(ctx, source)
		}
	}
	return f.current().Window
}

func (f *facts) askOnce(ctx context.Context, server describer) {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return
	}
	if !f.asked {
		f.hear(server.Describe(ctx))
		f.asked = ctx.Err() == nil // one cancelled worker must not leave the others without an answer
	}
}

func (f *facts) hear(said workers.Facts) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.said = said
}
