package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/protocol/mcpserver"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

func newMCPCommand(inv *Invocation) *cobra.Command {
	var flags RunFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve runs and batches to an editor or another agent, over MCP, or sign in to a server",
		Long: `Be an MCP server on standard input and output, with the tools run, batch, status, resume and cancel.

The flags and settings hold for each run, and a tool's arguments can only narrow them. Nobody is asked,
so a command that needs approval is refused unless you pass --yes.`,
		Example: `  muster mcp -C ~/src/shop --verify 'go test ./...' --max-cost 5
  muster mcp --read-only`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.AddCommand(newMCPLoginCommand(inv), newMCPLogoutCommand(inv))
	flags.addCommon(inv, cmd)
	flags.addAgent(inv, cmd, "", "the only `type` that a call may have as its top agent, or for its items")
	// --plan is known only so that it can be refused with a reason.
	flags.addPlan(cmd)
	cmd.Flags().Lookup("plan").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Standard output carries the protocol, so not even a failure's result may go there.
		protocolOut := inv.Stdout
		inv.Stdout = io.Discard
		if flags.plan {
			return errors.New("muster mcp has no --plan, since nobody is there to approve one; pass --read-only to let no agent change a file")
		}
		config, err := flags.loadConfig(inv, cmd)
		if err != nil {
			return err
		}
		runner := &mcpRunner{inv: inv, flags: flags, config: config, log: inv.Logger(inv.Stderr)}
		// A mistake in the project should not wait for the first call.
		if _, err := app.Open(runner.options(mcpserver.LimitArgs{}, nil)); err != nil {
			return err
		}
		if isTerminal(inv.Stdin) {
			inv.Note("waiting for an MCP client on standard input; an editor or agent starts this command, and Ctrl-C ends it")
		}
		service := mcpserver.Service{Version: version(inv.Version), Runner: runner, Finder: runner}
		return mcpserver.Serve(cmd.Context(), service, inv.Stdin, protocolOut)
	}
	return cmd
}

// mcpRunner does what the client of muster mcp asks, within the server's flags and settings.
// It never changes, so calls may overlap.
type mcpRunner struct {
	inv   *Invocation
	flags RunFlags
	// config is read once, so that one run cannot write the settings of the next.
	config *configs.Config
	log    zerolog.Logger
}

func refusedCall(err error) orchestrator.Result {
	return resultWithoutRun(orchestrator.StatusInvalid, err.Error())
}

// stricterLimit returns the lower of two limits, where 0 is no limit.
func stricterLimit[T int | float64](own, asked T) T {
	if own == 0 || asked == 0 {
		return cmp.Or(own, asked)
	}
	return min(own, asked)
}

// options returns the server's own, with the limits lowered as asked. Nobody is there to approve a command.
func (r *mcpRunner) options(limits mcpserver.LimitArgs, observe func(orchestrator.Event)) app.Options {
	config := *r.config
	config.Origins = maps.Clone(config.Origins)
	config.Limits.Tokens = stricterLimit(config.Limits.Tokens, limits.MaxTokens)
	config.Limits.Cost = stricterLimit(config.Limits.Cost, limits.MaxCost)
	if config.Limits.Tokens != r.config.Limits.Tokens {
		config.Origins["limits.tokens"] = "--max-tokens"
	}
	if config.Limits.Cost != r.config.Limits.Cost {
		config.Origins["limits.cost"] = "--max-cost"
	}
	opts := r.flags.options(r.inv, &config)
	opts.Observe = observe
	opts.Progress = r.inv.Stderr
	opts.Log = r.log
	return opts
}

// open returns the session for a new run. Its agent is of defaultType unless a flag or an argument names another.
func (r *mcpRunner) open(args mcpserver.StartArgs, defaultType string, control batch.Control, observe func(orchestrator.Event)) (*app.Session, error) {
	if r.flags.agent != "" && args.Agent != "" && args.Agent != r.flags.agent {
		return nil, fmt.Errorf("this server was started with --agent %s; leave out the agent argument", r.flags.agent)
	}
	opts := r.options(args.LimitArgs, observe)
	opts.Agent = cmp.Or(r.flags.agent, args.Agent, defaultType)
	opts.Batch = control
	opts.Branch = args.Branch
	opts.ReadOnly = opts.ReadOnly || args.ReadOnly
	return app.New(opts)
}

func (r *mcpRunner) close(session *app.Session) {
	if err := session.Close(); err != nil {
		r.log.Warn().Msg(err.Error())
	}
}

func (r *mcpRunner) Run(ctx context.Context, args mcpserver.RunArgs, observe func(orchestrator.Event)) orchestrator.Result {
	session, err := r.open(args.StartArgs, "", batch.Control{}, observe)
	if err != nil {
		return refusedCall(err)
	}
	defer r.close(session)
	return session.Run(ctx, strings.TrimSpace(args.Task))
}

