package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/model/gate"
	"github.com/muster/muster/internal/model/known"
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
	answered   atomic.Bool // so its server has the model loaded
	inspection inspection
	sight      sight
	notified   sync.Map // the topics that the user has been told of
}

// notifyOnce tells the user something about the model, unless they have heard of the topic.
func (m *member) notifyOnce(topic, text string) {
	_, told := m.notified.LoadOrStore(topic, true)
	if !told {
		m.pool.notify(text)
	}
}

// window returns the model's window, after asking its server if that has not been done.
func (m *member) window(ctx context.Context) int {
	if m.inspect(ctx).Window > 0 {
		return m.facts.current().Window
	}
	return m.facts.window(ctx, m.adapter)
}

// generate makes one request.
func (m *member) generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	resp, err := m.generateWithinCap(ctx, req)
	if mended, ok := salvage(ctx, req, err); ok {
		resp = mended
		err = nil
	}
	if err != nil {
		m.excuseWebPage(req, err)
		return resp, err
	}
	m.answered.Store(true)
	if resp.Surcharge > 0 {
		m.notifyOnce("tier", "the server of "+m.name+" did not use its flex tier for some requests, which are charged at the standard price")
	}
	return resp, m.checkTruncation(ctx, req, resp.Usage)
}

// excuseWebPage makes a web page an outage, if the endpoint has answered before: in this process, or in
// the conversation of a resumed run. Its status is then a gateway's, and says nothing of the address or the key.
func (m *member) excuseWebPage(req workers.Request, err error) {
	fault, ok := errors.AsType[*workers.ModelError](err)
	if !ok || !fault.WebPage {
		return
	}
	passesAnyway := fault.Kind == workers.KindRateLimit || fault.Kind == workers.KindOverflow
	switch {
	case passesAnyway:
	case m.gate.Answered():
		fault.Kind = workers.KindUnavailable
		fault.Message = "the server of " + m.name + " has been answering, but now sends a web page; a gateway before it may be in trouble"
	case slices.ContainsFunc(req.Messages, isReply):
		fault.Kind = workers.KindUnavailable // the message stays, since the address may have changed
	}
}

func isReply(m workers.Message) bool { return m.Role == workers.RoleAssistant }

// errAbandoned ends the attempts at a model that another request has found to be down.
var errAbandoned = errors.New("the model is down")

// send makes attempts until one succeeds or the policy gives up. If abandonIfDown is
// set, it also stops, with the outage's cause, once the model is marked down.
func (m *member) send(ctx context.Context, req workers.Request, meter workers.Meter, policy retry.Policy, abandonIfDown bool) (workers.Response, error) {
	policy.OnRetry = m.logRetry
	policy.Answered = m.gate.Answered
	m.fetchPrice(ctx)
	req = m.tune(req)

	var resp workers.Response
	seen, cause := m.health.current() // the outage, if any, when the latest attempt began
	attempt := func(req workers.Request) (err error) {
		seen, cause = m.health.current()
		if abandonIfDown && seen != nil {
			return errAbandoned
		}
		metered := func(ctx context.Context, req workers.Request) (workers.Response, error) {
			return m.attempt(ctx, req, meter)
		}
		resp, err = m.generateWithMedia(ctx, workers.ModelFunc(metered), req)
		return err
	}
	// Each attempt waits first for the shared prefix to be cached, and then for its place at the endpoint.
	err := m.retrier.Do(ctx, policy, func() error {
		return m.warmer.send(ctx, req, func(req workers.Request) error {
			return m.gate.Do(ctx, policy.MaxRetryAfter, func() error { return attempt(req) })
		})
	})
	if errors.Is(err, errAbandoned) {
		return workers.Response{}, cause
	}
	m.recordOutcome(seen, err)
	return resp, err
}

func (m *member) logRetry(err error, attempt int, wait time.Duration) {
	m.pool.Log.Warn().
		Str("model", m.name).
		Int("attempt", attempt).
		Stringer("wait", wait.Round(100*time.Millisecond)).
		Msg("retrying: " + m.pool.redact(err.Error()))
}

// recordOutcome updates the model's window and health after a request that began during the outage seen, which may be nil.
func (m *member) recordOutcome(seen *outage, err error) {
	if err == nil {
		announced := m.health.succeed(seen)
		if announced {
			m.pool.notify(m.name + " is back")
		}
		return
	}
	if fault, ok := errors.AsType[*workers.ModelError](err); ok && fault.Kind == workers.KindOverflow {
		m.facts.limitWindow(fault.Window)
	}
	if gaveUp, ok := errors.AsType[*retry.GaveUp](err); ok {
		m.health.fail(seen, gaveUp)
	}
}

// sendPatiently is send for a request that has no fallback left.
func (m *member) sendPatiently(ctx context.Context, req workers.Request, meter workers.Meter, patience time.Duration) (workers.Response, error) {
	policy := retry.Policy{Patience: patience, MaxRetryAfter: gate.MaxPause}
	if m.route.endpoint.Flex {
		policy.Patience = flexPatience
		policy.Attempts = flexAttempts
	}
	return m.send(ctx, req, meter, policy, false)
}

// sendBriefly is send for a request that has a fallback. It waits only briefly,
// and tries a model that is down only once its cool-down is over.
func (m *member) sendBriefly(ctx context.Context, req workers.Request, meter workers.Meter) (workers.Response, error) {
	policy := retry.Policy{Patience: briefPatience, MaxRetryAfter: briefPatience}
	outage, cause := m.health.current()
	if outage != nil {
		if !m.health.startProbe(outage) {
			return workers.Response{}, cause
		}
		defer m.health.endProbe(outage)
		policy.Attempts = 1
	}
	return m.send(ctx, req, meter, policy, outage == nil)
}

// tune applies what is known about a model to a request.
func (m *member) tune(req workers.Request) workers.Request {
	req.Effort = m.nearestEffort(req.Effort)
	if known.FixedTemperature(m.route.endpoint.Model) && req.Effort != "none" {
		req.Temperature = nil
	}
	req.MaxOutputTokens = cmp.Or(req.MaxOutputTokens, m.settings.MaxOutputTokens, m.defaultCap(req))
	mayCall := req.ToolChoice == workers.ChoiceAuto && len(req.Tools) > 0
	if m.settings.ForceFirstCall && mayCall && !slices.ContainsFunc(req.Messages, isReply) {
		req.ToolChoice = workers.ChoiceRequired
	}
	return req
}

// nearestEffort returns the model's own level for an effort. The user's own servers have levels of their own.
func (m *member) nearestEffort(effort string) string {
	reasoning, listed := known.ReasoningOf(m.route.endpoint.Model)
	if effort == "" || !listed || m.route.Free {
		return effort
	}
	nearest := reasoning.Nearest(effort)
	if nearest != effort && m.route.Quirks.Effort != "off" {
		m.notifyOnce("effort "+effort, fmt.Sprintf("%s does not take the effort %s, so it gets %s", m.name, effort, cmp.Or(nearest, "no effort")))
	}
	return nearest
}
