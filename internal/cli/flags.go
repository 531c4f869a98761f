package cli

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/batch"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// settingsVerify is the value of a --verify that names no command, which only muster doctor takes.
const settingsVerify = "the project's own"

// settingFlags are the flags that override a setting of the configuration.
type settingFlags struct {
	model     string
	baseURL   string
	verify    string
	review    bool
	parallel  int
	maxTokens int
	maxCost   float64
	timeout   time.Duration
}

func (f *settingFlags) check(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("parallel") && f.parallel < 1:
		return fmt.Errorf("--parallel must be a whole number of at least 1, not %d", f.parallel)
	case f.maxTokens < 0:
		return fmt.Errorf("--max-tokens must be a number of tokens, or 0 for no limit, not %d", f.maxTokens)
	case f.maxCost < 0 || math.IsNaN(f.maxCost) || math.IsInf(f.maxCost, 0):
		return fmt.Errorf("--max-cost must be US dollars, such as 2.50, or 0 for no limit, not %g", f.maxCost)
	case f.timeout < 0:
		return fmt.Errorf("--timeout must be a duration such as 30m, or 0 for none, not %s", f.timeout)
	}
	return nil
}

// apply checks the flags that were given, and lays them over the configuration.
func (f *settingFlags) apply(cmd *cobra.Command, c *configs.Config) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	given := cmd.Flags().Changed
	c.BaseURL = f.baseURL
	if given("model") {
		c.Model = f.model
		c.Origins["model"] = "--model"
	}
	if given("verify") && f.verify != settingsVerify {
		useVerifyFlag(c, f.verify)
	}
	if given("review") {
		c.Review.Agent = cmp.Or(c.Review.Agent, agenttypes.Review)
		if !f.review {
			c.Review.Agent = ""
		}
		c.Origins["review.agent"] = "--review"
	}
	if given("parallel") {
		c.Limits.Parallel = f.parallel
		c.Origins["limits.parallel"] = "--parallel"
	}
	if given("max-tokens") {
		c.Limits.Tokens = f.maxTokens
		c.Origins["limits.tokens"] = "--max-tokens"
	}
	if given("max-cost") {
		c.Limits.Cost = f.maxCost
		c.Origins["limits.cost"] = "--max-cost"
	}
	if given("timeout") {
		c.Limits.Time = f.timeout
		c.Origins["limits.time"] = "--timeout"
	}
	return nil
}

// useVerifyFlag lays --verify over the configuration.
func useVerifyFlag(c *configs.Config, command string) {
	c.Verify.Command = command
	c.Verify.Rules = nil
	c.Verify.Always = true
	c.Origins["verify.command"] = "--verify"
}

// loadConfig returns the settings with the flags laid over them. It asks the user nothing.
func (f *settingFlags) loadConfig(inv *Invocation, cmd *cobra.Command) (*configs.Config, error) {
	config, err := inv.loadConfig()
	if err != nil {
		return nil, err
	}
	return config, f.apply(cmd, config)
}

// RunFlags are the flags that shape a run. A command adds those that it takes, and the others stay zero.
type RunFlags struct {
	settingFlags
	agent    string
	skills   []string
	yes      bool
	readOnly bool
	plan     bool
	commit   bool
	onto     string
	target   delivery.Target
	control  batch.Control
	reports  reports
	publish  runs.Publication
	// preview is the --dry-run of a resume.
	preview bool
	// modelOptional is set for a batch with a codemod.
	modelOptional bool
	// predecessor is set for a batch that takes over from an earlier run.
	predecessor *runs.Run
}

// addCommon adds the flags that every kind of run takes.
func (f *RunFlags) addCommon(inv *Invocation, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.model, "model", "", "the default `model`: provider/name, local, or a name at OPENAI_BASE_URL")
	flags.StringVar(&f.baseURL, "base-url", "", "send --model verbatim to the chat-completions server at this `URL`")
	flags.StringArrayVar(&f.skills, "skill", nil, "start every agent with this `skill`; may be repeated, and 'NAME ARGS' passes arguments")
	f.addVerify(cmd)
	flags.BoolVar(&f.review, "review", false, "have a fresh, read-only agent review each change before it lands")
	flags.IntVar(&f.parallel, "parallel", 0, "let `N` workers work at once (default 4)")
	flags.IntVar(&f.maxTokens, "max-tokens", 0, "stop before all agents together use more than `N` tokens")
	flags.Float64Var(&f.maxCost, "max-cost", 0, "stop before they cost more than this many `USD`")
	flags.DurationVar(&f.timeout, "timeout", 0, "stop the run after this `duration`, such as 30m")
	f.addYes(cmd)
	flags.BoolVar(&f.readOnly, "read-only", false, "let no agent change a file")
	_ = cmd.RegisterFlagCompletionFunc("skill", completeSkills(inv))
}

