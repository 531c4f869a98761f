package orchestrator

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// progress has how far each agent's tasks have come, by the agent's id. It is a sum of events.
type progress map[string]*agentProgress

type agentProgress struct {
	task    task
	outside outsideProgress
	// call is the one that gave it a task which has not ended, if one did.
	call *admittedCall
	// stop is why that task is to stop, and fromUser has what the user has told it alone.
	stop     string
	fromUser []string

	// reply has the calls of its latest reply, and byCall those that were admitted as tasks.
	reply  []workers.Call
	byCall map[string]*admittedCall
	// open are the calls of all its replies whose reports it has not been sent.
	open []*admittedCall
}

// An admittedCall is a task call that has been given a worker and a todo.
type admittedCall struct {
	Admission
	// reply has the call, and together are those of it that were admitted at once.
	reply    []workers.Call
	together []*admittedCall
	// detached says that the call has had its result, and that the report goes by mail.
	detached bool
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
	a.outside.apply(e)
	switch e.Type {
	case EventTodos:
		p.admit(a, e.Admitted)
	case EventDetached:
		for _, admission := range e.Admitted {
			if call := a.byCall[admission.Call]; call != nil {
				call.detached = true
			}
		}
	case EventSent:
		p.applySent(a, e)
	case EventStopping:
		a.stop = e.Text
	case EventAgentStarted:
		if a.call != nil {
			a.call.started = true
		}
		if e.Task.Reviews != "" {
			p.of(e.Task.Parent).task.review = reviewRef{agent: e.Agent, digest: e.Task.Reviews}
		}
	case EventAgentFinished:
		if a.call != nil {
			a.call.report = e.Report
		}
		a.endTask()
		p.forgetCalls(a)
	case EventSubmitted, EventEscalated: // its workers have ended, even if the history leaves them out
		p.forgetCalls(a)
	case EventMessage:
		p.applyMessage(a, e.Message)
	}
}

func (p progress) admit(parent *agentProgress, admissions []Admission) {
	together := make([]*admittedCall, len(admissions))
	for i, admission := range admissions {
		call := &admittedCall{Admission: admission, reply: parent.reply, together: together}
		together[i] = call
		if parent.byCall == nil {
			parent.byCall = map[string]*admittedCall{}
		}
		parent.byCall[admission.Call] = call
		p.of(admission.Agent).call = call
	}
	parent.open = append(parent.open, together...)
}

func (p progress) applySent(a *agentProgress, e Event) {
	if e.Kind == MailReport {
		p.closeCalls(a, func(call *admittedCall) bool { return call.Agent == e.From })
	}
	if e.Kind == "" && e.From == "" && e.Agent != TopAgent {
		a.fromUser = append(a.fromUser, e.Text)
	}
}

func (p progress) applyMessage(a *agentProgress, m *workers.Message) {
	if m.Role == workers.RoleAssistant {
		a.reply = m.Calls
		a.byCall = nil
	}
	call := a.byCall[m.CallID]
	if m.Role != workers.RoleTool || call == nil || call.detached {
		return
	}
	if call.report == nil && m.Fault != faultNotStarted { // the call was given up, as at a timeout, but its task goes on
		call.detached = true
		return
	}
	p.closeCalls(a, func(open *admittedCall) bool { return open == call })
}

// closeCalls takes the calls that match out of those that are open.
func (p progress) closeCalls(parent *agentProgress, match func(*admittedCall) bool) {
	parent.open = slices.DeleteFunc(parent.open, func(call *admittedCall) bool {
		if !match(call) {
			return false
		}
		if worker := p.of(call.Agent); worker.call == call { // it never started
			worker.endTask()
		}
		return true
	})
}

func (p progress) forgetCalls(a *agentProgress) {
	p.closeCalls(a, func(*admittedCall) bool { return true })
	a.reply = nil
	a.byCall = nil
}

func (a *agentProgress) endTask() {
	a.call = nil
	a.stop = ""
	a.fromUser = nil
}

// dropTree deletes the entries of an item's worker and of all below it.
// Nothing continues them, and a batch has too many to keep.
func dropTree[V any](byAgent map[string]V, root string) {
	maps.DeleteFunc(byAgent, func(id string, _ V) bool { return id == root || strings.HasPrefix(id, root+".") })
}
