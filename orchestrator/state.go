package orchestrator

import (
	"cmp"
	"slices"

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
	Verify changeset.Verdict
	// Evidence is what it rests on.
	Evidence changeset.Evidence
	Notices  []string
	// Assumptions are those of the current request.
	Assumptions []Assumption
	// Findings are what reviews noted of its changes that count.
	Findings []Finding
	// Result is nil until the run ends, and again once it is resumed.
	Result *Result

	byID      map[string]*AgentState
	mailboxes map[string]mailbox // by agent
	// said has all that the user has told the top agent since the run's task.
	said []mail
	// keys has each [Event.Key].
	keys  map[string]bool
	items map[string]ItemResult
	spent amount // what is known of Usage
	// lastingNotices are those of Notices that a resume keeps.
	lastingNotices []string

	// message is the user's latest that began a task of the top agent.
	message string
	// requestTitle is a label for the user's current request.
	requestTitle string
	// earlier counts the user's messages before the current request. afterPlan says that the next one only approves or revises it.
	earlier   int
	afterPlan bool
	// writerStarted says that a writer was given work for the current request.
	writerStarted bool
	// failure is why the whole tree fails its check, and handedFailure the latest that a worker was told of.
	failure, handedFailure string
	// failedBefore says that it failed when the current request began.
	failedBefore bool
	// landedIn is the latest request for which a change landed, as its value of earlier.
	landedIn int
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
	// Question is the one for whose answer it waits, if any.
	Question *Question

	// unanswered is the estimate for its request that is under way, if there is one.
	unanswered *workers.Usage

	todos todoList
	// lastCalls are those of its latest reply.
	lastCalls []workers.Call
	replies   int
	landings  int
	// request is the one that its latest task served, as its value of [State.earlier].
	request int
	// planned says that it has called todo, if only in vain.
	planned bool
	// withWorkers is Usage with that of all below it.
	withWorkers workers.Usage
	// delegated is what its workers changed during its latest task.
	delegated    []changeset.FileChange
	toldToWrapUp bool
	// rung is the worker of its latest task, and endedRungs are those that were part of an escalation before it.
	rung       RungResult
	endedRungs []RungResult
}

// Agent returns the agent with the given id, or nil.
func (s *State) Agent(id string) *AgentState { return s.byID[id] }

// Todos returns the agent's own todo list, which the caller must not change.
func (a *AgentState) Todos() []Todo { return a.todos.items }

// Unanswered estimates the requests that are under way, or were when the process died. A resume adds them to Usage.
func (s *State) Unanswered() workers.Usage {
	var sum workers.Usage
	for _, a := range s.Agents {
		if a.unanswered != nil {
			sum = sum.Add(*a.unanswered)
		}
	}
	return sum
}

// Apply folds one event into s.
func (s *State) Apply(e Event) {
	s.Seq = max(s.Seq, e.Seq)
	if e.Usage != nil {
		s.addUsage(e)
	}
	if len(e.Mail) > 0 {
		s.editMailbox(e.Agent, func(m *mailbox) { m.markRead(e.Mail) })
	}
	if e.Key != "" {
		if s.keys == nil {
			s.keys = map[string]bool{}
		}
		s.keys[e.Key] = true
	}
	switch e.Type {
	case EventRunStarted:
		s.Run = *e.Run
		s.message = e.Run.Task
		s.requestTitle = title(e.Run.Task)
	case EventRunResumed:
		s.applyResumed(e)
	case EventSent:
		s.applySent(e)
	case EventQuestion:
		s.applyQuestion(e)
	case EventAgentStarted:
		s.applyStarted(e)
	case EventEscalated:
		s.ensure(e.Agent).escalate(e.Escalation)
	case EventMessage:
		s.applyMessage(e)
	case EventRequest, EventRefused:
		s.ensure(e.Agent).unanswered = e.Estimate
	case EventLanding:
		s.ensure(e.Agent).landings++
		if e.Landing.Outcome == changeset.Landed || e.Landing.Outcome == changeset.Held {
			s.landedIn = s.earlier
		}
	case EventTodos:
		for _, todo := range e.Todos {
			s.ensure(e.Agent).todos.put(todo)
		}
	case EventSettled:
		s.applySettled(e)
	case EventAgentFinished:
		s.applyFinished(e)
	case EventAgentPaused:
		a := s.ensure(e.Agent)
		a.Report = e.Report
		a.Paused = true
	case EventItem:
		if s.items == nil {
			s.items = map[string]ItemResult{}
		}
		s.items[e.Item.Item] = *e.Item
	case EventNotice:
		s.applyNotice(e)
	case EventRunFinished:
		s.Result = e.Result
	}
}

