package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/eval"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/detect"
	"github.com/muster/muster/internal/workspace/gitstore"
)

const (
	// draftFolder is where --from-git writes, in the project, unless a suite is named.
	draftFolder = "muster-eval"
	// These keep the note on each commit that --from-git tries to a few lines.
	maxCommitSubject = 60
	maxCommitOutcome = 300
)

// validateSuite is muster eval --validate.
func (c *evalCommand) validateSuite(cmd *cobra.Command, path string) error {
	if _, err := c.checkFlags(cmd); err != nil {
		return err
	}
	config, err := loadAskingForTrust(cmd.Context(), c.Invocation, c.sources())
	if err != nil {
		return err
	}
	record := &eval.Record{Suite: path, Flags: flagsToStore(cmd.Flags())}
	evaluation := &eval.Eval{
		Env:  c.Env,
		Cost: c.settings.maxCost,
		Load: func() (*eval.Suite, []*eval.Variant, error) { return c.load(cmd, record) },
	}
	suite, notices, err := evaluation.CheckVariants(cmd.Context())
	if err != nil {
		return err
	}
	for _, notice := range notices {
		c.Note(notice)
	}
	tester, err := eval.NewTester(c.Env, config)
	if err != nil {
		return Failed(err)
	}
	defer c.closeAndNote(tester)

	var findings []eval.Finding
	for _, task := range suite.Tasks {
		finding, err := tester.Validate(cmd.Context(), task)
		if err != nil {
			return Failed(err)
		}
		findings = append(findings, finding)
		verdict := "fails at the start, and has no solution to try\n" + finding.AtStart
		if finding.Problem != "" {
			verdict = finding.Problem
			c.exitCode = exitIncomplete
		} else if finding.Solved {
			verdict = "fails at the start, and passes on its solution"
		}
		c.PrintText("%s: %s\n", text.OneLine(task.Name), indent(verdict, "    "))
	}
	c.PrintJSON(map[string]any{"tasks": findings})
	return nil
}

// draftSuite is muster eval --from-git.
func (c *evalCommand) draftSuite(ctx context.Context, path string) error {
	if c.fromGit < 1 {
		return fmt.Errorf("--from-git must be a number of tasks, such as 10, not %d", c.fromGit)
	}
	config, err := loadAskingForTrust(ctx, c.Invocation, c.sources())
	if err != nil {
		return err
	}
	draft, err := c.prepareDraft(ctx, config, path)
	if err != nil {
		return err
	}
	tester, err := eval.NewTester(c.Env, config)
	if err != nil {
		return Failed(err)
	}
	defer c.closeAndNote(tester)

	c.Note(fmt.Sprintf("trying commits that changed code and tests, with `%s`", draft.Test))
	files, err := tester.Draft(ctx, draft)
	if err != nil {
		return Failed(err)
	}
	c.PrintJSON(map[string]any{"suite": draft.Dir, "files": neverNil(files)})
	if len(files) == 0 {
		c.Note("no new task: no recent commit has tests that fail before it and pass after it; if the tests did not run, set --verify or workspace.setup")
		c.exitCode = exitIncomplete
		return nil
	}
	c.PrintText("Drafted %s in %s. Read the prompts, which are commit messages, and add what the tests rely on.\n", text.Count(len(files), "task"), draft.Dir)
	return nil
}

// prepareDraft finds the project's test command, and checks that a suite can be drafted with it.
func (c *evalCommand) prepareDraft(ctx context.Context, config *configs.Config, path string) (eval.Draft, error) {
	detected := detect.Dir(c.Dir)
	test := cmp.Or(c.settings.verify, config.Verify.Command, detected.Verify)
	if test == configs.NoVerify {
		test = detected.Verify
	}
	if test == "" {
		return eval.Draft{}, errors.New("muster cannot tell how this project's tests run; give the command with --verify")
	}
	approved := c.settings.verify != "" || c.yes || config.Trusts(config.Origins["verify.command"])
	if !approved {
		policy := commands.Policy{Dir: c.Dir, Config: config, Env: c.Env}
		if why := commands.Refusal(ctx, policy.Gate(nil), "verify", test); why != "" {
			return eval.Draft{}, fmt.Errorf("the project's verify command `%s` is not trusted, and %s. Run muster trust, or pass --trust or your own --verify", test, why)
		}
	}
	dir, err := filepath.Abs(cmp.Or(path, filepath.Join(c.Dir, draftFolder)))
	if err != nil {
		return eval.Draft{}, err
	}
	history, err := gitstore.OpenHistory(ctx, c.Dir, c.Env)
	if err != nil {
		return eval.Draft{}, fmt.Errorf("--from-git: %w; run it in one, or name one with -C", err)
	}
	return eval.Draft{
		Project: c.Dir,
		Dir:     dir,
		History: history,
		Count:   c.fromGit,
		Test:    test,
		Setup:   detect.FromScratch(c.Dir, cmp.Or(config.Workspace.Setup, detected.Setup), test),
		Observe: c.noteCommit,
	}, nil
}

func (c *evalCommand) noteCommit(commit gitstore.Past, problem string) {
	subject, _, _ := strings.Cut(commit.Message, "\n")
	outcome := text.OneLine(cmp.Or(problem, "drafted"))
	c.Note(fmt.Sprintf("%.7s %s: %s", commit.ID, text.Clip(subject, maxCommitSubject), text.Clip(outcome, maxCommitOutcome)))
}
