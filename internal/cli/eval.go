package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/eval"
	"github.com/muster/muster/internal/files/output"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/ui"
)

type evalCommand struct {
	*Invocation
	settings   settingFlags
	agent      string
	yes        bool
	variants   []string
	tasks      []string
	repeat     int
	jobs       int
	noBaseline bool
	minPass    string
	html       string
	keepGoing  bool

	// At most one of these is given.
	resume   bool
	validate bool
	fromGit  int
}

func newEvalCommand(inv *Invocation) *cobra.Command {
	c := &evalCommand{Invocation: inv}
	cmd := &cobra.Command{
		Use:   "eval SUITE",
		Short: "Compare configurations on a suite of tasks",
		Long: `Compare configurations on a suite of tasks. Each variant tries each task in a scratch copy, and a check
that the agents never see judges the result. One code agent without a planner is the baseline.

SUITE is a folder of NAME.yaml or NAME/task.yaml files:

  prompt: Make Parse accept a trailing comma.
  fixture: start                # a folder; or commit: 3f2a1c9
  check: {command: go test ./..., files: hidden}

Exit codes: 0 done, 1 below --min-pass or a task is broken, 2 bad usage, 3 the budget was reached,
4 the model or the machine failed, 130 interrupted. --resume continues after the last three.`,
		Example: `  muster eval suite --variant a.yaml --variant b.yaml --repeat 3 --max-cost 20 --html eval.html
  muster eval --resume --max-cost 40
  muster eval --from-git 10 suite
  muster eval suite --validate`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.variants, "variant", nil, "a configuration `file` to try, laid over all other settings; may be repeated")
	flags.StringArrayVar(&c.tasks, "task", nil, "take only the tasks with this `name`, pattern or tag; may be repeated")
	flags.IntVar(&c.repeat, "repeat", 1, "have each variant try each task `N` times")
	flags.IntVar(&c.jobs, "jobs", 1, "run `N` trials at once")
	flags.BoolVar(&c.noBaseline, "no-baseline", false, "leave out the single code agent")
	flags.StringVar(&c.minPass, "min-pass", "", "exit 1 unless every variant has this pass `rate`, such as 80%")
	flags.StringVar(&c.html, "html", "", "write the report to this `file`, and each run's page to a folder beside it")
	flags.BoolVar(&c.keepGoing, "keep-going", false, "count a run that a provider ends as a failure, rather than stop")
	flags.BoolVar(&c.resume, "resume", false, "continue the evaluation whose id is given in place of SUITE, or the latest")
	flags.BoolVar(&c.validate, "validate", false, "call no model; check the variants, and see that each check fails at the start and passes on the solution")
	flags.IntVar(&c.fromGit, "from-git", 0, "call no model; draft `N` tasks from the project's history into SUITE (default "+draftFolder+")")
	flags.StringVar(&c.settings.verify, "verify", "", "with --from-git, the `command` that runs the project's tests")
	flags.StringVar(&c.agent, "agent", "", "the `type` of the top agent, for the variants that name none")
	flags.StringVar(&c.settings.model, "model", "", "the default `model` of the variants that name none")
	flags.StringVar(&c.settings.baseURL, "base-url", "", "send the model's name verbatim to the chat-completions server at this `URL`")
	flags.IntVar(&c.settings.parallel, "parallel", 0, "let `N` workers of a trial work at once (default 4)")
	flags.IntVar(&c.settings.maxTokens, "max-tokens", 0, "stop before all trials together use more than `N` tokens")
	flags.Float64Var(&c.settings.maxCost, "max-cost", 0, "stop before they cost more than this many `USD`")
	flags.DurationVar(&c.settings.timeout, "timeout", 0, "stop after this `duration`, such as 2h")
	flags.BoolVarP(&c.yes, "yes", "y", false, "approve every command that no rule denies")
	cmd.MarkFlagsMutuallyExclusive("resume", "validate", "from-git")
	return cmd
}

func (c *evalCommand) run(cmd *cobra.Command, args []string) error {
	c.Dir = c.projectDir()
	suite := optionalArg(args)
	switch {
	case cmd.Flags().Changed("from-git"):
		return c.draftSuite(cmd.Context(), suite)
	case suite == "" && !c.resume:
		return errors.New("name a suite's folder, or draft one with muster eval --from-git 10")
	case c.validate:
		return c.validateSuite(cmd, suite)
	default:
		return c.evaluate(cmd, suite)
	}
}

