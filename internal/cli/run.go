package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// runFlags are the flags that shape a run.
type runFlags struct {
	model, baseURL, agent, verify string
	skills                        []string
	target                        delivery.Target
	parallel, maxTokens           int
	maxCost                       float64
	control                       batch.Control
	reports                       reports
	timeout                       time.Duration
	yes, readOnly, plan           bool
}

func (a *program) runCommand() *cobra.Command {
	var f runFlags
	var file string
	cmd := &cobra.Command{
		Use:   "run TASK",
		Short: "Carry out one task",
		Long: `Carry out one task. Progress goes to standard error, and the result to standard output.

Exit codes: 0 done or planned, 1 incomplete, 2 bad usage or configuration, 3 a limit was reached,
4 the model or the machine failed, 130 interrupted. muster resume continues after the last three.`,
		Example: `  muster run "Which packages read the environment?"
  muster run --verify 'make test' "Rename Store.Put to Store.Save"
  muster run --agent code --file task.md
  muster run --base-url http://localhost:11434/v1 --model qwen3:8b --output json - < task.md`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			go sandbox.Probe() // it takes as long as loading the settings
			task, err := unlessInterrupted(cmd.Context(), func() (string, error) { return a.readTask(args, file) })
			if err != nil {
				return err
			}
			return a.run(cmd, f, app.New, func(m *app.Session) orchestrator.Result { return m.Run(cmd.Context(), task) })
		},
	}
	cmd.Flags().StringVar(&file, "file", "", "read the task from a `file`; - is standard input")
	a.addRunFlags(cmd, &f)
	addTargetFlags(cmd, &f.target)
	return cmd
}

func (a *program) addRunFlags(cmd *cobra.Command, f *runFlags) {
	flags := cmd.Flags()
	flags.StringVar(&f.model, "model", "", "the default `model`: provider/name, local, or a name at OPENAI_BASE_URL")
	flags.StringVar(&f.baseURL, "base-url", "", "send --model verbatim to the chat-completions server at this `URL`")
	flags.StringArrayVar(&f.skills, "skill", nil, "start every agent with this `skill`; may be repeated, and 'NAME ARGS' passes arguments")
	flags.StringVar(&f.verify, "verify", "", "a `command` that must pass for a change to count")
	flags.IntVar(&f.parallel, "parallel", 0, "let `N` workers work at once (default 4)")
	flags.IntVar(&f.maxTokens, "max-tokens", 0, "stop before all agents together use more than `N` tokens")
	flags.Float64Var(&f.maxCost, "max-cost", 0, "stop before they cost more than this many `USD`")
	flags.DurationVar(&f.timeout, "timeout", 0, "stop the run after this `duration`, such as 30m")
	flags.BoolVarP(&f.yes, "yes", "y", false, "approve every command that no rule denies")
	flags.BoolVar(&f.readOnly, "read-only", false, "let no agent change a file")
	if cmd.Name() != "batch" {
		flags.BoolVar(&f.plan, "plan", false, "explore and write the todo list, and change nothing until you approve it")
	}
	switch cmd.Name() {
	case "resume":
	case "batch":
		flags.StringVar(&f.agent, "agent", "code", "the `type` of each item's worker")
	default:
		flags.StringVar(&f.agent, "agent", "", "the `type` of the top agent (default: the agent key, or planner)")
	}
	_ = cmd.RegisterFlagCompletionFunc("agent", a.completeAgents)
	_ = cmd.RegisterFlagCompletionFunc("skill", a.completeSkills)
}

func (f runFlags) preloads() []orchestrator.Preload {
	var preloads []orchestrator.Preload
	for _, value := range f.skills {
		name, args, _ := strings.Cut(strings.TrimSpace(value), " ")
		preloads = append(preloads, orchestrator.Preload{Name: name, Args: strings.TrimSpace(args)})
	}
	return preloads
}

