// Package muster is a multi-agent coding orchestrator. A planner splits a task into todos and
// hands them to workers with clean contexts and restricted tools; what they change is measured
// and verified.
//
// This package is the wiring. [New] turns a configuration into a [Muster], whose Run carries
// out a task as the muster command does.
package muster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rs/zerolog"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/cleanup"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/permit"
	"github.com/muster/muster/internal/secret"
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
	// Agent is the type of the top agent; the default is "planner".
	Agent string
	// Skills are loaded from the start, for every agent that has the tools that they need.
	// A task that begins with /NAME loads that skill too, with the rest as its arguments.
	Skills []orchestrator.Preload

	// Branch or Patch, if set, takes the change in place of the working tree: a new branch
	// with a commit for each task, or a file.
	Branch, Patch string

	// ReadOnly takes from every agent type the means to change the project. It cannot see into Tools.
	ReadOnly bool

	// Models are the caller's own, by the name that the configuration uses.
	Models map[string]workers.Model
	// Tools are the caller's own, by the name that agent types list, which must also be the
	// name in the tool's spec. Each function is called once for each agent that has the tool.
	Tools map[string]func(orchestrator.Seat) workers.Tool
	// Approve decides on a command that the rules leave open. It is called for one
	// command at a time, once a run for each, and must return once ctx is done.
	Approve func(ctx context.Context, a Approval) bool

	// Observe sees every event, in order. The run waits for it.
	Observe func(orchestrator.Event)
	// Progress shows the download and start of a local model.
	Progress io.Writer
	Log      zerolog.Logger
}

// Muster runs tasks in one project, one at a time. It must be closed.
type Muster struct {
	*Project
	top agenttypes.Type
}

// New checks the options and the configuration. It calls no model and leaves the project
// alone, so its error is always the user's to fix.
func New(opts Options) (m *Muster, err error) {
	p, err := Open(opts)
	if err != nil {
		return nil, err
	}
	defer func() {
		if notice := p.Untrusted(); err != nil && notice != "" {
			err = fmt.Errorf("%w\n%s", err, notice)
		}
	}()
	m = &Muster{Project: p}
	if m.top, err = p.types.Get(cmp.Or(opts.Agent, "planner")); err != nil {
		return nil, err
	}
	for _, preload := range opts.Skills {
		if _, err := p.skills.Scan().Get(preload.Name); err != nil {
			return nil, err
		}
	}
	for _, t := range p.types.Reachable(m.top, p.opts.Config.Limits.Depth) {
		if err := p.models.Add(p.modelName(t)); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(p.checkWorkspace(), p.checkSandbox()); err != nil {
		return nil, err
	}
	return m, nil
}

// Close stops any local model and releases connections.
func (m *Muster) Close() error { return m.models.Close() }

// Run carries out a task, and returns when every agent and command has ended.
// Cancelling ctx interrupts it. Whatever goes wrong is in the result.
func (m *Muster) Run(ctx context.Context, task string) orchestrator.Result {
	if strings.TrimSpace(task) == "" {
		return new(orchestrator.State).Summarize(orchestrator.StatusInvalid, "the task is empty; say what to do")
	}
	gate := m.newGate()
	if err := m.approveVerify(ctx, gate); err != nil && ctx.Err() == nil {
		return new(orchestrator.State).Summarize(orchestrator.StatusInvalid, err.Error())
	}
	result, err := m.run(ctx, gate, task)
	switch {
	case err == nil:
		return result
	case ctx.Err() != nil:
		return new(orchestrator.State).Summarize(orchestrator.StatusInterrupted, "the run was interrupted")
	}
	return new(orchestrator.State).Summarize(orchestrator.StatusFailed, err.Error())
}

// run returns an error if the run could not begin.
func (m *Muster) run(ctx context.Context, gate *permit.Gate, task string) (orchestrator.Result, error) {
	if err := m.models.Start(ctx); err != nil {
		return orchestrator.Result{}, err
	}
	run, release, err := m.state().Create(m.opts.Dir)
	if err != nil {
		return orchestrator.Result{}, err
	}
	events, err := journal.Create(run.Dir)
	if err != nil {
		return orchestrator.Result{}, errors.Join(err, release())
	}
	m.opts.Log.Info().Str("folder", run.Dir).Msg("run started")

	cfg := m.runConfig(gate, spillDir(run))
	cfg.ID, cfg.Agent, cfg.Journal = run.ID, m.top, events
	cfg.Sandbox, cfg.Redact, cfg.OwnFile = m.Protection().Summary, secret.Redactor(m.models.Secrets()), m.ownFiles()
	if notice := m.Untrusted(); notice != "" {
		cfg.Notices = append(cfg.Notices, notice)
	}
	cfg.Workspace = func(ctx context.Context, notify func(string)) orchestrator.Workspace {
		return m.workspace(ctx, run, notify)
	}
	cfg.Preload = append(m.slashSkill(task), m.opts.Skills...)
	result := orchestrator.Run(ctx, cfg, task)
	if err := errors.Join(events.Close(), release()); err != nil {
		result.Notices = append(result.Notices, err.Error())
	}
	if ctx.Err() == nil {
		if err := cleanup.Routine(ctx, m.state(), m.opts.Env); err != nil {
			m.opts.Log.Warn().Msgf("could not clean old runs and slots: %v", err)
		}
	}
	return result, nil
}

// slashSkill returns the skill that a task such as "/deploy staging" calls for, if any.
func (m *Muster) slashSkill(task string) []orchestrator.Preload {
	word := strings.Fields(task)[0]
	name, ok := strings.CutPrefix(word, "/")
	if _, err := m.skills.Scan().Get(name); !ok || err != nil {
		return nil
	}
	_, args, _ := strings.Cut(task, word)
	return []orchestrator.Preload{{Name: name, Args: strings.TrimSpace(args)}}
}
