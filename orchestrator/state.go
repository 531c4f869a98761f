package orchestrator

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// TopAgent is the id of the agent that receives the user's task.
const TopAgent = "main"

// maxNotices keeps a large batch from filling its result with them. The journal has them all.
const maxNotices = 500

// State is what a run's events add up to. The live run and every reader of a journal build it
// with [State.Apply]. The zero value is an empty run. It is not safe for concurrent use.
type State struct {
	Run RunInfo
	// Seq is that of the last journaled event.
	Seq int
	// Agents are in the order in which they started.
	Agents []*AgentState
	Usage  workers.Usage
	// Verify is the latest verdict on the whole tree.
	Verify  changeset.Verdict
	Notices []string
	// Result is nil until the run ends, and again once it is resumed.
	Result *Result

	byID  map[string]*AgentState
	items map[string]ItemResult
	spent amount // what is known of Usage
	// message is the user's latest that began a task. heard are those that the top agent got after the first; unheard wait for it.
	message        string
	heard, unheard []string
	// earlier counts the user's messages before the current request. afterPlan says that the next one only approves or revises it.
	earlier   int
	afterPlan bool
	// writerStarted says that a writer was given work for the current request.
	writerStarted bool
	// failure is why the whole tree fails its check, and handedFailure the latest that a worker was told of.
	failure, handedFailure string
}

// AgentState is one agent's part of a [State].
type AgentState struct {
	ID string
	// Task is its latest task.
	Task  TaskInfo
	Usage workers.Usage
	// Report is nil while it works.
	Report *Report
	// Paused says that Report is that of a task which a resume would continue.
	Paused bool

	todos todoList
	// lastCalls are those of its latest reply.
	lastCalls []workers.Call
	replies   int
	landings  int
	// planned says that it has called todo, if only in vain.
	planned bool
	// withWorkers is Usage with that of all below it.
	withWorkers workers.Usage
	// delegated is what its workers changed during its latest task.
	delegated []changeset.FileChange
	// warned says that it was told to wrap up.
	warned bool
	// rung is the worker of its latest task, and endedRungs are those that were part of an escalation before it.
	rung       RungResult
	endedRungs []RungResult
}

// Agent returns the agent with the given id, or nil.
func (s *State) Agent(id string) *AgentState { return s.byID[id] }

// Todos returns the agent's own todo list, which the caller must not change.
func (a *AgentState) Todos() []Todo { return a.todos.items }

// Apply folds one event into s.
func (s *State) Apply(e Event) {
	s.Seq = max(s.Seq, e.Seq)
	if e.Usage != nil {
		a := s.ensure(e.Agent)
		a.Usage, s.Usage, s.spent = a.Usage.Add(*e.Usage), s.Usage.Add(*e.Usage), s.spent.plus(amountOf(*e.Usage))
		a.rung.Usage = a.rung.Usage.Add(*e.Usage)
		if e.Request != nil {
			a.rung.Model = e.Request.Model
		}
		for depth := 0; a != nil && depth < len(s.Agents); a, depth = s.Agent(a.Task.Parent), depth+1 {
			a.withWorkers = a.withWorkers.Add(*e.Usage)
		}
	}
	switch e.Type {
	case EventRunStarted:
		s.Run, s.message = *e.Run, e.Run.Task
	case EventRunResumed:
		s.resume(e)
	case EventSent:
		s.unheard = append(s.unheard, e.Text)
	case EventAgentStarted:
		a := s.ensure(e.Agent)
		if e.Agent == TopAgent && a.Report != nil && len(s.unheard) > 0 {
			s.beginFollowUp()
		}
		a.Task, a.Report, a.delegated = *e.Task, nil, nil
		a.beginTask(e.Task.Effort)
		s.writerStarted = s.writerStarted || e.Task.Writes
	case EventEscalated:
		s.ensure(e.Agent).escalate(e.Escalation)
	case EventMessage:
		s.hear(s.ensure(e.Agent), e)
	case EventLanding:
		s.ensure(e.Agent).landings++
	case EventTodos:
		for _, todo := range e.Todos {
			s.ensure(e.Agent).todos.put(todo)
		}
	case EventSettled:
		s.settle(e)
	case EventAgentFinished:
		a := s.ensure(e.Agent)
		a.Report, a.lastCalls = e.Report, nil
		if parent := s.Agent(a.Task.Parent); parent != nil && e.Report.ok() {
			parent.delegated = append(parent.delegated, e.Report.Files...)
		}
	case EventAgentPaused:
		a := s.ensure(e.Agent)
		a.Report, a.Paused = e.Report, true
	case EventItem:
		if s.items == nil {
			s.items = map[string]ItemResult{}
		}
		s.items[e.Item.Item] = *e.Item
	case EventNotice:
		if len(s.Notices) < maxNotices && !slices.Contains(s.Notices, e.Text) {
			s.Notices = append(s.Notices, e.Text)
		}
	case EventRunFinished:
		s.Result = e.Result
	}
}

