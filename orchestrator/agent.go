package orchestrator

import (
	"slices"
	"sync"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/workers"
)

// An agent is a worker in its place in the run. It has one job at a time, and keeps its conversation from one to the next.
type agent struct {
	run    *run
	id     string
	typ    agenttypes.Type
	parent *agent // nil for the top agent
	depth  int
	// children are the workers that it has started, and treeSize counts those of its whole tree
	// against [Limits.Agents]. The run's lock guards both.
	children map[string]*agent
	treeSize *int
	// holding orders its children's decisions to hold or land, so that the last of a group sees all the others.
	holding sync.Mutex

	job    *job // the current one
	worker workers.Worker
	tools  Toolset
	skills *agentSkills
	// model is that of the rung for which the worker was equipped, and guided says that fixed steps lead it.
	model  workers.Model
	rung   int
	guided bool
	// outside is model, if a program does the work on that rung.
	outside *outsideModel

	// nextMessage describes the user message that the worker is about to record.
	nextMessage userMessage
	request     *RequestInfo // its latest
	failedCalls int          // in a row
}

// userMessage has the facts that are journaled beside the text of a prompt or a nudge. See [Event].
type userMessage struct {
	why    workers.Why
	brief  string
	mail   []int
	budget BudgetNews
}

func (r *run) newAgent(id string, typ agenttypes.Type, parent *agent) *agent {
	a := &agent{run: r, id: id, typ: typ, parent: parent, children: map[string]*agent{}, skills: newAgentSkills(r, typ)}
	if parent != nil {
		a.depth = parent.depth + 1
		a.treeSize = parent.treeSize
	}
	if a.treeSize == nil {
		a.treeSize = new(int)
	}
	return a
}

// record is the agent's [workers.Worker.Record]. It turns the worker's events into the run's.
func (a *agent) record(e workers.Event) error {
	event := Event{Agent: a.id, Usage: e.Usage}
	if e.Usage != nil {
		event.Request = a.request
	}
	switch {
	case e.Message != nil:
		event.Type = EventMessage
		a.describeMessage(e, &event)
	case e.Compaction != nil:
		event.Type = EventCompacted
		event.Compaction = e.Compaction
	case e.Call != nil:
		return a.recordCall(e.Call)
	default:
		event.Type = EventText
		event.Text = e.Text
	}
	return a.run.emit(event)
}

func (a *agent) describeMessage(e workers.Event, event *Event) {
	event.Message = e.Message
	event.Why = e.Why
	event.Text = e.Reason
	switch e.Message.Role {
	case workers.RoleSystem:
		event.Shared = a.worker.Shared
	case workers.RoleTool:
		a.watchCall(e.Message)
		event.Skills = a.skills.news()
	case workers.RoleUser:
		event.Skills = a.skills.news()
	}
	if e.Why != workers.WhyPrompt && e.Why != workers.WhyNudge {
		return
	}

	facts := a.nextMessage
	a.nextMessage = userMessage{}
	if e.Why == workers.WhyPrompt {
		event.Why = facts.why
	}
	if facts.brief != e.Message.Text {
		event.Brief = facts.brief
	}
	event.Mail = facts.mail
	event.Budget = facts.budget
}

// recordCall records a call that is about to run, and tells the workspace what it may do.
func (a *agent) recordCall(call *workers.Call) error {
	if err := a.run.emit(Event{Type: EventCall, Agent: a.id, Call: call}); err != nil {
		return err
	}
	tracking, ok := a.tools.(Tracking)
	tracked := call.Name == todoToolName || ok && tracking.Tracks(call.Name)
	if !tracked {
		a.job.slot.TrackAll()
	}
	tool := a.tool(call.Name)
	if tool == nil || tool.Spec().Order != workers.Serial {
		return nil
	}
	a.job.acted.Store(true)
	return a.run.sync() // a side effect must not outlive the record of it
}

// tool returns the worker's tool of that name, or nil.
func (a *agent) tool(name string) workers.Tool {
	all := slices.Concat(a.worker.Tools, a.worker.Unlisted)
	i := slices.IndexFunc(all, func(t workers.Tool) bool { return t.Spec().Name == name })
	if i < 0 {
		return nil
	}
	return all[i]
}

// forgetConversation drops the conversation, the skills that it had loaded, and the tools, which remember what it was shown.
func (a *agent) forgetConversation() {
	a.worker.Conversation = workers.Conversation{}
	a.worker.Tools = nil
	a.tools = nil
	a.outside = nil
	a.skills.unloadAll()
}

// editsItself reports whether a type has the file tools that change the project.
func editsItself(t agenttypes.Type) bool {
	return t.Has("write") || t.Has("edit") || t.Has(patchToolName)
}

func hidesRequest(t agenttypes.Type) bool {
	return t.Request != nil && !*t.Request
}

// canChange reports whether a worker of this type can change the project, itself or through its delegates.
func (r *run) canChange(t agenttypes.Type) bool {
	return t.Writer() || t.Has(taskToolName) && slices.ContainsFunc(r.Types.Delegates(t), agenttypes.Type.Writer)
}
