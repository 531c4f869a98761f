package orchestrator

import (
	"time"

	"github.com/muster/muster/workers"
)

// EventType says which fields of an [Event] are set.
type EventType string

// The types of [Event]. More may be added: ignore those that you do not know.
const (
	EventRunStarted    EventType = "run_started"    // Run
	EventAgentStarted  EventType = "agent_started"  // Agent, Task; again for each follow-up
	EventMessage       EventType = "message"        // Agent, Message, and Usage for a reply
	EventCall          EventType = "call"           // Agent, Call
	EventText          EventType = "text"           // Agent, Text: a streamed fragment, never journaled
	EventTodos         EventType = "todos"          // Agent, whose list it is; Todos, those that changed
	EventSubmitted     EventType = "submitted"      // Agent
	EventLanding       EventType = "landing"        // Agent, Landing
	EventSettled       EventType = "settled"        // Landing, of the whole tree
	EventAgentFinished EventType = "agent_finished" // Agent, Report
	EventNotice        EventType = "notice"         // Text, for the user; perhaps Agent
	EventRunFinished   EventType = "run_finished"   // Result
)

// Event is one fact of a run. What it points to is shared, and must not be changed.
type Event struct {
	// Seq counts journaled events from 1.
	Seq   int       `json:"seq"`
	Time  time.Time `json:"time"`
	Type  EventType `json:"type"`
	Agent string    `json:"agent,omitempty"`

	Run     *RunInfo         `json:"run,omitempty"`
	Task    *TaskInfo        `json:"task,omitempty"`
	Message *workers.Message `json:"message,omitempty"`
	Usage   *workers.Usage   `json:"usage,omitempty"`
	Call    *workers.Call    `json:"call,omitempty"`
	Text    string           `json:"text,omitempty"`
	Todos   []Todo           `json:"todos,omitempty"`
	Landing *Landing         `json:"landing,omitempty"`
	Report  *Report          `json:"report,omitempty"`
	Result  *Result          `json:"result,omitempty"`
}

// RunInfo opens a run.
type RunInfo struct {
	ID   string `json:"id"`
	Dir  string `json:"dir"`
	Task string `json:"task"`
	// Sandbox says in a line what is enforced on commands.
	Sandbox string `json:"sandbox,omitempty"`
}

// TaskInfo opens one task of an agent.
type TaskInfo struct {
	Type   string `json:"type"`
	Parent string `json:"parent,omitempty"`
	Todo   string `json:"todo,omitempty"`
	Title  string `json:"title"`
}

// Journal stores a run's events. Its errors end the run.
type Journal interface {
	// Append stores e so that it survives the process. Calls never overlap.
	Append(e Event) error
	// Sync makes all that was appended survive the machine. It may overlap any call.
	Sync() error
}