// checkFlags also returns the rate of --min-pass, which takes 80% and 0.8 alike.
func (c *evalCommand) checkFlags(cmd *cobra.Command) (minPass float64, err error) {
	number, isPercent := strings.CutSuffix(cmp.Or(c.minPass, "0"), "%")
	minPass, err = strconv.ParseFloat(strings.TrimSpace(number), 64)
	if isPercent {
		minPass /= 100
	}
	emptyHTML := cmd.Flags().Changed("html") && c.html == ""
	switch {
	case err != nil || math.IsNaN(minPass) || minPass < 0 || minPass > 1:
		return 0, fmt.Errorf("--min-pass must be a rate such as 80%% or 0.8, not %q", c.minPass)
	case c.repeat < 1 || c.jobs < 1:
		return 0, errors.New("--repeat and --jobs must be whole numbers of at least 1")
	case cmd.Flags().Changed("verify"):
		return 0, errors.New("--verify goes with --from-git; put verify in a task or a variant")
	case c.html == "-" || emptyHTML:
		return 0, errors.New("--html needs a file, since the runs' pages go beside it")
	case !canBeRegularFile(c.html):
		return 0, fmt.Errorf("--html: %s is not a regular file; name one, such as eval.html", c.html)
	}
	if err := c.claimReport("--html", &c.html, output.Page); err != nil {
		return 0, err
	}
	return minPass, c.settings.check(cmd)
}

func (c *evalCommand) evaluate(cmd *cobra.Command, suite string) error {
	record, err := c.openRecord(cmd, suite)
	if err != nil {
		return err
	}
	minPass, err := c.checkFlags(cmd)
	if err != nil {
		return err
	}
	record.Flags = flagsToStore(cmd.Flags())
	evaluation := &eval.Eval{
		Record:    record,
		Env:       c.Env,
		Repeat:    c.repeat,
		Jobs:      c.jobs,
		Tokens:    c.settings.maxTokens,
		Cost:      c.settings.maxCost,
		Time:      c.settings.timeout,
		MinPass:   minPass,
		KeepGoing: c.keepGoing,
		Yes:       c.yes,
		Progress:  c.Stderr,
		Log:       c.Logger(c.Stderr),
		Load:      func() (*eval.Suite, []*eval.Variant, error) { return c.load(cmd, record) },
		Observe:   c.printTrial,
	}
	report, err := evaluation.Run(cmd.Context())
	if _, ok := errors.AsType[eval.Fault](err); ok {
		return Failed(err)
	}
	if err != nil {
		return err
	}
	c.printReport(report)
	c.exitCode = exitCodeFor(cmd.Context(), report.Status)
	if c.html != "" {
		if err := writeEvalPages(report, c.html); err != nil {
			c.Note(fmt.Sprintf("--html: %v; muster eval --resume %s --html FILE writes it again", err, report.Eval))
			c.failUnlessFailing()
		}
	}
	return nil
}

// openRecord returns the record of a new evaluation of the suite at arg. With --resume, arg is
// the id of an evaluation, and the command takes on the project and the flags that it had.
func (c *evalCommand) openRecord(cmd *cobra.Command, arg string) (*eval.Record, error) {
	if !c.resume {
		suite, err := filepath.Abs(arg)
		if err != nil {
			return nil, err
		}
		return &eval.Record{Project: c.Dir, Suite: suite}, nil
	}
	record, err := eval.Find(c.State(), c.Dir, arg)
	if err != nil {
		return nil, err
	}
	c.Dir = record.Project
	return record, restoreFlags(cmd.Flags(), record.Flags)
}

func (c *evalCommand) load(cmd *cobra.Command, record *eval.Record) (*eval.Suite, []*eval.Variant, error) {
	source := eval.Source{
		Path:    record.Suite,
		Project: c.Dir,
		Only:    c.tasks,
		Env:     c.Env,
		Skip:    slices.Concat(record.Flags["variant"], record.Flags["config"]),
	}
	for _, page := range record.Flags["html"] { // an earlier call's report has solutions, and the checks' output
		source.Hide = append(source.Hide, page, evalPagesFolder(page))
	}
	suite, err := eval.Load(cmd.Context(), source)
	if err != nil {
		return nil, nil, err
	}
	variants, err := eval.Variants(c.Dir, c.variants, c.agent, !c.noBaseline, func() (*configs.Config, error) {
		return c.trialConfig(cmd)
	})
	return suite, variants, err
}

