package orchestrator

import (
	"maps"
	"strings"

	"github.com/muster/muster/workers"
)

// progress has how far each agent's tasks have come, by the agent's id. It is a sum of events.
type progress map[string]*agentProgress

type agentProgress struct {
	task task
	// parent is the agent that gave it that task, if one did.
	parent string
	// byCall and byWorker have the task calls of its latest reply that were admitted.
	byCall, byWorker map[string]*admittedCall
}

// An admittedCall is a task call that has been given a worker and a todo.
type admittedCall struct {
	Admission
	// together is the same for the calls that were started together, with no other tool's call between them.
	together int
	started  bool
	// report is set once the task has ended.
	report *Report
}

// of returns the agent's entry, which it adds if there is none.
func (p progress) of(agent string) *agentProgress {
	if p[agent] == nil {
		p[agent] = &agentProgress{}
	}
	return p[agent]
}

func (p progress) apply(e Event) {
	if e.Agent == "" {
		return
	}
	if e.Type == EventItem {
		dropTree(p, e.Agent)
		return
	}
	a := p.of(e.Agent)
	a.task.apply(e)
	switch e.Type {
	case EventTodos:
		a.admit(e)
	case EventAgentStarted:
		a.parent = e.Task.Parent
		if call := p.openCall(a.parent, e.Agent); call != nil {
			call.started = true
		}
	case EventAgentFinished:
		if call := p.openCall(a.parent, e.Agent); call != nil {
			call.report = e.Report
		}
		a.forgetCalls()
	case EventEscalated:
		a.forgetCalls()
	case EventMessage:
		if e.Message.Role == workers.RoleAssistant {
			a.forgetCalls()
		}
	}
}

// openCall returns the call of parent for which worker has not reported yet, or nil.
func (p progress) openCall(parent, worker string) *admittedCall {
	if p[parent] == nil {
		return nil
	}
	call := p[parent].byWorker[worker]
	if call == nil || call.report != nil {
		return nil
	}
	return call
}

func (a *agentProgress) admit(e Event) {
	for _, admission := range e.Admitted {
		if a.byCall == nil {
			a.byCall = map[string]*admittedCall{}
			a.byWorker = map[string]*admittedCall{}
		}
		call := &admittedCall{Admission: admission, together: e.Seq}
		a.byCall[admission.Call] = call
		a.byWorker[admission.Agent] = call
	}
}

func (a *agentProgress) forgetCalls() {
	a.byCall = nil
	a.byWorker = nil
}

// dropTree deletes the entries of an item's worker and of all below it.
// Nothing continues them, and a batch has too many to keep.
func dropTree[V any](byAgent map[string]V, root string) {
	maps.DeleteFunc(byAgent, func(id string, _ V) bool { return id == root || strings.HasPrefix(id, root+".") })
}
