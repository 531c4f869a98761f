package orchestrator

import (
	"context"
	"time"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/skills"
	"github.com/muster/muster/workers"
)

// Config is what a run is made of. Agent, Types, Model, Tools and Workspace are required.
type Config struct {
	// ID and Dir name the run and its project in events.
	ID, Dir string
	// Agent is the type of the top agent.
	Agent agenttypes.Type
	// Types are those that may be dispatched.
	Types *agenttypes.Set
	// Leader, if set, takes the top agent's place, and Agent is the type of its workers.
	Leader Leader
	// Spent is what the runs that this one takes over from have used. It counts against the limits, and in the result.
	Spent workers.Usage
	// Reviewer, if set, is the type that reviews each change before it is handed in. It is given only tools that read.
	Reviewer *agenttypes.Type
	// Model and Tools are called once for each agent, and Model again for each of its rungs, from any goroutine.
	// Model may be nil if every task has a draft, which must then do alone. See [Assignment.Draft].
	Model func(Seat) workers.Model
	Tools func(Seat) Toolset
	// Outsider is called in place of Model and Tools for a seat whose type has a command, and is then required.
	// The program must not start before it is opened.
	Outsider func(Seat) Outsider
	// Guided, if set, reports whether the seat's model is led through fixed steps, in place of free tool calls.
	Guided func(Seat) bool
	// Verify is the command by which the Workspace judges changes, for agents to know of; "" is none.
	Verify string
	// Wrap, if set, is applied to each of an agent's tools, the orchestrator's own included. It must keep a [workers.FanOut] one.
	Wrap func(Seat, workers.Tool) workers.Tool
	// Workspace is called once. ctx ends with the run.
	Workspace func(ctx context.Context, host changeset.Host) changeset.Workspace
	Limits    Limits
	// Budget, if set, holds beside Limits.
	Budget *Budget
	// Plan has the top agent only plan a new task: no worker that can change the project starts, and the
	// run ends as [StatusPlanned]. The top agent must not be a writer.
	Plan bool
	// Chat makes each message to [Resume] a fresh start: interrupted tasks end with their edits kept, and
	// todos that a finished task left open are cancelled.
	Chat bool
	// Inbox, if set, takes the user's orders while the run lasts.
	Inbox *Inbox
	// Ask, if set, puts a question of the top agent to the user, while the run goes on. It returns "" for
	// no answer, and must return once ctx is done. Without it, the agent is told that nobody can answer.
	Ask func(ctx context.Context, q Question) (answer string)
	// Instructions are the project's own, for every agent.
	Instructions string
	// Skills, if set, is scanned again for each task.
	Skills *skills.Library
	// Preload goes to every agent that has the tools for it, as does the skill of a message that begins with /NAME.
	Preload []Preload
	// IndexDir is where the list of agent types is written if it is too long for a prompt.
	IndexDir string
	// Notices are told to the user when the run starts.
	Notices []string
	// Sandbox, Check and Unchecked go into [RunInfo].
	Sandbox, Check string
	Unchecked      bool
	// Redact, if set, hides secrets in all that is recorded, shown or sent to a model.
	Redact func(string) string
	// Attached, if set, returns the images that a message to an agent refers to.
	Attached func(text string) []workers.Media
	// Private, if set, reports whether a file of the project must stay out of every diff.
	Private func(path string) bool
	// Follows, if set, reports whether a file is generated from one of those changed, as a lockfile is. No scope holds it back.
	Follows func(path string, changed []string) bool
	// OwnFile, if set, reports whether a changed file configures muster, which the user is then told.
	OwnFile func(path string) bool
	// Archive, if set, saves old output that leaves a conversation, and returns a path that agents can read, or "".
	Archive func(text string) string

	// Journal, if set, gets each event before Observe does. The caller closes it.
	Journal Journal
	// Observe sees every event, in order and one at a time. The run waits for it.
	Observe func(Event)
}

// Limits bound the whole tree of agents.
type Limits struct {
	// Parallel is how many workers work at once; at least 1. One that waits for
	// its own workers or for verification does not count.
	Parallel int
	// Depth is the levels of workers below the top agent, and Agents their total number. With a [Leader], they bound each of its workers.
	Depth, Agents int
	// Tokens, in and out, and Cost, in US dollars, bound the run with all its resumes. 0 is no limit.
	Tokens int
	Cost   float64
	// Share says that those are part of a larger budget, so the run stops rather than make do with a short reply.
	Share bool
	// Time bounds one [Resume]; 0 is no limit.
	Time time.Duration
}

// Seat is one agent's view of the run, for building its model and tools.
// Its functions are safe for concurrent use while the agent works.
type Seat struct {
	// Agent is its id.
	Agent string
	Type  agenttypes.Type
	// Dir returns the folder that holds the project for this agent now. It can change between calls.
	Dir func() string
	// Track must be called with a path relative to Dir before a tool writes it, or a change
	// to an ignored file goes unseen. An error refuses the write.
	Track func(path string) error
	// TrackAll must be called before anything but a tool of the [Toolset] writes in Dir.
	TrackAll func()
	// Resolve installs the dependencies that the agent has written into a manifest. It is called before a command runs.
	Resolve func(context.Context) (changeset.Resolution, error)
	// Planning reports that the run must change nothing. See [Config.Plan].
	Planning bool
	// Readable returns the folders and files outside the project that the agent must be able to read.
	Readable func() []string
	// Notify tells the user something.
	Notify func(text string)
	// Messages returns the agent's conversation. It is for a [workers.Serial] tool, during a call.
	Messages func() []workers.Message
	// Meter holds the agent's requests to the run's budget. [Config.Model] must apply it.
	Meter workers.Meter
}

// Toolset holds one agent's tools, apart from those of the orchestrator.
type Toolset interface {
	// Tool returns the tool that a type lists by that name. The agent goes without one that it does not know.
	Tool(name string) (workers.Tool, bool)
	// Close ends whatever the tools left running. They may be used again afterwards.
	Close() error
}

// Tracking is a [Toolset] that knows which of its tools write nothing but what they give to [Seat.Track].
// The workspace need not search for the changes of an agent that uses only those.
type Tracking interface {
	// Tracks reports whether the named tool is one of those.
	Tracks(tool string) bool
}

// Naming is a [Toolset] that can find files in a task, for [agenttypes.Type.ReadNamed].
type Naming interface {
	// Named returns the paths, for the read tool, of the files that are safe to read unasked.
	Named(task string) []string
}

// Listing is a [Toolset] that can list the project, for the map that agents start with.
type Listing interface {
	// Files returns the paths of the project's files, in order.
	Files(ctx context.Context) ([]string, error)
}

// Expanding is a [Toolset] in which a name that Tool does not know may stand for any number of tools.
type Expanding interface {
	// Expand may take a while. It tells the user of a failure itself.
	Expand(ctx context.Context, name string) []workers.Tool
}

// Tools names the tools that the orchestrator itself provides to the types that list them. The caller owns the result.
func Tools() []string { return []string{todoToolName, taskToolName, askToolName} }
