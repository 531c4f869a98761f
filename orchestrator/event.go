package orchestrator

import (
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// EventType says which fields of an [Event] are set.
type EventType string

// The types of [Event]. More may be added: ignore those that you do not know.
const (
	EventRunStarted    EventType = "run_started"    // Run
	EventRunResumed    EventType = "run_resumed"    // Run; Text, if the user said more
	EventSent          EventType = "sent"           // Text, for the mailbox of Agent, or from the user to all if that is empty; perhaps From, Kind, Key
	EventQuestion      EventType = "question"       // Agent, Question, Key; the next sent event for it, other than a report, answers
	EventStopping      EventType = "stopping"       // Agent, whose task is to stop; Text, the reason; perhaps From, Key
	EventDetached      EventType = "detached"       // Agent, Admitted: these of its tasks go on in the background
	EventAgentStarted  EventType = "agent_started"  // Agent, Task; again for each follow-up
	EventMessage       EventType = "message"        // Agent, Message; Usage for a reply; Why for a user message, with a stop's reason in Text; perhaps Skills, Mail, Budget
	EventCall          EventType = "call"           // Agent, Call
	EventSession       EventType = "session"        // Agent, Text: the id of its outside agent's conversation
	EventText          EventType = "text"           // Agent, Text: a streamed fragment, never journaled
	EventRequest       EventType = "request"        // Agent, Estimate: what the request that now goes out is charged if the process dies
	EventRefused       EventType = "refused"        // Agent: its latest request failed at no cost
	EventUsage         EventType = "usage"          // Agent, Usage: of a request that broke off, or that is no part of a conversation
	EventCompacted     EventType = "compacted"      // Agent, Compaction; Usage if it took a request
	EventTodos         EventType = "todos"          // Agent, whose list it is; Todos, those that changed; perhaps Admitted
	EventSubmitted     EventType = "submitted"      // Agent, Report so far
	EventLanding       EventType = "landing"        // Agent, Landing
	EventSettled       EventType = "settled"        // Landing, of the whole tree; Agent, if it is a worker that hears of it
	EventEscalated     EventType = "escalated"      // Agent, Escalation: its conversation begins anew
	EventAgentPaused   EventType = "agent_paused"   // Agent, Report: the run is stopping, and a resume continues the task
	EventAgentFinished EventType = "agent_finished" // Agent, Report
	EventBatch         EventType = "batch"          // Batch, when one starts or resumes
	EventItem          EventType = "item"           // Item, that has ended
	EventNotice        EventType = "notice"         // Text, for the user; perhaps Agent, Lasting
	EventRunFinished   EventType = "run_finished"   // Result
)

// Event is one fact of a run. What it points to is shared, and must not be changed.
type Event struct {
	// Seq counts journaled events from 1.
	Seq   int       `json:"seq"`
	Time  time.Time `json:"time"`
	Type  EventType `json:"type"`
	Agent string    `json:"agent,omitempty"`

	Run     *RunInfo           `json:"run,omitempty"`
	Task    *TaskInfo          `json:"task,omitempty"`
	Message *workers.Message   `json:"message,omitempty"`
	Usage   *workers.Usage     `json:"usage,omitempty"`
	Request *RequestInfo       `json:"request,omitempty"` // goes with Usage
	Call    *workers.Call      `json:"call,omitempty"`
	Text    string             `json:"text,omitempty"`
	Todos   []Todo             `json:"todos,omitempty"`
	Landing *changeset.Landing `json:"landing,omitempty"`
	Report  *Report            `json:"report,omitempty"`
	Result  *Result            `json:"result,omitempty"`

	Batch *BatchInfo  `json:"batch,omitempty"`
	Item  *ItemResult `json:"item,omitempty"`

	Why        workers.Why         `json:"why,omitempty"`
	Compaction *workers.Compaction `json:"compaction,omitempty"`
	Admitted   []Admission         `json:"admitted,omitempty"`
	Escalation *Escalation         `json:"escalation,omitempty"`
	Estimate   *workers.Usage      `json:"estimate,omitempty"`
	// Brief is a task's first message without its map and files, if it has any.
	Brief string `json:"brief,omitempty"`
	// Shared is the [workers.Request.Shared] of a system message.
	Shared int `json:"shared,omitempty"`
	// Skills are all that are loaded from this message on; nil if there is no change.
	Skills []LoadedSkill `json:"skills,omitzero"`
	// Mail has the Seq of each event whose text a message takes from the agent's mailbox.
	Mail []int `json:"mail,omitempty"`
	// From is the agent that sends or stops. It is empty for the user.
	From string   `json:"from,omitempty"`
	Kind MailKind `json:"kind,omitempty"`
	// Note says that muster wrote the message in the user's name, so that it answers no question.
	Note bool `json:"note,omitempty"`
	// Key identifies the call or the order behind the event, which has no effect if it comes again.
	Key      string    `json:"key,omitempty"`
	Question *Question `json:"question,omitempty"`
	// Budget is what a message tells the agent of the run's budget.
	Budget BudgetNews `json:"budget,omitempty"`
	// Outside marks an outside agent's request, call or result. Such a call has in Text what the agent said
	// before it. No reply asks for it, and neither it nor its result is part of the conversation.
	Outside bool `json:"outside,omitempty"`
	// Lasting says that a notice still holds after a resume.
	Lasting bool `json:"lasting,omitempty"`
}

// BudgetNews is what an agent is told of the run's budget.
type BudgetNews string

// The kinds of [BudgetNews].
const (
	BudgetLow    BudgetNews = "low"    // it should wrap up
	BudgetRaised BudgetNews = "raised" // it need not after all
)

// Whole reports whether e has the fields of its type, as [State.Apply] needs.
func (e Event) Whole() bool {
	switch e.Type {
	case EventRunStarted, EventRunResumed:
		return e.Run != nil
	case EventAgentStarted:
		return e.Task != nil
	case EventMessage:
		return e.Message != nil
	case EventCall:
		return e.Call != nil
	case EventCompacted:
		return e.Compaction != nil
	case EventLanding, EventSettled:
		return e.Landing != nil
	case EventSubmitted, EventAgentPaused, EventAgentFinished:
		return e.Report != nil
	case EventEscalated:
		return e.Escalation != nil
	case EventQuestion:
		return e.Question != nil
	case EventBatch:
		return e.Batch != nil
	case EventItem:
		return e.Item != nil
	case EventRunFinished:
		return e.Result != nil
	}
	return e.Type != ""
}

// Admission gives a task call its worker and its todo.
type Admission struct {
	Call  string `json:"call"`
	Agent string `json:"agent"`
	Todo  string `json:"todo"`
}

// LoadedSkill is a skill that applies to an agent.
type LoadedSkill struct {
	Name string `json:"name"`
	Args string `json:"args,omitempty"`
	// Passing says that it ends with the message that triggered it.
	Passing bool `json:"passing,omitempty"`
}

// RunInfo opens a run.
type RunInfo struct {
	ID   string `json:"id"`
	Dir  string `json:"dir"`
	Task string `json:"task"`
	// Sandbox says in a line what is enforced on commands.
	Sandbox string `json:"sandbox,omitempty"`
	// Verify says in a line how changes are checked. It is empty for a run that can change nothing.
	Verify string `json:"verify,omitempty"`
	// Unchecked says that no command verifies the changes.
	Unchecked bool `json:"unchecked,omitempty"`
	// Plan says that nothing may change until the user approves.
	Plan bool `json:"plan,omitempty"`
	// MaxTokens, MaxCost and MaxSeconds are the [Limits] of the budget; 0 is none.
	MaxTokens  int     `json:"max_tokens,omitempty"`
	MaxCost    float64 `json:"max_cost,omitempty"`
	MaxSeconds float64 `json:"max_seconds,omitempty"`
}

// RequestInfo describes the model request that ended at its event's time.
type RequestInfo struct {
	Model string `json:"model"`
	// Began is after any wait for the budget, the endpoint or a retry.
	Began time.Time `json:"began"`
	// Window is the size of the model's context in tokens, or 0 if that is unknown.
	Window int `json:"window,omitempty"`
}

// BatchInfo counts a batch's items, and those that ended in earlier processes.
type BatchInfo struct {
	Total     int `json:"total"`
	Done      int `json:"done"`
	Unchanged int `json:"unchanged"`
	Failed    int `json:"failed"`
}

// TaskInfo opens one task of an agent.
type TaskInfo struct {
	Type   string `json:"type"`
	Parent string `json:"parent,omitempty"`
	Todo   string `json:"todo,omitempty"`
	Title  string `json:"title"`
	// Subject is [changeset.Submission.Subject].
	Subject string `json:"subject,omitempty"`
	// Effort is the type's, and Writes says that the agent may change the project.
	Effort string `json:"effort,omitempty"`
	Writes bool   `json:"writes,omitempty"`
	// HidesRequest says that the agent is not shown what the user says to all.
	HidesRequest bool `json:"hides_request,omitempty"`
	// Reviews is set if the task is to review the change of Parent. It is a digest of that change.
	Reviews string `json:"reviews,omitempty"`
}

// Journal stores a run's events. Its errors end the run.
type Journal interface {
	// Append stores e so that it survives the process. Calls never overlap.
	Append(e Event) error
	// Sync makes all that was appended survive the machine. It may overlap any call.
	Sync() error
}
