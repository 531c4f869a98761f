package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/model/gate"
	"github.com/muster/muster/internal/model/repair"
	"github.com/muster/muster/internal/model/retry"
	"github.com/muster/muster/workers"
)

const (
	// fullPatience outlasts a per-minute limit or a restart.
	fullPatience = 100 * time.Second
	// briefPatience is for a model with a fallback waiting.
	briefPatience = 10 * time.Second
)

// Model returns one agent's model: names[0], and then its fallbacks. meter, which may be nil,
// wraps every attempt. A name that was not added is an error only once a request is made.
func (p *Pool) Model(names []string, meter workers.Meter) workers.Windowed {
	c := &chain{pool: p, meter: meter}
	for _, name := range names {
		if !slices.Contains(c.names, name) {
			c.names = append(c.names, name)
		}
	}
	c.Model = repair.Wrap(workers.ModelFunc(c.generateUsable))
	return c
}

// chain sends each request to the first of its models that is up. Its state is all in the pool.
type chain struct {
	workers.Model
	pool  *Pool
	names []string
	meter workers.Meter
}

// Window is that of the model that would serve the next request.
func (c *chain) Window(ctx context.Context) int {
	members, err := c.members()
	if err != nil {
		return 0
	}
	return firstUsable(members).window(ctx)
}

// firstUsable returns the first member that would be sent a request now, or else the last.
func firstUsable(members []*member) *member {
	last := len(members) - 1
	for _, m := range members[:last] {
		if m.health.usable() {
			return m
		}
	}
	return members[last]
}

func (c *chain) members() ([]*member, error) {
	if len(c.names) == 0 {
		return nil, errors.New("no model is configured")
	}
	members := make([]*member, len(c.names))
	for i, name := range c.names {
		members[i] = c.pool.members[name]
		if members[i] == nil {
			return nil, fmt.Errorf("the model %q was not added and started", name)
		}
	}
	return members, nil
}

func (c *chain) generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	members, err := c.members()
	if err != nil {
		return workers.Response{}, err
	}
	began := time.Now()
	last := len(members) - 1
	failures := make([]*retry.GaveUp, len(members))
	for i, m := range members[:last] {
		resp, err := m.sendBriefly(ctx, req, c.meter)
		if !errors.As(err, &failures[i]) {
			return resp, err
		}
		c.announceFallback(m, members[i+1:])
	}

	resp, err := members[last].sendPatiently(ctx, req, c.meter, fullPatience)
	if len(members) == 1 || !errors.As(err, &failures[last]) {
		return resp, err
	}

	// The earlier models get what is left of the full wait, or a broken fallback would be worse than none.
	for i, m := range members[:last] {
		if failures[i].Fault.RetryAfter > gate.MaxPause {
			continue
		}
		resp, err := m.sendPatiently(ctx, req, c.meter, fullPatience-time.Since(began))
		if !errors.As(err, &failures[i]) {
			return resp, err
		}
	}
	return workers.Response{}, c.allDown(failures)
}

// announceFallback tells the user, once for each outage, which of the fallbacks takes over from m.
func (c *chain) announceFallback(m *member, fallbacks []*member) {
	cause := m.health.takeUnannounced()
	if cause == nil {
		return
	}
	c.pool.notify(fmt.Sprintf("%s takes over from %s: %v", firstUsable(fallbacks).name, m.name, cause))
}

func (c *chain) allDown(failures []*retry.GaveUp) error {
	var text strings.Builder
	text.WriteString("no model is answering:")
	for i, failure := range failures {
		fmt.Fprintf(&text, "\n  %s: %v", c.names[i], failure)
	}
	return &workers.ModelError{Kind: failures[0].Fault.Kind, Message: text.String()}
}
