package orchestrator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/text"
)

// ErrNotListening says that no run takes orders now: it has not begun, or it is ending.
var ErrNotListening = errors.New("the run is not taking messages")

// An Order is what the user tells a run that is under way.
type Order struct {
	// Agent is the id of the one agent that it is for. A message without one goes to all who work on the request.
	Agent string
	// Text is the message, unless Stop is set. That ends the task of the worker Agent, and keeps its edits.
	Text string
	Stop bool
	// Key, if set, identifies the order. One that the journal has already is taken without effect.
	Key string
}

// Inbox carries the user's orders into a run that is under way. The zero value is ready,
// and serves one run after another. It is safe for concurrent use.
type Inbox struct {
	mu  sync.Mutex
	run *run
}

// Give returns once the order is safe in the journal. If the top agent has just finished, a message is its next task.
// Give waits for [Config.Observe], which must not call it.
func (i *Inbox) Give(o Order) error {
	i.mu.Lock()
	r := i.run
	i.mu.Unlock()
	if r == nil {
		return ErrNotListening
	}
	return r.take(o)
}

func (r *run) take(o Order) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.listening:
		return ErrNotListening
	case r.state.keys[o.Key]:
		return nil
	case o.Stop && (o.Agent == "" || o.Agent == TopAgent):
		return errors.New("the top agent cannot be stopped alone; stop the run")
	case !o.Stop && strings.TrimSpace(o.Text) == "":
		return errors.New("the message is empty")
	case o.Agent != "" && !r.takesOrders(o.Agent):
		return r.notAtWork(o.Agent)
	}
	event := Event{Type: EventSent, Agent: o.Agent, Text: strings.TrimSpace(o.Text), Key: o.Key}
	if o.Stop {
		event = Event{Type: EventStopping, Agent: o.Agent, Text: stoppedByUser, Key: o.Key}
	}
	if err := r.emitLocked(event); err != nil {
		return err
	}
	return r.sync() // under the lock, since the journal is closed soon after the run stops listening
}

// takesOrders reports whether an agent has a task that has not ended. The caller holds the run's lock.
func (r *run) takesOrders(agent string) bool {
	if agent == TopAgent {
		return r.Leader == nil
	}
	p := r.progress[agent]
	return p != nil && (p.call != nil || p.task.underWay())
}

func (r *run) notAtWork(agent string) error {
	var working []string
	for id := range r.progress {
		if r.takesOrders(id) {
			working = append(working, id)
		}
	}
	slices.Sort(working)
	problem := fmt.Sprintf("there is no agent %q at work", agent)
	if r.state.Agent(agent) != nil {
		problem = agent + " has ended"
	}
	if len(working) == 0 {
		return errors.New(problem)
	}
	return fmt.Errorf("%s; at work: %s", problem, text.List(working))
}

// connect has the inbox, if there is one, serve r. That may be nil.
func (i *Inbox) connect(r *run) {
	if i == nil {
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.run = r
}

// listen has r take orders until stop is called.
func (r *run) listen() (stop func()) {
	r.setListening(true)
	r.Inbox.connect(r)
	return func() {
		r.setListening(false)
		r.Inbox.connect(nil)
	}
}

func (r *run) setListening(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listening = on
}
