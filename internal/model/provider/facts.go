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
		m.fetchPrice(ctx)
	}
	return p.Facts(name).Price
}

// fetchPrice asks a server that lists prices, unless the configuration gives one.
func (m *member) fetchPrice(ctx context.Context) {
	server, ok := m.adapter.(describer)
	if ok && m.route.ListsPrices && m.facts.configured.Price == nil {
		m.facts.askOnce(ctx, server)
	}
}

// describer is an adapter that can ask its server about its model. A failure is the zero value.
type describer interface {
	Describe(ctx context.Context) workers.Facts
}

// facts gathers what is known about one model.
type facts struct {
	configured workers.Facts
	listed     workers.Facts // in the table of package known
	// tierShare, if set, is the share of a list price that the model's tier costs. A configured price is taken as it is.
	tierShare float64
	// asking is a lock that a caller can stop waiting for. It is held while the server is asked, and guards asked.
	asking chan struct{}
	asked  bool

	mu          sync.Mutex
	reported    workers.Facts // by the server
	windowLimit int           // the smallest window that an overflow or an inspection gave, or 0
}

// cacheWriteFactor is the usual price of writing a marked prefix to the cache, against that of plain input.
const cacheWriteFactor = 1.25

func (p *Pool) newFacts(name string) *facts {
	settings := p.Config.Models[name]
	f := &facts{
		configured: workers.Facts{Name: name, Window: settings.Context},
		asking:     make(chan struct{}, 1),
	}
	writeFactor := 1.0
	switch {
	case p.Supplied[name] != nil:
		f.listed = known.Lookup("", name)
	case p.isLocal(name):
		f.configured.Window = local.Window(p.localOptions(name))
		f.listed.Price = &workers.Price{}
	default:
		r, _ := p.route(name) // a missing key changes no fact
		f.listed = known.Lookup(r.endpoint.Host(), r.endpoint.Model)
		if r.Free {
			f.listed.Price = &workers.Price{}
		}
		if p.wantsFlex(name) {
			f.tierShare = r.FlexPrice
		}
		if r.marksPrefix() {
			writeFactor = cacheWriteFactor
		}
	}
	if price := settings.Price; price != nil {
		f.configured.Price = &workers.Price{
			Input:      price.Input,
			Cached:     *cmp.Or(price.Cached, &price.Input),
			CacheWrite: *cmp.Or(price.CacheWrite, new(price.Input*writeFactor)),
			Output:     price.Output,
		}
	}
	return f
}

func (f *facts) current() workers.Facts {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := workers.Facts{
		Name:            f.configured.Name,
		Window:          cmp.Or(f.configured.Window, f.reported.Window, f.listed.Window),
		MaxOutputTokens: cmp.Or(f.reported.MaxOutputTokens, f.listed.MaxOutputTokens),
		Price:           cmp.Or(f.configured.Price, f.reported.Price, f.listed.Price),
	}
	if f.tierShare > 0 && f.configured.Price == nil && now.Price != nil {
		now.Price = new(now.Price.Times(f.tierShare))
	}
	if f.windowLimit > 0 && (now.Window == 0 || f.windowLimit < now.Window) {
		now.Window = f.windowLimit
	}
	if now.Window > 0 {
		now.MaxOutputTokens = min(now.MaxOutputTokens, now.Window)
	}
	return now
}

// limitWindow notes that the real window is no larger than this. Zero says nothing.
func (f *facts) limitWindow(window int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if window > 0 && (f.windowLimit == 0 || window < f.windowLimit) {
		f.windowLimit = window
	}
}

// window returns the window, after asking the model's adapter if the configuration gives none.
func (f *facts) window(ctx context.Context, adapter workers.Model) int {
	if f.configured.Window == 0 {
		switch source := adapter.(type) {
		case workers.Windowed:
			f.setReported(workers.Facts{Window: source.Window(ctx)})
		case describer:
			f.askOnce(ctx, source)
		}
	}
	return f.current().Window
}

func (f *facts) askOnce(ctx context.Context, server describer) {
	select {
	case f.asking <- struct{}{}:
		defer func() { <-f.asking }()
	case <-ctx.Done():
		return
	}
	if !f.asked {
		f.setReported(server.Describe(ctx))
		f.asked = ctx.Err() == nil // one cancelled worker must not leave the others without an answer
	}
}

func (f *facts) setReported(reported workers.Facts) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reported = reported
}
