package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/internal/protocol/mcpserver"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// mcpRunner does what the client of muster mcp asks, within the server's flags and settings. It never changes.
type mcpRunner struct {
	program *program
	flags   runFlags
	// config is read once, so that one run cannot write the settings of the next.
	config *configs.Config
	log    zerolog.Logger
}

func refusedCall(err error) orchestrator.Result {
	return new(orchestrator.State).Summarize(orchestrator.StatusInvalid, err.Error())
}

// lowerLimit returns the stricter of two limits, where 0 is none.
func lowerLimit[T int | float64](own, asked T) T {
	return min(cmp.Or(own, asked), cmp.Or(asked, own))
}

// options returns the server's own, with the limits lowered as asked. Nobody is there to approve a command.
func (r *mcpRunner) options(limits mcpserver.LimitArgs, observe func(orchestrator.Event)) app.Options {
	c := *r.config
	c.Origins = maps.Clone(c.Origins)
	c.Limits.Tokens, c.Limits.Cost = lowerLimit(c.Limits.Tokens, limits.MaxTokens), lowerLimit(c.Limits.Cost, limits.MaxCost)
	if c.Limits.Tokens != r.config.Limits.Tokens {
		c.Origins["limits.tokens"] = "--max-tokens"
	}
	if c.Limits.Cost != r.config.Limits.Cost {
		c.Origins["limits.cost"] = "--max-cost"
	}
	return app.Options{Dir: r.program.dir, Config: &c, Env: r.program.Env, ReadOnly: r.flags.readOnly, Yes: r.flags.yes,
		Observe: observe, Progress: r.program.Stderr, Log: r.log}
}

// open returns what carries out a new run, whose agent is of the usual type unless a flag or an argument names one.
func (r *mcpRunner) open(args mcpserver.StartArgs, usual string, control batch.Control, observe func(orchestrator.Event)) (*app.Session, error) {
	if r.flags.agent != "" && args.Agent != "" && args.Agent != r.flags.agent {
		return nil, fmt.Errorf("this server was started with --agent %s; leave out the agent argument", r.flags.agent)
	}
	opts := r.options(args.LimitArgs, observe)
	opts.Agent, opts.Skills, opts.Batch = cmp.Or(r.flags.agent, args.Agent, usual), r.flags.preloads(), control
	opts.Branch, opts.ReadOnly = args.Branch, opts.ReadOnly || args.ReadOnly
	return app.New(opts)
}

func (r *mcpRunner) close(m *app.Session) {
	if err := m.Close(); err != nil {
		r.log.Warn().Msg(err.Error())
	}
}

func (r *mcpRunner) Run(ctx context.Context, args mcpserver.RunArgs, observe func(orchestrator.Event)) orchestrator.Result {
	m, err := r.open(args.StartArgs, "", batch.Control{}, observe)
	if err != nil {
		return refusedCall(err)
	}
	defer r.close(m)
	return m.Run(ctx, strings.TrimSpace(args.Task))
}

func (r *mcpRunner) Batch(ctx context.Context, args mcpserver.BatchArgs, observe func(orchestrator.Event)) orchestrator.Result {
	spec, notices, err := r.readBatch(ctx, args)
	if err != nil {
		return refusedCall(err)
	}
	result := unstartedBatch(noItems)
	if len(spec.Items) > 0 {
		m, err := r.open(args.StartArgs, "code", batch.Control{Limit: args.Limit, MaxFailures: args.MaxFailures}, observe)
		if err != nil {
			return refusedCall(err)
		}
		defer r.close(m)
		result = m.Batch(ctx, spec)
	}
	result.Notices = append(notices, result.Notices...)
	return result
}