func (r *mcpRunner) Batch(ctx context.Context, args mcpserver.BatchArgs, observe func(orchestrator.Event)) orchestrator.Result {
	spec, notices, err := r.readBatch(ctx, args)
	if err != nil {
		return refusedCall(err)
	}
	result := unstartedBatch(noItems)
	if len(spec.Items) > 0 {
		control := batch.Control{Limit: args.Limit, MaxFailures: args.MaxFailures}
		session, err := r.open(args.StartArgs, defaultBatchAgent, control, observe)
		if err != nil {
			return refusedCall(err)
		}
		defer r.close(session)
		result = session.Batch(ctx, spec)
	}
	result.Notices = append(notices, result.Notices...)
	return result
}

// readBatch returns the batch that args describe, and the notices about its items, a line each.
func (r *mcpRunner) readBatch(ctx context.Context, args mcpserver.BatchArgs) (spec app.Batch, lines []string, err error) {
	if args.Items == nil && len(args.Files) == 0 && args.Grep == "" {
		return spec, nil, errors.New("say what to work on, with files, grep or items")
	}
	spec.Prompt = strings.TrimSpace(args.Prompt)
	spec.Scope = args.Scope
	if args.Schema != nil {
		spec.Schema, _ = json.Marshal(args.Schema) // it came as JSON
	}
	source := items.Source{Files: args.Files, Grep: args.Grep, Group: args.Group, ToBranch: args.Branch != ""}
	if args.Items != nil {
		list, _ := json.Marshal(args.Items) // they came as JSON
		source.List = "-"
		source.Stdin = bytes.NewReader(list)
	}
	found, notices, err := loadItems(ctx, r.inv, spec, source)
	if err != nil {
		return spec, nil, err
	}
	spec.Items = found
	for _, notice := range notices {
		for line := range strings.SplitSeq(report.Inert(notice), "\n") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return spec, lines, nil
}

func (r *mcpRunner) Resume(ctx context.Context, args mcpserver.ResumeArgs, observe func(orchestrator.Event)) orchestrator.Result {
	run, err := r.Find(args.Run)
	if err != nil {
		return refusedCall(err)
	}
	if err := r.checkResume(run); err != nil {
		return refusedCall(err)
	}
	opts := r.options(args.LimitArgs, observe)
	opts.Skills = nil // the run has its own
	opts.Batch.RetryFailed = args.RetryFailed
	// The server's model and limits must replace the run's own, and only a value from a flag does that.
	maps.Copy(opts.Config.Origins, map[string]string{
		"model":           "--model",
		"limits.parallel": "--parallel",
		"limits.tokens":   "--max-tokens",
		"limits.cost":     "--max-cost",
		"limits.time":     "--timeout",
	})
	session, err := app.Reopen(opts, run.ID)
	if err != nil {
		return refusedCall(err)
	}
	defer r.close(session)
	return session.Resume(ctx, args.Message)
}

// checkResume refuses a run that would bring along rights which this server lacks.
func (r *mcpRunner) checkResume(run runs.Run) error {
	saved, err := run.Settings()
	if err != nil {
		return err
	}
	savedBatch, err := run.Batch()
	if err != nil {
		return err
	}
	own := r.config
	untrusted := func(id string) bool {
		return !slices.ContainsFunc(own.Grants, func(g configs.Grant) bool { return g.ID == id && g.Trusted })
	}
	sameWorkspace := saved.Workspace.Mode == own.Workspace.Mode &&
		saved.Workspace.Setup == own.Workspace.Setup &&
		slices.Equal(saved.Workspace.Copy, own.Workspace.Copy)
	var right string
	switch {
	case saved.Yes && !r.flags.yes:
		right = "--yes"
	case r.flags.readOnly && !saved.ReadOnly:
		right = "the right to change files"
	case r.flags.agent != "" && saved.Agent != r.flags.agent:
		right = "another --agent"
	case slices.ContainsFunc(saved.Trusted, untrusted):
		right = "trust in more of the project's settings"
	case saved.ConfigFile != "" && saved.ConfigFile != own.File:
		right = "another --config"
	case saved.BaseURL != "" && own.BaseURL == "":
		right = "--base-url"
	case saved.Patch != "":
		right = "--patch"
	case savedBatch != nil && savedBatch.Check != "":
		right = "--check"
	case saved.Verify.Command != own.Verify.Command && own.Origins["verify.command"] != "--verify":
		right = "another verify command"
	case !sameWorkspace:
		right = "other workspace settings"
	default:
		return nil
	}
	return fmt.Errorf("run %s was started with %s, unlike this server; the user can continue it with muster resume %[1]s", run.ID, right)
}

// Find sees only the runs of the server's project.
func (r *mcpRunner) Find(id string) (runs.Run, error) {
	run, err := r.inv.FindRun(id)
	if err != nil {
		return run, err
	}
	dir := r.inv.projectDir()
	if !run.In(dir) {
		return runs.Run{}, fmt.Errorf("there is no run %q for %s", id, dir)
	}
	return run, nil
}

func (r *mcpRunner) Read(id string, observe func(orchestrator.Event)) (orchestrator.Result, error) {
	run, err := r.Find(id)
	if err != nil {
		return orchestrator.Result{}, err
	}
	summary, err := readRun(run, observe)
	return summary.Result, err
}