func (s *State) addUsage(e Event) {
	used := *e.Usage
	s.Usage = s.Usage.Add(used)
	s.spent = s.spent.plus(amountOf(used))
	a := s.ensure(e.Agent)
	a.unanswered = nil
	a.Usage = a.Usage.Add(used)
	a.rung.Usage = a.rung.Usage.Add(used)
	if e.Request != nil {
		a.rung.Model = e.Request.Model
	}
	// The count bounds the walk, since a damaged journal could make an agent its own parent.
	for range len(s.Agents) {
		a.withWorkers = a.withWorkers.Add(used)
		a = s.Agent(a.Task.Parent)
		if a == nil {
			break
		}
	}
}

func (s *State) applyResumed(e Event) {
	// What the user was told of a stop is over. If the process died, they have been told nothing yet.
	if s.Result != nil {
		s.Notices = slices.Clone(s.lastingNotices)
	}
	s.afterPlan = s.afterPlan || s.Run.Plan
	s.Run = *e.Run
	s.Result = nil
	if e.Text != "" {
		s.applySent(e)
	}
	for _, a := range s.Agents {
		if a.Paused {
			a.Report = nil
			a.Paused = false
		}
	}
}

func (s *State) applyStarted(e Event) {
	a := s.ensure(e.Agent)
	if e.Agent == TopAgent && a.Report != nil && s.followUp() != "" {
		s.beginFollowUp()
	}
	a.Task = *e.Task
	a.request = s.earlier
	a.Report = nil
	a.delegated = nil
	a.beginTask(e.Task.Effort)
	s.writerStarted = s.writerStarted || e.Task.Writes
}

func (s *State) applyMessage(e Event) {
	a := s.ensure(e.Agent)
	if e.Message.Role == workers.RoleAssistant {
		a.lastCalls = e.Message.Calls
		a.planned = a.planned || countCalls(a.lastCalls, todoToolName) > 0
		a.replies++
	}
	switch {
	case e.Budget == BudgetLow:
		a.toldToWrapUp = true
	case e.Budget == BudgetRaised || e.Why == whyRaised:
		a.toldToWrapUp = false
	}
}

func (s *State) applySettled(e Event) {
	s.Verify = e.Landing.Verify
	s.Evidence = evidenceOf(*e.Landing)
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

func evidenceOf(l changeset.Landing) changeset.Evidence {
	if l.Evidence == nil {
		return changeset.Evidence{}
	}
	return *l.Evidence
}

func (s *State) applyFinished(e Event) {
	a := s.ensure(e.Agent)
	a.Report = e.Report
	a.lastCalls = nil
	a.Question = nil
	if e.Report.changedFiles() {
		s.Findings = append(s.Findings, remarks(e.Report.Findings)...)
	}
	if parent := s.Agent(a.Task.Parent); parent != nil && e.Report.ok() {
		parent.delegated = append(parent.delegated, e.Report.Files...)
	}
}

func (s *State) applyNotice(e Event) {
	if len(s.Notices) >= maxNotices || slices.Contains(s.Notices, e.Text) {
		return
	}
	s.Notices = append(s.Notices, e.Text)
	if e.Lasting {
		s.lastingNotices = append(s.lastingNotices, e.Text)
	}
}

// workersOf returns the agents whose latest task came from parent. A review does not.
func (s *State) workersOf(parent string) []*AgentState {
	return slices.DeleteFunc(slices.Clone(s.Agents), func(a *AgentState) bool { return a.Task.Parent != parent || a.Task.Reviews != "" })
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

func countCalls(calls []workers.Call, tool string) int {
	n := 0
	for _, call := range calls {
		if call.Name == tool {
			n++
		}
	}
	return n
}