func (s *State) resume(e Event) {
	// What the user was told of a stop is over. The rest has not been reported yet if the process died.
	if s.Result != nil {
		s.Notices = slices.DeleteFunc(slices.Clone(s.Notices), func(n string) bool { return !strings.Contains(n, ownChange) })
	}
	s.afterPlan = s.afterPlan || s.Run.Plan
	if s.Run, s.Result = *e.Run, nil; e.Text != "" {
		s.unheard = append(s.unheard, e.Text)
	}
	for _, a := range s.Agents {
		if a.Paused {
			a.Report, a.Paused = nil, false
		}
	}
}

func (s *State) settle(e Event) {
	s.Verify = e.Landing.Verify
	if s.Verify != changeset.VerifyFailed {
		s.failure = ""
		s.handedFailure = ""
		return
	}
	s.failure = cmp.Or(e.Landing.Feedback, s.failure)
	if e.Agent != "" {
		s.handedFailure = s.failure
	}
}

// beginFollowUp makes the messages that wait for the top agent its next task.
func (s *State) beginFollowUp() {
	if !s.afterPlan {
		s.earlier = 1 + len(s.heard)
	}
	s.afterPlan = false
	s.writerStarted = false
	s.handedFailure = ""
	s.message = s.followUp()
	s.heard = append(s.heard, s.unheard...)
	s.unheard = nil
}

// userWords returns the current request, with all that the user has added to it, and the messages before it.
func (s *State) userWords() (earlier []string, request string) {
	said := slices.Concat([]string{s.Run.Task}, s.heard)
	return said[:s.earlier], strings.Join(said[s.earlier:], "\n\n"+userNote)
}

func (s *State) followUp() string { return strings.Join(s.unheard, "\n\n") }

func (s *State) hear(a *AgentState, e Event) {
	text := e.Message.Text
	if e.Message.Role == workers.RoleAssistant {
		a.lastCalls = e.Message.Calls
		a.planned = a.planned || slices.ContainsFunc(a.lastCalls, func(c workers.Call) bool { return c.Name == todoToolName })
		a.replies++
	}
	if e.Why != workers.WhyNudge && e.Why != whyRaised {
		return
	}
	a.warned = strings.HasSuffix(text, wrapUpNote) || a.warned && !strings.HasSuffix(text, raisedNote)
	for a.ID == TopAgent && len(s.unheard) > 0 && strings.Contains(text, userNote+s.unheard[0]) {
		s.heard, s.unheard = append(s.heard, s.unheard[0]), s.unheard[1:]
	}
}

func (s *State) ensure(id string) *AgentState {
	if s.byID == nil {
		s.byID = map[string]*AgentState{}
	}
	if s.byID[id] == nil {
		s.byID[id] = &AgentState{ID: id}
		s.Agents = append(s.Agents, s.byID[id])
	}
	return s.byID[id]
}
