package provider

import (
	"sync"
	"time"

	"github.com/muster/muster/internal/model/retry"
)

// A cool-down is the wait before a model that is down is tried again. It doubles after each failure.
const (
	// firstCoolDown is about as long as a server takes to restart.
	firstCoolDown = 30 * time.Second
	// maxCoolDown bounds how long a run stays on a fallback once the model is back.
	maxCoolDown = 5 * time.Minute
)

// health says whether a model is down, for all the agents that use it.
type health struct {
	mu     sync.Mutex
	outage *outage // nil while it is up
}

// outage is one period in which a model is down. Its health's mutex guards it.
type outage struct {
	cause     *retry.GaveUp
	coolDown  time.Duration
	until     time.Time
	probing   bool // one request is finding out whether it is over
	announced bool // the user knows of it
}

func (o *outage) due() bool { return !o.probing && !time.Now().Before(o.until) }

// current returns the outage and its cause, or nils.
func (h *health) current() (*outage, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outage == nil {
		return nil, nil
	}
	return h.outage, h.outage.cause
}

// usable reports whether the next request would be sent to the model.
func (h *health) usable() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.outage == nil || h.outage.due()
}

// startProbe reports whether the caller is the one to try the model again. If so, it must call endProbe.
func (h *health) startProbe(o *outage) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !o.due() {
		return false
	}
	o.probing = true
	return true
}

func (h *health) endProbe(o *outage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	o.probing = false
}

// fail records the failure of a request that began during the outage seen, which may be nil.
func (h *health) fail(seen *outage, cause *retry.GaveUp) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.outage == nil && cause.Down:
		h.outage = &outage{coolDown: firstCoolDown}
	case h.outage != nil && h.outage == seen:
		seen.coolDown = min(2*seen.coolDown, maxCoolDown)
	default:
		return
	}
	h.outage.cause = cause
	h.outage.until = time.Now().Add(max(h.outage.coolDown, cause.Fault.RetryAfter))
}

// succeed ends the outage during which an answered request began, and reports whether the user knew of it.
// An answer that was already under way when the model went down proves nothing.
func (h *health) succeed(seen *outage) (announced bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if seen == nil || h.outage != seen {
		return false
	}
	h.outage = nil
	return seen.announced
}

// takeUnannounced returns the cause of an outage the first time that it is asked, and otherwise nil.
func (h *health) takeUnannounced() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outage == nil || h.outage.announced {
		return nil
	}
	h.outage.announced = true
	return h.outage.cause
}
