package forge

import (
	"slices"
	"sync"
	"time"
)

// limit allows count events in any period.
type limit struct {
	count  int
	period time.Duration
}

// pacer spreads events so that they keep within limits. Its zero value has none.
type pacer struct {
	limits []limit
	mu     sync.Mutex
	times  []time.Time
}

// writePacers has a *pacer for each server and token. It is global because
// the limits are those of the account, whichever repository it writes to.
var writePacers sync.Map

// pacers returns those of writes and pushes. Only GitHub has limits that a batch would reach before it is told of them.
func pacers(s server, t token, env environment) (writes, pushes *pacer) {
	if s.kind != GitHub || env["MUSTER_FORGE_PACE"] == "off" {
		return &pacer{}, &pacer{}
	}
	shared, _ := writePacers.LoadOrStore([2]string{s.web.Host, t.value}, &pacer{limits: []limit{{1, time.Second}, {500, time.Hour}}})
	return shared.(*pacer), &pacer{limits: []limit{{6, time.Minute}}}
}

// reserve books the next event, and returns how long it has to wait.
func (p *pacer) reserve(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := now
	keep := 0
	for _, l := range p.limits {
		keep = max(keep, l.count)
		if len(p.times) < l.count {
			continue
		}
		free := p.times[len(p.times)-l.count].Add(l.period)
		if free.After(at) {
			at = free
		}
	}
	p.times = append(p.times, at)
	p.times = slices.Delete(p.times, 0, max(0, len(p.times)-keep))
	return at.Sub(now)
}
