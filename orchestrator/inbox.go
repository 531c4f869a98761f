package orchestrator

import (
	"strings"
	"sync"
)

// Inbox carries the user's messages into a run that is under way. The zero value is ready,
// and serves one run after another. It is safe for concurrent use.
type Inbox struct {
	mu  sync.Mutex
	run *run
}

// Send gives the top agent a message at its next turn, or as its next task if it has just finished.
// It reports false if no run takes messages now. It waits for [Config.Observe], which must not call it.
func (i *Inbox) Send(message string) bool {
	i.mu.Lock()
	r := i.run
	i.mu.Unlock()
	if r == nil || strings.TrimSpace(message) == "" {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.listening {
		return false
	}
	_ = r.emitLocked(Event{Type: EventSent, Text: r.Redact(strings.TrimSpace(message))}) // the next event meets a journal's error again
	return true
}

// listen has r take messages until stop is called.
func (r *run) listen() (stop func()) {
	set := func(on bool, to *run) {
		r.mu.Lock()
		r.listening = on
		r.mu.Unlock()
		if r.Inbox != nil {
			r.Inbox.mu.Lock()
			defer r.Inbox.mu.Unlock()
			r.Inbox.run = to
		}
	}
	set(true, r)
	return func() { set(false, nil) }
}
