package orchestrator

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// The purposes of the prompts that an agent gets, as journaled in [Event.Why].
const (
	whyTask      workers.Why = "task"
	whyReminder  workers.Why = "reminder"
	whyRepair    workers.Why = "repair"
	whyFix       workers.Why = "fix"
	whyRaised    workers.Why = "raised"
	whyUnchanged workers.Why = "unchanged"
)

// History is a [State] with all that [Resume] needs: each conversation, and how far each task has come.
// The zero value is empty. It serves one Resume.
type History struct {
	State
	pasts map[string]*past
}

// past is what one agent takes over from an earlier process.
type past struct {
	conversation workers.Conversation
	shared       int
	skills       []LoadedSkill
	// rung is that of the conversation.
	rung int
	// progress is that of its latest task.
	progress progress
	// dispatched are the tasks of its latest reply, by call.
	dispatched map[string]*dispatched
}

// progress is how far a task has come.
type progress struct {
	started bool
	// rung counts its escalations, and escalation is the latest. All that follows starts anew with each.
	rung       int
	escalation *Escalation
	// brief is its first message without the map and files, or "" until that is sent.
	brief string
	// sentBack says that it was told that it had changed nothing.
	sentBack bool
	// turns are those before the latest prompt.
	turns                     int
	reminders, repairs, fixes int
	conflicts                 int // among the repairs
	report                    Report
	// submitted says that the agent's work since the latest prompt was handed in, and landing is the answer.
	submitted bool
	landing   *changeset.Landing
}

// dispatched is an admitted task, with a report once it has ended.
type dispatched struct {
	Admission
	started bool
	report  *Report
}

func (h *History) past(agent string) *past {
	if h.pasts == nil {
		h.pasts = map[string]*past{}
	}
	if h.pasts[agent] == nil {
		h.pasts[agent] = &past{dispatched: map[string]*dispatched{}}
	}
	return h.pasts[agent]
}

// Apply folds one event into h.
func (h *History) Apply(e Event) {
	h.State.Apply(e)
	if e.Type == EventItem { // nothing continues its workers, and a batch has too many to keep
		maps.DeleteFunc(h.pasts, func(id string, _ *past) bool { return id == e.Agent || strings.HasPrefix(id, e.Agent+".") })
		return
	}
	p := h.past(e.Agent)
	switch j := &p.progress; e.Type {
	case EventAgentStarted:
		p.progress = progress{started: true, rung: p.rung}
		h.eachDispatch(e.Agent, func(d *dispatched) { d.started = true })
	case EventAgentFinished:
		p.progress = progress{}
		h.eachDispatch(e.Agent, func(d *dispatched) { d.report = e.Report })
	case EventTodos:
		for _, admission := range e.Admitted {
			p.dispatched[admission.Call] = &dispatched{Admission: admission}
		}
	case EventSubmitted:
		j.submitted, j.report = true, *e.Report
	case EventLanding:
		j.landing = e.Landing
	case EventEscalated:
		if j.landing != nil {
			j.report.absorb(*j.landing)
		}
		j.climb(e.Escalation)
		p.conversation = workers.Conversation{}
		p.skills = nil
		p.rung = e.Escalation.Rung
		clear(p.dispatched)
	case EventMessage:
		p.hear(e)
	}
	p.conversation.Apply(workers.Event{Message: e.Message, Why: e.Why, Reason: e.Text, Usage: e.Usage, Call: e.Call, Compaction: e.Compaction})
}

func (h *History) eachDispatch(agent string, visit func(*dispatched)) {
	for _, d := range h.past(h.ensure(agent).Task.Parent).dispatched {
		if d.Agent == agent && d.report == nil {
			visit(d)
		}
	}
}

func (p *past) hear(e Event) {
	if p.shared = cmp.Or(e.Shared, p.shared); e.Skills != nil {
		p.skills = e.Skills
	}
	if e.Message.Role == workers.RoleAssistant {
		clear(p.dispatched)
	}
	j := &p.progress
	switch e.Why {
	case whyTask:
		j.brief = cmp.Or(e.Brief, e.Message.Text)
		return
	case whyReminder:
		j.reminders++
	case whyRepair:
		j.repairs++
	case whyFix:
		j.fixes++
	case whyUnchanged:
		j.sentBack = true
	case whyRaised:
	default:
		return
	}
	if j.landing != nil {
		if j.report.absorb(*j.landing); conflicted(*j.landing) {
			j.conflicts++
		}
	}
	j.turns, j.submitted, j.landing = j.turns+p.conversation.Turns(), false, nil
}

// restore rebuilds the tree of agents, and returns the top one. root is the parent of a leader's workers.
func (r *run) restore(h *History, root *agent) (*agent, error) {
	agents := map[string]*agent{"": root}
	for _, state := range h.Agents {
		if h.pasts[state.ID] == nil {
			continue
		}
		typ, err := r.Types.Get(state.Task.Type)
		if err != nil {
			return nil, fmt.Errorf("resume the agent %s: %w", state.ID, err)
		}
		if root != nil && state.Task.Parent == "" {
			typ = r.Agent
		}
		a, p := r.newAgent(state.ID, typ, agents[state.Task.Parent]), h.past(state.ID)
		a.worker.Conversation, a.worker.Shared, a.dispatched, a.unfinished = p.conversation, p.shared, p.dispatched, p.progress
		a.rung = p.rung
		a.restoreSkills(p.skills)
		if agents[a.id] = a; a.parent != nil {
			a.parent.children[a.id] = a
		}
		if state.Task.Parent != "" {
			*a.hired++
		}
	}
	if agents[TopAgent] == nil {
		return r.newAgent(TopAgent, r.Agent, nil), nil
	}
	return agents[TopAgent], nil
}
