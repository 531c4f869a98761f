package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/eval"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/detect"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// draftFolder is where --from-git writes, in the project, unless a suite is named.
const draftFolder = "muster-eval"

func (a *program) validateSuite(cmd *cobra.Command, f *evalFlags, path string) (err error) {
	if _, badRate := f.minPassRate(); badRate != nil {
		return badRate
	}
	if err := f.check(cmd); err != nil {
		return err
	}
	config, err := a.loadAsking(cmd.Context())
	if err != nil {
		return err
	}
	suite, _, err := a.loadEval(cmd, f, &eval.Record{Suite: path, Flags: keepFlags(cmd.Flags())})
	if err != nil {
		return err
	}
	tester, err := eval.NewTester(a.Env, config)
	if err != nil {
		return failed{err}
	}
	defer a.closeTester(tester)
	var findings []eval.Finding
	for _, task := range suite.Tasks {
		finding, err := tester.Validate(cmd.Context(), task)
		if err != nil {
			return failed{err}
		}
		if findings = append(findings, finding); finding.Problem != "" {
			a.exit = exitIncomplete
		}
		verdict := "fails at the start, and has no solution to try\n" + finding.AtStart
		if finding.Solved {
			verdict = "fails at the start, and passes on its solution"
		}
		if !a.wantsJSON() {
			a.printf("%s: %s\n", text.OneLine(task.Name), strings.ReplaceAll(cmp.Or(finding.Problem, verdict), "\n", "\n    "))
		}
	}
	if a.wantsJSON() {
		a.printJSON(map[string]any{"tasks": findings})
	}
	return nil
}

func (a *program) closeTester(tester *eval.Tester) {
	if err := tester.Close(); err != nil {
		a.note(err.Error())
	}
}

func (a *program) draftSuite(cmd *cobra.Command, f *evalFlags, path string) error {
	if f.fromGit < 1 {
		return fmt.Errorf("--from-git must be a number of tasks, such as 10, not %d", f.fromGit)
	}
	config, err := a.loadAsking(cmd.Context())
	if err != nil {
		return err
	}
	detected := detect.Dir(a.dir)
	d := eval.Draft{Project: a.dir, Count: f.fromGit, Test: cmp.Or(f.verify, config.Verify.Command, detected.Verify), Setup: cmp.Or(config.Workspace.Setup, detected.Setup)}
	if d.Test == "" {
		return errors.New("muster cannot tell how this project's tests run; give the command with --verify")
	}
	if place := (commands.Policy{Dir: a.dir, Config: config, Env: a.Env}); f.verify == "" && !f.yes && !config.Trusts(config.Origins["verify.command"]) {
		if why := commands.Refusal(cmd.Context(), place.Gate(nil), "verify", d.Test); why != "" {
			return fmt.Errorf("the project's verify command `%s` is not trusted, and %s. Run muster trust, or pass --trust or your own --verify", d.Test, why)
		}
	}
	if d.Dir, err = filepath.Abs(cmp.Or(path, filepath.Join(a.dir, draftFolder))); err != nil {
		return err
	}
	if _, err := gitstore.OpenHistory(cmd.Context(), a.dir, a.Env); err != nil {
		return fmt.Errorf("--from-git: %w; run it in one, or name one with -C", err)
	}
	d.Observe = func(commit gitstore.Past, problem string) {
		subject, _, _ := strings.Cut(commit.Message, "\n")
		a.note(fmt.Sprintf("%.7s %s: %s", commit.ID, text.Clip(subject, 60), text.Clip(text.OneLine(cmp.Or(problem, "drafted")), 300)))
	}
	tester, err := eval.NewTester(a.Env, config)
	if err != nil {
		return failed{err}
	}
	defer a.closeTester(tester)
	a.note(fmt.Sprintf("trying commits that changed code and tests, with `%s`", d.Test))
	files, err := tester.Draft(cmd.Context(), d)
	if err != nil {
		return failed{err}
	}
	if a.wantsJSON() {
		a.printJSON(map[string]any{"suite": d.Dir, "files": append([]string{}, files...)})
	} else if len(files) > 0 {
		a.printf("Drafted %s in %s. Read the prompts, which are commit messages, and add what the tests rely on.\n", text.Count(len(files), "task"), d.Dir)
	}
	if len(files) == 0 {
		a.note("no new task: no recent commit has tests that fail before it and pass after it; if the tests did not run, set --verify or workspace.setup")
		a.exit = exitIncomplete
	}
	return nil
}
