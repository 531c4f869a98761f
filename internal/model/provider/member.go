package provider

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/model/gate"
	"github.com/muster/muster/internal/model/retry"
	"github.com/muster/muster/workers"
)

// member is one model of a pool, with all that its users share.
type member struct {
	pool     *Pool
	name     string
	settings configs.Model
	adapter  workers.Model
	gate     *gate.Gate
	retrier  retry.Retrier
	health   health
	facts    *facts
	// route is zero for a supplied model.
	route      route
	warmer     warmer
	answered   atomic.Bool
	inspection inspection
}

// window returns the model's window, after asking its server if that has not been done.
func (m *member) window(ctx context.Context) int {
	if m.inspect(ctx).Window > 0 {
		return m.facts.current().Window
	}
	return m.facts.window(ctx)
}

// attempt makes one request.
func (m *member) attempt(ctx context.Context, req workers.Request) (workers.Response, error) {
	resp, err := m.adapter.Generate(ctx, req)
	if err != nil {
		return resp, err
	}
	m.answered.Store(true)
	return resp, m.checkTruncation(ctx, req, resp.Usage)
}

// errAbandoned ends the attempts at a model that another request has found to be down.
var errAbandoned = errors.New("the model is down")

// send makes attempts until one succeeds or the policy gives up. If abandon is
// set, it also stops, with the outage's cause, once the model is marked down.
func (m *member) send(ctx context.Context, req workers.Request, meter workers.Meter, policy retry.Policy, abandon bool) (workers.Response, error) {
	policy.OnRetry = func(err error, attempt int, wait time.Duration) {
		m.pool.Log.Warn().Str("model", m.name).Int("attempt", attempt).Stringer("wait", wait.Round(100*time.Millisecond)).Msg("retrying: " + m.pool.redact(err.Error()))
	}
	req = m.tune(req)
	m.price(ctx)
	seen, cause := m.health.current()
	var resp workers.Response
	err := m.retrier.Do(ctx, policy, func() error {
		return m.warmer.send(ctx, req, func(req workers.Request) error {
			return m.gate.Do(ctx, policy.MaxRetryAfter, func() (err error) {
				if seen, cause = m.health.current(); abandon && seen != nil {
					return errAbandoned
				}
				var model workers.Model = workers.ModelFunc(m.attempt)
				if meter != nil {
					model = meter(model, m.facts.current())
				}
				resp, err = model.Generate(ctx, req)
				return err
			})
		})
	})
	if errors.Is(err, errAbandoned) {
		return workers.Response{}, cause
	}
	if fault, ok := errors.AsType[*workers.ModelError](err); ok && fault.Kind == workers.KindOverflow {
		m.facts.learn(fault.Window)
	}
	if gaveUp, ok := errors.AsType[*retry.GaveUp](err); ok {
		m.health.fail(seen, gaveUp)
	}
	if err == nil && m.health.succeed(seen) {
		m.pool.notify(m.name + " is back")
	}
	return resp, err
}

// offer is send for a request that has somewhere else to go. It waits only briefly,
// and tries a model that is down only once its cool-down is over.
func (m *member) offer(ctx context.Context, req workers.Request, meter workers.Meter) (workers.Response, error) {
	policy := retry.Policy{Patience: briefPatience, MaxRetryAfter: briefPatience}
	outage, cause := m.health.current()
	if outage != nil {
		if !m.health.probe(outage) {
			return workers.Response{}, cause
		}
		defer m.health.endProbe(outage)
		policy.Attempts = 1
	}
	return m.send(ctx, req, meter, policy, outage == nil)
}
