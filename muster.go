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
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/instructions"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/provider"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/internal/workspace/inplace"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/skills"
	"github.com/muster/muster/workers"
)

// Options say what to work on, and with what. The zero value works in the current folder
// with the user's configuration, and refuses every command.
type Options struct {
	// Dir is the project's folder.
	Dir string
	// Config defaults to what [configs.Load] finds. It must not change after [New].
	Config *configs.Config
	// Env is the environment, for muster and for commands.
	Env configs.Env
	// Agent is the type of the top agent; the default is "planner".
	Agent string

	// Models are the caller's own, by the name that the configuration uses.
	Models map[string]workers.Model
	// Tools are the caller's own, by the name that agent types list, which must also be the
	// name in the tool's spec. Each function is called once for each agent that has the tool.
	Tools map[string]func(orchestrator.Seat) workers.Tool
	// Approve decides whether an agent may run a command. It is called from
	// several goroutines, and must return once ctx is done.
	Approve func(ctx context.Context, a Approval) bool

	// Observe sees every event, in order. The run waits for it.
	Observe func(orchestrator.Event)
	// Progress shows the download and start of a local model.
	Progress io.Writer
	Log      zerolog.Logger
}

// Approval is an agent's request to run a command.
type Approval struct {
	Agent   string
	Command string
}

// Muster runs tasks in one project, one at a time. It must be closed.
type Muster struct {
	opts   Options
	top    agenttypes.Type
	types  *agenttypes.Set
	models *provider.Pool
}

// New checks the options and the configuration. It calls no model and changes nothing, so
// its error is always the user's to fix.
func New(opts Options) (*Muster, error) {
	var err error
	if opts.Dir, err = projectDir(opts.Dir); err != nil {
		return nil, err
	}
	if opts.Config == nil {
		if opts.Config, err = configs.Load(configs.Sources{Dir: opts.Dir, Env: opts.Env}); err != nil {
			return nil, err
		}
	}
	m := &Muster{opts: opts}
	toolNames := slices.Concat(builtinTools, orchestrator.Tools(), slices.Sorted(maps.Keys(opts.Tools)))
	if m.types, err = agenttypes.Resolve(opts.Config.Agents, toolNames); err != nil {
		return nil, err
	}
	if m.top, err = m.types.Get(cmp.Or(opts.Agent, "planner")); err != nil {
		return nil, err
	}
	m.models = &provider.Pool{Config: opts.Config, Env: opts.Env, Supplied: opts.Models, Progress: opts.Progress, Log: opts.Log}
	for _, t := range m.types.Reachable(m.top, opts.Config.Limits.Depth) {
		if err := m.models.Add(m.modelName(t)); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func projectDir(dir string) (string, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder; name the project's folder", path)
	}
	return path, nil
}

func (m *Muster) modelName(t agenttypes.Type) string { return cmp.Or(t.Model, m.opts.Config.Model) }

// Close stops any local model and releases connections.
func (m *Muster) Close() error { return m.models.Close() }

// Run carries out a task, and returns when every agent and command has ended.
// Cancelling ctx interrupts it. Whatever goes wrong is in the result.
func (m *Muster) Run(ctx context.Context, task string) orchestrator.Result {
	if strings.TrimSpace(task) == "" {
		return new(orchestrator.State).Summarize(orchestrator.StatusInvalid, "the task is empty; say what to do")
	}
	result, err := m.run(ctx, task)
	switch {
	case err == nil:
		return result
	case ctx.Err() != nil:
		return new(orchestrator.State).Summarize(orchestrator.StatusInterrupted, "the run was interrupted")
	}
	return new(orchestrator.State).Summarize(orchestrator.StatusFailed, err.Error())
}

// run returns an error if the run could not begin.
func (m *Muster) run(ctx context.Context, task string) (orchestrator.Result, error) {
	if err := m.models.Start(ctx); err != nil {
		return orchestrator.Result{}, err
	}
	id := time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	runDir := filepath.Join(m.opts.Env.StateDir(), "runs", id)
	events, err := journal.Create(runDir)
	if err != nil {
		return orchestrator.Result{}, err
	}
	m.opts.Log.Info().Str("folder", runDir).Msg("run started")

	c, spillDir := m.opts.Config, filepath.Join(runDir, "output")
	verifier := verify.Verifier{
		Command: c.Verify.Command, AtEnd: c.Verify.When == "end", Always: c.Verify.Always,
		Timeout: c.Verify.Timeout, Env: m.opts.Env, SpillDir: spillDir,
	}
	skillDirs := m.skillDirs()
	cfg := orchestrator.Config{
		ID: id, Dir: m.opts.Dir, Agent: m.top, Types: m.types,
		Model:     func(s orchestrator.Seat) workers.Model { return m.models.Get(m.modelName(s.Type)) },
		Tools:     func(s orchestrator.Seat) orchestrator.Toolset { return m.toolset(s, spillDir, skillDirs) },
		Workspace: inplace.New(m.opts.Dir, runDir, verifier),
		Limits:    orchestrator.Limits{Parallel: c.Limits.Parallel, Depth: c.Limits.Depth, Agents: c.Limits.Agents, Time: c.Limits.Time},
		Skills:    skills.Open(skillDirs...),
		Journal:   events,
		Observe:   m.opts.Observe,
	}
	cfg.Instructions, cfg.Notices = instructions.Load(m.opts.Dir)
	for _, problem := range cfg.Skills.Problems() {
		cfg.Notices = append(cfg.Notices, "skipped a skill: "+problem.Error())
	}
	result := orchestrator.Run(ctx, cfg, task)
	if err := events.Close(); err != nil {
		result.Notices = append(result.Notices, err.Error())
	}
	return result, nil
}

func (m *Muster) skillDirs() []string {
	var dirs []string
	for _, base := range []string{m.opts.Dir, m.opts.Env.Home()} {
		for _, name := range []string{"skills", ".agents/skills", ".claude/skills"} {
			dirs = append(dirs, filepath.Join(base, name))
		}
	}
	return dirs
}
