package muster

import (
	"context"
	"io"

	"github.com/rs/zerolog"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Options say what to work on, and with what. The zero value works in the current folder
// with the user's configuration, and refuses the commands that need approval.
type Options struct {
	// Dir is the project's folder.
	Dir string
	// Config defaults to what [configs.Load] finds. It must not change after [New].
	Config *configs.Config
	// Env is the environment, for muster and for commands.
	Env configs.Env
	// Agent is the type of the top agent, or of a batch's workers. The default is [configs.Config.Agent].
	Agent string
	// Skills are loaded from the start, for every agent that has the tools that they need.
	Skills []orchestrator.Preload

	// Branch or Patch, if set, takes the change in place of the working tree: a new branch
	// with a commit for each task, or a file.
	Branch, Patch string
	// Commit has the change committed on the current branch too, one commit a task, through the user's own git commit.
	Commit bool
	// Onto, if set, is an existing branch. The run starts from it, and adds such commits to it.
	Onto string
	// Batch says how much of a batch to do.
	Batch batch.Control
	// ReadOnly takes from every agent type the means to change the project. It cannot see into Tools.
	ReadOnly bool
	// Plan has each new task planned first: the run changes nothing and ends as planned.
	// [Muster.Resume] then approves the plan, or with a message has it revised.
	Plan bool

	// Models are the caller's own, by the name that the configuration uses.
	Models map[string]workers.Model
	// Tools are the caller's own, by the name that agent types list, which must also be the
	// name in the tool's spec. Each function is called once for each agent that has the tool.
	Tools map[string]func(orchestrator.Seat) workers.Tool

	// Yes approves every command that no rule denies.
	Yes bool
	// Approve decides on a command that the rules leave open. It is called for one
	// command at a time, once a run for each, and must return once ctx is done.
	Approve func(ctx context.Context, a Approval) bool

	// Ask, if set, puts a question of the top agent to the user, while the run goes on. It returns "" for
	// no answer, and must return once ctx is done. Without it, agents go on with what they assume.
	Ask func(ctx context.Context, q orchestrator.Question) (answer string)

	// Observe sees every event, in order. The run waits for it.
	Observe func(orchestrator.Event)
	// Progress shows the download and start of a local model.
	Progress io.Writer
	// Log takes diagnostics. The zero value drops them.
	Log zerolog.Logger
}

// Approval is a request to run a command that the rules leave to the user.
type Approval struct {
	// Agent is the id of the agent that asks, or a name such as "verify" for a command of the project's.
	Agent, Command string
	// Reason says why the user is asked, and Rules would allow the command without asking.
	Reason string
	Rules  []string
}

func (o Options) forApp() app.Options {
	opts := app.Options{
		Dir:      o.Dir,
		Config:   o.Config,
		Env:      o.Env,
		Agent:    o.Agent,
		Skills:   o.Skills,
		Branch:   o.Branch,
		Patch:    o.Patch,
		Commit:   o.Commit,
		Onto:     o.Onto,
		Batch:    o.Batch,
		ReadOnly: o.ReadOnly,
		Plan:     o.Plan,
		Models:   o.Models,
		Tools:    o.Tools,
		Yes:      o.Yes,
		Ask:      o.Ask,
		Observe:  o.Observe,
		Progress: o.Progress,
		Log:      o.Log,
	}
	if o.Approve != nil {
		opts.Approve = func(ctx context.Context, a app.Approval) bool { return o.Approve(ctx, Approval(a)) }
	}
	return opts
}