// apply lays the flags that were given over the configuration.
func (f runFlags) apply(cmd *cobra.Command, c *configs.Config) error {
	given := func(flag, key string) bool {
		if cmd.Flags().Changed(flag) {
			c.Origins[key] = "--" + flag
		}
		return cmd.Flags().Changed(flag)
	}
	c.BaseURL = f.baseURL
	if given("model", "model") {
		c.Model = f.model
	}
	if given("verify", "verify.command") {
		c.Verify.Command, c.Verify.Always = f.verify, true
	}
	if given("parallel", "limits.parallel") {
		if c.Limits.Parallel = f.parallel; f.parallel < 1 {
			return fmt.Errorf("--parallel must be a whole number of at least 1, not %d", f.parallel)
		}
	}
	if given("max-tokens", "limits.tokens") {
		if c.Limits.Tokens = f.maxTokens; f.maxTokens < 0 {
			return fmt.Errorf("--max-tokens must be a number of tokens, or 0 for no limit, not %d", f.maxTokens)
		}
	}
	if given("max-cost", "limits.cost") {
		if c.Limits.Cost = f.maxCost; !(f.maxCost >= 0) || math.IsInf(f.maxCost, 0) {
			return fmt.Errorf("--max-cost must be US dollars, such as 2.50, or 0 for no limit, not %g", f.maxCost)
		}
	}
	if given("timeout", "limits.time") {
		if c.Limits.Time = f.timeout; f.timeout < 0 {
			return fmt.Errorf("--timeout must be a duration such as 30m, or 0 for none, not %s", f.timeout)
		}
	}
	return nil
}

func (a *program) readTask(args []string, file string) (task string, err error) {
	switch {
	case file != "" && len(args) > 0:
		return "", errors.New("give the task as an argument or with --file, not both")
	case file == "-" || len(args) == 1 && args[0] == "-":
		task, err = textfile.ReadFrom("standard input", a.Stdin)
	case file != "":
		task, err = textfile.ReadNamed(file)
	default:
		task = strings.Join(args, " ")
	}
	if err != nil {
		return "", fmt.Errorf("read the task: %w", err)
	}
	if task = strings.TrimSpace(task); task == "" {
		return "", errors.New(`there is no task; use muster run "TASK", --file FILE, or - for standard input`)
	}
	return task, nil
}

// opener is [app.New], or reopens a run.
type opener func(app.Options) (*app.Session, error)

// configure returns the settings with the flags laid over them.
func (a *program) configure(cmd *cobra.Command, f runFlags) (*configs.Config, error) {
	config, err := a.loadAsking(cmd.Context())
	if err != nil {
		return nil, err
	}
	return config, f.apply(cmd, config)
}

// options returns those of a run that v shows.
func (a *program) options(f runFlags, config *configs.Config, v view) app.Options {
	log, progress := a.logger(v), a.Stderr
	if a.screen != nil {
		progress = v
	}
	return app.Options{
		Dir: a.dir, Config: config, Env: a.Env, Agent: f.agent, Skills: f.preloads(),
		Branch: f.target.Branch, Patch: f.target.Patch, ReadOnly: f.readOnly, Plan: f.plan, Yes: f.yes, Batch: f.control,
		Approve:  a.approver(v),
		Progress: progress,
		Log:      log,
		Observe: func(e orchestrator.Event) {
			v.Observe(e)
			if e.Seq == 0 {
				return
			}
			log.Debug().Int("seq", e.Seq).Str("agent", e.Agent).Msg(string(e.Type))
			if a.output.value == "jsonl" {
				a.printJSON(e)
			}
		},
	}
}

// run has work do its job on what open makes of the flags and settings, and prints the result.
// work must take its context from cmd.
func (a *program) run(cmd *cobra.Command, f runFlags, open opener, work func(*app.Session) orchestrator.Result) error {
	return a.watch(cmd, f, func(opts app.Options) (func(context.Context) orchestrator.Result, error) {
		m, err := open(opts)
		return func(ctx context.Context) orchestrator.Result {
			result := a.reviewPlan(ctx, m, work(m))
			if err := m.Close(); err != nil && result.Status != orchestrator.StatusInterrupted {
				opts.Log.Warn().Msg(err.Error())
			}
			return result
		}, err
	})
}

// watch shows the work that prepare returns, and prints its result.
func (a *program) watch(cmd *cobra.Command, f runFlags, prepare func(app.Options) (work func(context.Context) orchestrator.Result, err error)) error {
	config, err := a.configure(cmd, f)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("max-failures") && f.control.MaxFailures == 0 {
		f.control.MaxFailures = -1 // in place of the run's own
	}
	v, start := a.newView()
	work, err := prepare(a.options(f, config, v))
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	if a.screen != nil {
		var done context.CancelFunc
		ctx, done = a.screen.Work(ctx, "Starting")
		defer done()
		cmd.SetContext(ctx)
	}
	result := func() orchestrator.Result {
		defer start()()
		return work(ctx)
	}()
	a.finish(ctx, result)
	return nil
}