func (r *mcpRunner) readBatch(ctx context.Context, args mcpserver.BatchArgs) (spec app.Batch, notices []string, err error) {
	if args.Items == nil && len(args.Files) == 0 && args.Grep == "" {
		return spec, nil, errors.New("say what to work on, with files, grep or items")
	}
	spec.Prompt, spec.Scope = strings.TrimSpace(args.Prompt), args.Scope
	if args.Schema != nil {
		spec.Schema, _ = json.Marshal(args.Schema) // it came as JSON, as did the items
	}
	source := items.Source{Files: args.Files, Grep: args.Grep, Group: args.Group}
	if args.Items != nil {
		source.List = "-"
	}
	list, _ := json.Marshal(args.Items)
	var notes strings.Builder
	loader := &program{dir: r.program.dir, Process: Process{Env: r.program.Env, Stdin: bytes.NewReader(list), Stderr: &notes}}
	spec.Items, err = loader.loadItems(ctx, spec, source)
	for line := range strings.Lines(notes.String()) {
		notices = append(notices, strings.TrimSpace(strings.TrimPrefix(line, "muster:")))
	}
	return spec, notices, err
}

func (r *mcpRunner) Resume(ctx context.Context, args mcpserver.ResumeArgs, observe func(orchestrator.Event)) orchestrator.Result {
	run, err := r.find(args.Run)
	if err == nil {
		err = r.checkResume(run)
	}
	if err != nil {
		return refusedCall(err)
	}
	opts := r.options(args.LimitArgs, observe)
	opts.Batch.RetryFailed = args.RetryFailed
	// Only what a flag set prevails over the run's own.
	maps.Copy(opts.Config.Origins, map[string]string{
		"model": "--model", "limits.parallel": "--parallel", "limits.tokens": "--max-tokens", "limits.cost": "--max-cost", "limits.time": "--timeout",
	})
	m, err := app.Reopen(opts, run.ID)
	if err != nil {
		return refusedCall(err)
	}
	defer r.close(m)
	return m.Resume(ctx, args.Message)
}

// checkResume refuses a run that would bring along rights which this server lacks.
func (r *mcpRunner) checkResume(run runs.Run) error {
	saved, err := run.Settings()
	if err != nil {
		return err
	}
	b, err := run.Batch()
	if err != nil {
		return err
	}
	c := r.config
	untrusted := func(id string) bool {
		return !slices.ContainsFunc(c.Grants, func(g configs.Grant) bool { return g.ID == id && g.Trusted })
	}
	var with string
	switch {
	case saved.Yes && !r.flags.yes:
		with = "--yes"
	case r.flags.readOnly && !saved.ReadOnly:
		with = "the right to change files"
	case r.flags.agent != "" && saved.Agent != r.flags.agent:
		with = "another --agent"
	case slices.ContainsFunc(saved.Trusted, untrusted):
		with = "trust in more of the project's settings"
	case saved.ConfigFile != "" && saved.ConfigFile != c.File:
		with = "another --config"
	case saved.BaseURL != "" && c.BaseURL == "":
		with = "--base-url"
	case saved.Patch != "":
		with = "--patch"
	case b != nil && b.Check != "":
		with = "--check"
	case saved.Verify.Command != c.Verify.Command && c.Origins["verify.command"] != "--verify":
		with = "another verify command"
	case saved.Workspace.Mode != c.Workspace.Mode || saved.Workspace.Setup != c.Workspace.Setup || !slices.Equal(saved.Workspace.Copy, c.Workspace.Copy):
		with = "other workspace settings"
	default:
		return nil
	}
	return fmt.Errorf("run %s was started with %s, unlike this server; the user can continue it with muster resume %[1]s", run.ID, with)
}

// find sees only the runs of the server's project.
func (r *mcpRunner) find(id string) (runs.Run, error) {
	run, err := r.program.findRun(id)
	if dir, _ := filepath.Abs(r.program.dir); err == nil && !run.In(dir) {
		return runs.Run{}, fmt.Errorf("there is no run %q for %s", id, dir)
	}
	return run, err
}

func (r *mcpRunner) Find(id string) (whole string, alive bool, err error) {
	run, err := r.find(id)
	return run.ID, err == nil && run.Alive(), err
}

func (r *mcpRunner) Read(id string, see func(orchestrator.Event)) (orchestrator.Result, error) {
	run, err := r.find(id)
	if err != nil {
		return orchestrator.Result{}, err
	}
	read, err := readRun(run, see)
	return read.Result, err
}