// trialConfig returns the settings that a variant is laid over.
func (c *evalCommand) trialConfig(cmd *cobra.Command) (*configs.Config, error) {
	config, err := loadAskingForTrust(cmd.Context(), c.Invocation, c.sources())
	if err != nil {
		return nil, err
	}
	// The limits in the settings hold for each trial, and those in the flags for all trials together.
	perTrial := config.Limits
	if err := c.settings.apply(cmd, config); err != nil {
		return nil, err
	}
	config.Limits.Tokens = perTrial.Tokens
	config.Limits.Cost = perTrial.Cost
	config.Limits.Time = perTrial.Time
	return config, nil
}

// flagsToStore returns the flags that were given and that a resume needs. One that held a key has no values.
func flagsToStore(flags *pflag.FlagSet) map[string][]string {
	stored := map[string][]string{}
	flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		switch flag.Name {
		case "resume", "dir", "output", "log-level":
			return
		case "variant", "config", "html":
			for i := range values {
				values[i], _ = filepath.Abs(values[i]) // it fails only if the current folder is gone
			}
		case "base-url":
			holdsKey := len(secret.Usable(secret.InURL(values[0]))) > 0
			if holdsKey {
				values = []string{}
			}
		}
		stored[flag.Name] = values
	})
	return stored
}

// restoreFlags sets the flags that were stored and are not given anew.
func restoreFlags(flags *pflag.FlagSet, stored map[string][]string) error {
	for _, name := range []string{"variant", "task", "agent", "no-baseline"} {
		if flags.Changed(name) {
			return fmt.Errorf("an evaluation keeps its tasks and variants; leave out --%s, or --resume", name)
		}
	}
	for name, values := range stored {
		if flags.Changed(name) {
			continue
		}
		if len(values) == 0 {
			return fmt.Errorf("the evaluation's --%s held a key, so it was not stored; pass it again", name)
		}
		for _, value := range values {
			if err := flags.Set(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *evalCommand) printTrial(t eval.Trial, ended, total int) {
	fmt.Fprintf(c.Stderr, "[%d/%d] %s\n", ended, total, text.OneLine(text.Printable(t.String())))
	if c.output.value == outputJSONL {
		c.PrintJSON(t)
	}
}

func (c *evalCommand) printReport(r *eval.Report) {
	c.PrintJSON(r)
	for _, table := range [][][]string{r.TaskTable(), r.CallTable(), r.VariantTable()} {
		if table != nil {
			c.PrintTable(table)
			c.PrintText("\n")
		}
	}
	for _, comparison := range r.Comparisons {
		c.PrintText("%s\n", text.OneLine(comparison.String()))
	}
	for _, notice := range r.Notices {
		c.PrintText("note: %s\n", text.OneLine(notice))
	}
	c.PrintText("evaluation %s: %s, %s\n", r.Eval, r.Status, ui.Usage(r.Usage))
	if r.Error != nil {
		c.Note(*r.Error)
	}
	if r.Status.Resumable() {
		c.Note("muster eval --resume " + r.Eval + " continues it")
	}
}

// evalPagesFolder returns the folder beside an HTML report that holds its runs' pages.
func evalPagesFolder(reportPath string) string {
	return strings.TrimSuffix(reportPath, filepath.Ext(reportPath)) + "-runs"
}

// writeEvalPages writes the report to path, and its runs' pages to the folder beside it.
func writeEvalPages(r *eval.Report, path string) error {
	folder := evalPagesFolder(path)
	err := writePrivate(path, func(w io.Writer) error { return r.WriteHTML(w, filepath.Base(folder)) })
	if err != nil {
		return err
	}
	for _, t := range r.Trials {
		if t.Page == "" {
			continue
		}
		err := writePrivate(filepath.Join(folder, t.PageName()), func(w io.Writer) error {
			content, err := os.ReadFile(t.Page)
			if err != nil {
				return err
			}
			_, err = w.Write(content)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
