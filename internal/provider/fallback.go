package provider

import (
	"context"

	"github.com/muster/muster/workers"
)

// Model returns one agent's model: names[0], and then its fallbacks. meter may be nil.
func (p *Pool) Model(names []string, meter workers.Meter) workers.Windowed {
	return &chain{p, names, meter}
}

// Facts returns what is known about the named model without a request.
func (p *Pool) Facts(name string) workers.Facts {
	c := p.Config.Models[name]
	f := workers.Facts{Name: name, Window: c.Context}
	if c.Price != nil {
		f.Price = &workers.Price{Input: c.Price.Input, Cached: c.Price.Input, CacheWrite: c.Price.Input, Output: c.Price.Output}
		if c.Price.Cached != nil {
			f.Price.Cached = *c.Price.Cached
		}
	}
	return f
}

type chain struct {
	pool  *Pool
	names []string
	meter workers.Meter
}

func (c *chain) Window(context.Context) int { return c.pool.Facts(c.names[0]).Window }

func (c *chain) Generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	m := c.pool.Get(c.names[0])
	if c.meter != nil {
		m = c.meter(m, c.pool.Facts(c.names[0]))
	}
	return m.Generate(ctx, req)
}
