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
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/ui"
)

type evalFlags struct {
	runFlags
	variants, tasks                         []string
	repeat, jobs, fromGit                   int
	minPass, html                           string
	noBaseline, keepGoing, resume, validate bool
}

func (a *program) evalCommand() *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use: "eval SUITE", Short: "Compare configurations on a suite of tasks",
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
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if a.dir, err = filepath.Abs(a.dir); err != nil {
				return err
			}
			switch suite := strings.Join(args, ""); {
			case cmd.Flags().Changed("from-git"):
				return a.draftSuite(cmd, &f, suite)
			case suite == "" && !f.resume:
				return errors.New("name a suite's folder, or draft one with muster eval --from-git 10")
			case f.validate:
				return a.validateSuite(cmd, &f, suite)
			default:
				return a.evaluate(cmd, &f, suite)
			}
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.variants, "variant", nil, "a configuration `file` to try, laid over all other settings; may be repeated")
	flags.StringArrayVar(&f.tasks, "task", nil, "take only the tasks with this `name`, pattern or tag; may be repeated")
	flags.IntVar(&f.repeat, "repeat", 1, "have each variant try each task `N` times")
	flags.IntVar(&f.jobs, "jobs", 1, "run `N` trials at once")
	flags.BoolVar(&f.noBaseline, "no-baseline", false, "leave out the single code agent")
	flags.StringVar(&f.minPass, "min-pass", "", "exit 1 unless every variant has this pass `rate`, such as 80%")
	flags.StringVar(&f.html, "html", "", "write the report to this `file`, and each run's page to a folder beside it")
	flags.BoolVar(&f.keepGoing, "keep-going", false, "count a run that a provider ends as a failure, rather than stop")
	flags.BoolVar(&f.resume, "resume", false, "continue the evaluation whose id is given in place of SUITE, or the latest")
	flags.BoolVar(&f.validate, "validate", false, "call no model; see that each check fails at the start and passes on the solution")
	flags.IntVar(&f.fromGit, "from-git", 0, "call no model; draft `N` tasks from the project's history into SUITE (default "+draftFolder+")")
	flags.StringVar(&f.verify, "verify", "", "with --from-git, the `command` that runs the project's tests")
	flags.StringVar(&f.agent, "agent", "", "the `type` of the variants' top agent (default: their agent key, or planner)")
	flags.StringVar(&f.model, "model", "", "the default `model` of the variants that name none")
	flags.StringVar(&f.baseURL, "base-url", "", "send the model's name verbatim to the chat-completions server at this `URL`")
	flags.IntVar(&f.parallel, "parallel", 0, "let `N` workers of a trial work at once (default 4)")
	flags.IntVar(&f.maxTokens, "max-tokens", 0, "stop before all trials together use more than `N` tokens")
	flags.Float64Var(&f.maxCost, "max-cost", 0, "stop before they cost more than this many `USD`")
	flags.DurationVar(&f.timeout, "timeout", 0, "stop after this `duration`, such as 2h")
	flags.BoolVarP(&f.yes, "yes", "y", false, "approve every command that no rule denies")
	cmd.MarkFlagsMutuallyExclusive("resume", "validate", "from-git")
	return cmd
}

// minPassRate takes 80% and 0.8 alike.
func (f *evalFlags) minPassRate() (float64, error) {
	number, percent := strings.CutSuffix(cmp.Or(f.minPass, "0"), "%")
	rate, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		rate /= 100
	}
	if err != nil || math.IsNaN(rate) || rate < 0 || rate > 1 {
		return 0, fmt.Errorf("--min-pass must be a rate such as 80%% or 0.8, not %q", f.minPass)
	}
	return rate, nil
}

func (f *evalFlags) check(cmd *cobra.Command) error {
	switch {
	case f.repeat < 1 || f.jobs < 1:
		return errors.New("--repeat and --jobs must be whole numbers of at least 1")
	case cmd.Flags().Changed("verify"):
		return errors.New("--verify goes with --from-git; put verify in a task or a variant")
	case f.html == "-" || cmd.Flags().Changed("html") && f.html == "":
		return errors.New("--html needs a file, since the runs' pages go beside it")
	}
	if info, err := os.Stat(f.html); err == nil && !info.Mode().IsRegular() || strings.HasSuffix(filepath.ToSlash(f.html), "/") {
		return fmt.Errorf("--html: %s is not a regular file; name one, such as eval.html", f.html)
	}
	return f.apply(cmd, &configs.Config{Origins: map[string]string{}})
}

