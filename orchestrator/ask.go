package orchestrator

import (
	"context"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// host returns what the run offers its workspace.
func (r *run) host() changeset.Host {
	return changeset.Host{
		Notify: func(text string) { r.notify("", text) },
		Request: func() string {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.state.Request()
		},
		Ask: r.ask,
	}
}

// Request returns all that the user has said in the run, in order.
func (s *State) Request() string { return strings.Join(s.userMessages(), "\n\n") }

// ask implements [changeset.Host.Ask] with the top agent's model. A model that needs guided steps
// is not asked, nor is an outside agent, which would judge its own change.
func (r *run) ask(ctx context.Context, agentID, question string) (string, error) {
	payer := &agent{run: r, id: r.payer(agentID)}
	seat := Seat{Agent: payer.id, Type: r.Agent, Notify: func(text string) { r.notify("", text) }, Meter: payer.meter}
	if r.Agent.Outside() {
		r.notify("", "muster has no model of its own in this run to ask what your request means for the tests. So a change may not remove "+
			"or loosen any, and a test that was failing must pass only if your words point to it")
		return "", nil
	}
	if payer.id == "" || r.Model == nil || r.Guided != nil && r.Guided(seat) {
		return "", nil
	}
	message := workers.Message{Role: workers.RoleUser, Text: r.Redact(question)}
	reply, err := r.Model(seat).Generate(ctx, workers.Request{Messages: []workers.Message{message}, InputTokens: message.Tokens()})
	if err != nil && (endsRun(err) || ctx.Err() != nil) {
		return "", err
	}
	if err != nil {
		r.notify("", "the model could not be asked what your request means for the tests: "+err.Error())
		return "", nil
	}
	return reply.Message.Text, r.emit(Event{Type: EventUsage, Agent: payer.id, Usage: &reply.Usage, Request: payer.request})
}

// payer returns the agent that a question about another's change is counted to, or "" if none has started.
func (r *run) payer(agentID string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.state.Agent(agentID) != nil:
		return agentID
	case len(r.state.Agents) > 0:
		return r.state.Agents[0].ID
	}
	return ""
}
