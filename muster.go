// Package muster is a multi-agent coding orchestrator. A planner splits a task into todos and
// hands them to workers with clean contexts and restricted tools. What they change is measured
// and verified.
//
// [New] turns a configuration into a [Muster], whose Run carries out a task as the muster command does.
//
// # Compatibility
//
// The names that the manual and examples/library show keep working from release to release. Other
// exported names may change. Structs may gain fields, so name the fields in literals. Sets of
// constants may gain values, and the wording of errors, notices and prompts may change.
package muster

import (
	"context"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/orchestrator"
)

// Muster runs tasks in one project, one at a time: only [Muster.Send] may overlap another of its
// methods. It must be closed.
type Muster struct {
	session *app.Session
}

// New checks the options and the configuration. It calls no model and leaves the project
// alone, so its error is always the user's to fix.
func New(opts Options) (*Muster, error) {
	session, err := app.New(opts.forApp())
	if err != nil {
		return nil, err
	}
	return &Muster{session: session}, nil
}

// Reopen is [New] for the earlier run whose id is, starts with or ends with id. An empty id
// means the latest run in opts.Dir.
//
// The run keeps its folder, top agent, skills, target, verify command and workspace settings,
// and Reopen writes those into opts.Config. The other settings are those of today.
func Reopen(opts Options, id string) (*Muster, error) {
	session, err := app.Reopen(opts.forApp(), id)
	if err != nil {
		return nil, err
	}
	return &Muster{session: session}, nil
}

// Run carries out a task, and returns when every agent and command has ended.
// Cancelling ctx interrupts it. Whatever goes wrong is in the result.
func (m *Muster) Run(ctx context.Context, task string) orchestrator.Result {
	return m.session.Run(ctx, task)
}

// Resume continues the run that [Reopen] found, or else the last one that m began. Each agent goes on
// where it was. A message gives the run more to do. Without one, a plan is approved, and a run that
// has finished only gives its result again.
func (m *Muster) Resume(ctx context.Context, message string) orchestrator.Result {
	return m.session.Resume(ctx, message)
}

// Send gives a message to the agents of the run that is under way, who read it before they act again. It reports
// false if no run is under way. It is safe to call from any goroutine that [Options.Observe] does not wait for.
func (m *Muster) Send(message string) bool {
	return m.session.Send(message)
}

// Close stops any local model and MCP server, and releases connections. No run may be under way or follow.
func (m *Muster) Close() error {
	return m.session.Close()
}