func (a *program) evaluate(cmd *cobra.Command, f *evalFlags, suite string) (err error) {
	record := &eval.Record{Project: a.dir}
	if f.resume {
		if record, err = eval.Find(a.state(), a.dir, suite); err == nil {
			a.dir, err = record.Project, restoreFlags(cmd.Flags(), record.Flags)
		}
	} else {
		record.Suite, err = filepath.Abs(suite)
	}
	minPass, badRate := f.minPassRate()
	if err = cmp.Or(err, badRate, f.check(cmd)); err != nil {
		return err
	}
	record.Flags = keepFlags(cmd.Flags())
	e := &eval.Eval{
		Record: record, Env: a.Env, Repeat: f.repeat, Jobs: f.jobs, Tokens: f.maxTokens, Cost: f.maxCost, Time: f.timeout,
		MinPass: minPass, KeepGoing: f.keepGoing, Yes: f.yes, Progress: a.Stderr, Log: a.logger(a.Stderr),
		Load: func() (*eval.Suite, []*eval.Variant, error) { return a.loadEval(cmd, f, record) },
		Observe: func(t eval.Trial, ended, total int) {
			if fmt.Fprintf(a.Stderr, "[%d/%d] %s\n", ended, total, text.OneLine(text.Printable(t.String()))); a.output.value == "jsonl" {
				a.printJSON(t)
			}
		},
	}
	report, err := e.Run(cmd.Context())
	if _, ok := errors.AsType[eval.Fault](err); ok {
		return failed{err}
	} else if err != nil {
		return err
	}
	a.printEval(report)
	if a.setExit(cmd.Context(), report.Status); f.html != "" {
		if err := writeEvalPages(report, f.html); err != nil {
			a.note(fmt.Sprintf("--html: %v; muster eval --resume %s --html FILE writes it again", err, report.Eval))
			a.exit = cmp.Or(a.exit, exitFailed)
		}
	}
	return nil
}

func (a *program) loadEval(cmd *cobra.Command, f *evalFlags, record *eval.Record) (*eval.Suite, []*eval.Variant, error) {
	source := eval.Source{Path: record.Suite, Project: a.dir, Only: f.tasks, Env: a.Env, Skip: slices.Concat(record.Flags["variant"], record.Flags["config"])}
	for _, page := range record.Flags["html"] { // an earlier call's report has solutions, and the checks' output
		source.Hide = append(source.Hide, page, evalPages(page))
	}
	suite, err := eval.Load(cmd.Context(), source)
	if err != nil {
		return nil, nil, err
	}
	variants, err := eval.Variants(a.dir, f.variants, f.agent, !f.noBaseline, func() (*configs.Config, error) {
		config, err := a.loadAsking(cmd.Context())
		if err != nil {
			return nil, err
		}
		own := config.Limits // they hold for each trial, and the flags for all together
		err = f.apply(cmd, config)
		config.Limits.Tokens, config.Limits.Cost, config.Limits.Time = own.Tokens, own.Cost, own.Time
		return config, err
	})
	return suite, variants, err
}

// keepFlags returns those that were given and that a resume needs.
func keepFlags(flags *pflag.FlagSet) map[string][]string {
	kept := map[string][]string{}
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
			if len(secret.Usable(secret.InURL(values[0]))) > 0 {
				values = []string{}
			}
		}
		kept[flag.Name] = values
	})
	return kept
}

// restoreFlags sets those that were kept and are not given anew.
func restoreFlags(flags *pflag.FlagSet, kept map[string][]string) error {
	for _, name := range []string{"variant", "task", "agent", "no-baseline"} {
		if flags.Changed(name) {
			return fmt.Errorf("an evaluation keeps its tasks and variants; leave out --%s, or --resume", name)
		}
	}
	for name, values := range kept {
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

func (a *program) printEval(r *eval.Report) {
	if a.wantsJSON() {
		a.printJSON(r)
	} else {
		for _, table := range [][][]string{r.TaskTable(), r.CallTable(), r.VariantTable()} {
			if a.printTable(table); table != nil {
				a.printf("\n")
			}
		}
		for _, c := range r.Comparisons {
			a.printf("%s\n", text.OneLine(c.String()))
		}
		for _, notice := range r.Notices {
			a.printf("note: %s\n", text.OneLine(notice))
		}
		a.printf("evaluation %s: %s, %s\n", r.Eval, r.Status, ui.Usage(r.Usage))
	}
	if r.Error != nil {
		a.note(*r.Error)
	}
	if r.Status.Resumable() {
		a.note("muster eval --resume " + r.Eval + " continues it")
	}
}

func evalPages(report string) string {
	return strings.TrimSuffix(report, filepath.Ext(report)) + "-runs"
}

// writeEvalPages writes the report to path, and its runs' pages to a folder of the same name.
func writeEvalPages(r *eval.Report, path string) error {
	pages := evalPages(path)
	if err := writePrivate(path, func(w io.Writer) error { return r.WriteHTML(w, filepath.Base(pages)) }); err != nil {
		return err
	}
	for _, t := range r.Trials {
		if t.Page == "" {
			continue
		}
		err := writePrivate(filepath.Join(pages, t.PageName()), func(w io.Writer) error {
			content, err := os.ReadFile(t.Page)
			if err == nil {
				_, err = w.Write(content)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
