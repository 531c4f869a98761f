package orchestrator

import (
	"slices"

	"github.com/muster/muster/workers"
)

// TopAgent is the id of the agent that receives the user's task.
const TopAgent = "main"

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
	Verify  Verdict
	Notices []string
	// Result is nil until the run ends.
	Result *Result

	byID map[string]*AgentState
}

// AgentState is one agent's part of a [State].
type AgentState struct {
	ID string
	// Task is its latest task.
	Task  TaskInfo
	Usage workers.Usage
	// Report is nil while it works.
	Report *Report

	todos todoList
	// lastCalls are those of its latest reply.
	lastCalls []workers.Call
	replies   int
}

// Agent returns the agent with the given id, or nil.
func (s *State) Agent(id string) *AgentState { return s.byID[id] }

// Todos returns the agent's own todo list, which the caller must not change.
func (a *AgentState) Todos() []Todo { return a.todos.items }

// Apply folds one event into s.
func (s *State) Apply(e Event) {
	s.Seq = max(s.Seq, e.Seq)
	switch e.Type {
	case EventRunStarted:
		s.Run = *e.Run
	case EventAgentStarted:
		a := s.ensure(e.Agent)
		a.Task, a.Report = *e.Task, nil
	case EventMessage:
		if e.Usage != nil {
			a := s.ensure(e.Agent)
			a.Usage, s.Usage = a.Usage.Add(*e.Usage), s.Usage.Add(*e.Usage)
			a.lastCalls = e.Message.Calls
			a.replies++
		}
	case EventTodos:
		for _, todo := range e.Todos {
			s.ensure(e.Agent).todos.put(todo)
		}
	case EventSettled:
		s.Verify = e.Landing.Verify
	case EventAgentFinished:
		a := s.ensure(e.Agent)
		a.Report, a.lastCalls = e.Report, nil
	case EventNotice:
		if !slices.Contains(s.Notices, e.Text) {
			s.Notices = append(s.Notices, e.Text)
		}
	case EventRunFinished:
		s.Result = e.Result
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
