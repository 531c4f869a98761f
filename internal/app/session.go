// Package app is the wiring. [New] turns a configuration into a [Session], which the
// muster command, the MCP and ACP servers and the library all drive.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/rs/zerolog"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/batch"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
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
	// Agent is the type of the top agent, or of a batch's workers; the default is [configs.Config.Agent].
	Agent string
	// Skills are loaded from the start, for every agent that has the tools that they need.
	// A task that begins with /NAME loads that skill too, with the rest as its arguments.
	Skills []orchestrator.Preload

	// Branch or Patch, if set, takes the change in place of the working tree: a new branch
	// with a commit for each task, or a file.
	Branch, Patch string
	// Commit has the change committed on the current branch too, one commit a task, through the user's own git commit.
	Commit bool
	// Onto, if set, is an existing branch. The run starts from it, and adds such commits to it.
	Onto string

	// Publish, for a batch with a Branch, leaves the making of branches to [Publish].
	Publish runs.Publication

	// Batch says how much of a batch to do.
	Batch batch.Control
	// Predecessor, if set, is the run whose work a batch takes over, with its branch or patch.
	Predecessor *runs.Run
	// Budget, if set, is shared with other runs, and holds beside the configuration's limits.
	Budget *orchestrator.Budget
	// ReadOnly takes from every agent type the means to change the project. It cannot see into Tools.
	ReadOnly bool

	// Plan has each new task planned first: the run changes nothing and ends as planned.
	// [Session.Resume] then approves the plan, or with a message has it revised.
	Plan bool
	// Chat makes the run a conversation. A message to [Session.Resume] then ends the tasks that were
	// interrupted, with their edits kept, rather than wait behind them.
	Chat bool
	// RunID, if set, is from [runs.NewID], and is the id of the one run that the session may begin.
	RunID string
	// EditorServers are MCP servers besides the configuration's. The top agent and the types that write get their tools.
	EditorServers map[string]configs.MCPServer
	// Images, if set, has those that the user's messages refer to.
	Images *Images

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

	// AllowWeakening, if set, asks the user whether a change may remove or loosen tests, given that and the diff.
	// Without it, a model is asked whether the user's request says so.
	AllowWeakening func(ctx context.Context, what, diff string) bool

	// Ask, if set, puts the top agent's questions to the user. See [orchestrator.Config.Ask].
	Ask func(ctx context.Context, q orchestrator.Question) (answer string)

	// Observe sees every event, in order. The run waits for it.
	Observe func(orchestrator.Event)
	// Progress shows the download and start of a local model.
	Progress io.Writer
	// Log takes diagnostics. The zero value drops them.
	Log zerolog.Logger

	// ModelOptional lets a session open although no model is configured. It can then only run a batch that has a codemod.
	ModelOptional bool

	// AtOnce says that a run follows at once, so that the search for private files can begin while the session opens.
	AtOnce bool

	// detected is the verify command that was found for a run which is being reopened.
	detected string
	// keysOptional is set by [Validate].
	keysOptional bool
}

// Session runs tasks in one project, one at a time: only [Session.Give] and [Session.Send] may overlap another of its
// own methods. It must be closed.
type Session struct {
	*Project
	top    agenttypes.Type
	latest *runs.Run
	inbox  orchestrator.Inbox
	// modelless says that the session has no model.
	modelless bool
	// checkChanged says that the run which was reopened had other settings for verification.
	checkChanged bool
}

// New checks the options and the configuration. It calls no model and leaves the project
// alone, so its error is always the user's to fix.
func New(opts Options) (*Session, error) { return open(opts, nil) }

// open takes the run to resume, if any.
func open(opts Options, earlier *runs.Run) (*Session, error) {
	if earlier == nil && opts.Onto != "" && opts.Onto == gitstore.CurrentBranch(context.Background(), opts.Dir, opts.Env) {
		opts.Onto = ""
		opts.Commit = true
	}
	p, err := Open(opts)
	if err != nil {
		return nil, err
	}
	s := &Session{Project: p, latest: earlier}
	err = s.check()
	if err == nil {
		return s, nil
	}
	// A setting that was ignored may be the cause.
	if notice := p.Untrusted(); notice != "" {
		return nil, fmt.Errorf("%w\n%s", err, notice)
	}
	return nil, err
}

// check chooses the top agent, and finds what would stop a run before anything is paid for.
func (s *Session) check() error {
	var err error
	s.top, err = s.topType(s.opts.Agent)
	if err != nil {
		return err
	}
	if !s.writes() {
		s.commands.Detected = ""
	}
	if s.opts.Plan {
		if err := orchestrator.CanPlan(s.top); err != nil {
			return err
		}
	}
	for _, preload := range s.opts.Skills {
		if _, err := s.skills.Scan().Get(preload.Name); err != nil {
			return withLines(err, s.Skipped()) // its file may be among them
		}
	}
	if err := s.addModels(); err != nil {
		return err
	}
	owner := s.latest
	if s.opts.Predecessor != nil {
		owner = new(s.targetOwner(s.opts.Predecessor))
	}
	return errors.Join(s.checkWorkspace(owner), s.checkSandbox())
}

// Close stops any local model and MCP server, and releases connections. No run may be under way or follow.
func (s *Session) Close() error {
	s.servers.close()
	return errors.Join(s.models.Close(), sandbox.EndSpares())
}
