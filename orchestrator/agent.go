package orchestrator

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/skills"
	"github.com/muster/muster/workers"
)

// agent is a worker in its place in the run. It does one job at a time.
type agent struct {
	run    *run
	id     string
	typ    agenttypes.Type
	parent *agent // nil for the top agent
	depth  int
	// hired counts the workers of its tree against [Limits.Agents], under the run's lock.
	hired *int

	worker   workers.Worker
	tools    Toolset
	children map[string]*agent
	request  *RequestInfo // its latest

	// model is that of the rung for which the worker was equipped, and guided says that steps lead it.
	model       workers.Model
	rung        int
	guided      bool
	failedCalls int // in a row

	skills   atomic.Pointer[skills.Set] // as it last heard of them
	active   skills.Active
	args     map[string]string // of the skills that were activated
	personas []string          // the active skills that end with the current job
	recorded []LoadedSkill     // as the journal has them

	job       *job        // the current one
	why       workers.Why // of its next prompt
	workspace changeset.Workspace
	slot      changeset.Slot      // of the current job
	nested    changeset.Workspace // for its children, during the current job
	acted     atomic.Bool         // see Submission
	working   bool                // whether it holds one of the run's parallel places
	// holding orders its children's decisions to hold or land, so that the last of a group sees all the others.
	holding sync.Mutex

	// An earlier process may have left it in a task, and with tasks of its own under way.
	unfinished progress
	dispatched map[string]*dispatched
}

func (r *run) newAgent(id string, typ agenttypes.Type, parent *agent) *agent {
	a := &agent{run: r, id: id, typ: typ, parent: parent, children: map[string]*agent{}, args: map[string]string{}, hired: new(int)}
	if parent != nil {
		a.depth, a.hired = parent.depth+1, cmp.Or(parent.hired, a.hired)
	}
	return a
}

func (a *agent) record(e workers.Event) error {
	switch {
	case e.Message != nil:
		event := Event{Type: EventMessage, Agent: a.id, Message: e.Message, Usage: e.Usage, Why: e.Why, Text: e.Reason}
		if e.Why == workers.WhyPrompt {
			event.Why = a.why
		}
		switch e.Message.Role {
		case workers.RoleSystem:
			event.Shared = a.worker.Shared
		case workers.RoleAssistant:
			a.dispatched = nil
			if e.Usage != nil {
				event.Request = a.request
			}
		case workers.RoleTool:
			a.watchCall(e.Message)
			event.Skills = a.skillNews()
		default:
			event.Skills = a.skillNews()
		}
		if event.Why == whyTask && a.job.brief != e.Message.Text {
			event.Brief = a.job.brief
		}
		return a.run.emit(event)
	case e.Compaction != nil:
		event := Event{Type: EventCompacted, Agent: a.id, Compaction: e.Compaction, Usage: e.Usage}
		if e.Usage != nil {
			event.Request = a.request
		}
		return a.run.emit(event)
	case e.Call == nil:
		return a.run.emit(Event{Type: EventText, Agent: a.id, Text: e.Text})
	}
	if err := a.run.emit(Event{Type: EventCall, Agent: a.id, Call: e.Call}); err != nil {
		return err
	}
	if tracking, ok := a.tools.(Tracking); e.Call.Name != todoToolName && (!ok || !tracking.Tracks(e.Call.Name)) {
		a.slot.Roam()
	}
	for _, tool := range a.worker.Tools {
		if spec := tool.Spec(); spec.Name == e.Call.Name && spec.Order == workers.Serial {
			a.acted.Store(true)
			return a.run.sync() // a side effect must not outlive the record of it
		}
	}
	return nil
}

// resume waits for one of the run's parallel places. The top agent needs none.
func (a *agent) resume(ctx context.Context) error {
	if a.parent == nil || a.working {
		return nil
	}
	err := a.run.working.Acquire(ctx, 1)
	a.working = err == nil
	return err
}

// rest gives the place back.
func (a *agent) rest() {
	if a.working {
		a.working = false
		a.run.working.Release(1)
	}
}