func (f *RunFlags) addVerify(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.verify, "verify", "", "the `command` that must pass for a change to count, or none (default: the project's own)")
}

func (f *RunFlags) addYes(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "approve every command that no rule denies")
}

// addForTask adds the flags of a command that starts a task, or shows how one would start.
func (f *RunFlags) addForTask(inv *Invocation, cmd *cobra.Command) {
	f.addCommon(inv, cmd)
	f.addPlan(cmd)
	f.addCommit(cmd)
	cmd.Flags().StringVar(&f.onto, "onto", "", "start from this existing `branch`, and add one commit a task to it")
	f.addAgent(inv, cmd, "", "the `type` of the top agent (default: the agent key, or planner)")
}

// AddForResume adds the flags that may change when a run or a batch is resumed.
func (f *RunFlags) AddForResume(inv *Invocation, cmd *cobra.Command) {
	f.addCommon(inv, cmd)
	f.addPlan(cmd)
	f.addBatchControl(cmd)
	f.AddReports(cmd)
	f.AddPublish(cmd)
}

func (f *RunFlags) addCommit(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.commit, "commit", false, "commit the change on the current branch, one commit a task, and leave your own work out")
}

func (f *RunFlags) addPlan(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.plan, "plan", false, "explore and write the todo list, and change nothing until you approve it")
}

func (f *RunFlags) addAgent(inv *Invocation, cmd *cobra.Command, defaultType, usage string) {
	cmd.Flags().StringVar(&f.agent, "agent", defaultType, usage)
	_ = cmd.RegisterFlagCompletionFunc("agent", completeAgents(inv))
}

func (f *RunFlags) addBatchControl(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.control.Limit, "limit", 0, "do only `N` of a batch's items, and project the cost of all")
	flags.IntVar(&f.control.MaxFailures, "max-failures", 0, "start no more items once `N` have failed")
	flags.BoolVar(&f.control.RetryFailed, "retry-failed", false, "on a resume, try a batch's failed items again")
}

// AddReports adds --junit and --summary.
func (f *RunFlags) AddReports(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.reports.junit, "junit", "", "write a batch's items to a JUnit `file`")
	flags.StringVar(&f.reports.summary, "summary", "", "write a batch's summary to a Markdown `file`")
}

// AddTarget adds --branch and --patch.
func (f *RunFlags) AddTarget(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.target.Branch, "branch", "", "deliver to a new branch of this `name`, one commit a task, and leave your files alone")
	flags.StringVar(&f.target.Patch, "patch", "", "deliver to a patch `file`, and leave your files alone")
}

// Parallel returns the value of --parallel, or 0 if it was not given.
func (f *RunFlags) Parallel() int {
	return f.parallel
}

// WantsReports reports whether --junit or --summary names a file.
func (f *RunFlags) WantsReports() bool {
	return f.reports.junit != "" || f.reports.summary != ""
}

// options returns those that the flags and the settings make. They show nothing and ask nobody.
func (f *RunFlags) options(inv *Invocation, config *configs.Config) app.Options {
	opts := app.Options{
		Dir:      inv.Dir,
		Config:   config,
		Env:      inv.Env,
		Agent:    f.agent,
		Branch:   f.target.Branch,
		Patch:    f.target.Patch,
		Commit:   f.commit,
		Onto:     f.onto,
		ReadOnly: f.readOnly,
		Plan:     f.plan,
		Yes:      f.yes,
		Batch:    f.control,

		ModelOptional: f.modelOptional,
		Predecessor:   f.predecessor,
	}
	for _, value := range f.skills {
		name, args, _ := strings.Cut(strings.TrimSpace(value), " ")
		opts.Skills = append(opts.Skills, orchestrator.Preload{Name: name, Args: strings.TrimSpace(args)})
	}
	return opts
}
