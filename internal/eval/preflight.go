package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/orchestrator"
)

// An opener is [app.New] or [app.Validate].
type opener func(app.Options) (*app.Session, error)

// CheckVariants loads the suite and the variants, and finds what [Eval.Run] would refuse before its first trial.
// It needs no key and no Record. The notices are about what would not stop the evaluation.
func (e *Eval) CheckVariants(ctx context.Context) (suite *Suite, notices []string, err error) {
	e.suite, e.variants, err = e.Load()
	if err != nil {
		return nil, nil, err
	}
	e.budget = &orchestrator.Budget{Tokens: e.Tokens, Cost: e.Cost}
	notices, err = e.checkVariants(ctx, app.Validate)
	return e.suite, notices, err
}

// checkVariants opens each variant as its trials will, and reports the faults of all at once.
func (e *Eval) checkVariants(ctx context.Context, open opener) (notices []string, err error) {
	// No copy exists yet, and in the user's project a variant would find skills that its trials lack.
	empty, err := os.MkdirTemp("", "muster-eval-")
	if err != nil {
		return nil, Fault{err}
	}
	defer func() { _ = os.RemoveAll(empty) }() // it is empty
	faults := map[string]error{}               // by file, since the baseline has that of the first variant
	var errs []error
	for _, v := range slices.Backward(e.variants) {
		if faults[v.file] != nil {
			continue
		}
		found, err := e.checkVariant(ctx, open, v, empty)
		if err != nil {
			faults[v.file] = err
			errs = slices.Insert(errs, 0, fmt.Errorf("the variant %s: %w", v.Name, err))
		}
		notices = append(notices, found...)
	}
	slices.Sort(notices)
	return slices.Compact(notices), errors.Join(errs...)
}

// checkVariant opens v in the folder empty, once for each choice of skills that the tasks give it.
func (e *Eval) checkVariant(ctx context.Context, open opener, v *Variant, empty string) (notices []string, err error) {
	if err := e.checkVerifyProgram(ctx, v, empty); err != nil {
		return nil, err
	}
	tried := map[string]bool{}
	for _, t := range e.suite.Tasks {
		config := v.configFor(t)
		config.SkillDirs = slices.Concat(t.skillFolders(), config.SkillDirs)
		key := strings.Join(config.SkillDirs, "\n")
		if tried[key] {
			continue
		}
		tried[key] = true
		session, err := open(e.options(empty, v, config))
		if err != nil {
			return nil, e.explainForTask(open, v, t, err)
		}
		found, err := v.judgeDoubts(session)
		if err := errors.Join(err, session.Close()); err != nil {
			return nil, err
		}
		notices = append(notices, found...)
	}
	return notices, nil
}

// explainForTask says why a variant that would work in the user's project fails for t.
func (e *Eval) explainForTask(open opener, v *Variant, t *Task, err error) error {
	session, inProject := open(e.options(v.project, v, v.config))
	if inProject != nil {
		return err
	}
	hint := fmt.Errorf("the task %s does not start from your project, so it lacks the project's skills; name their folder under skill_dirs in the variant", t.Name)
	return errors.Join(err, hint, session.Close())
}

// judgeDoubts refuses the flaws of the variant's own file, since its trials would not measure what it says. The rest are notices.
func (v *Variant) judgeDoubts(session *app.Session) (notices []string, err error) {
	flaws, notices := session.Doubts()
	for _, flaw := range flaws {
		if v.isOwn(flaw.Path) {
			return nil, errors.New(flaw.String())
		}
		notices = append(notices, flaw.String())
	}
	if !session.Protection().Confined {
		notices = append(notices, "there is no sandbox, so an agent's commands could read the checks")
	}
	return notices, nil
}

// checkVerifyProgram refuses a variant's own verify command if its program is not installed, and no task's setup could install it.
func (e *Eval) checkVerifyProgram(ctx context.Context, v *Variant, dir string) error {
	origin := v.config.Origins["verify.command"]
	command := v.config.Verify.Command
	hasSetup := slices.ContainsFunc(e.suite.Tasks, func(t *Task) bool { return t.Setup != "" })
	if !v.isOwn(origin) || command == configs.NoVerify || hasSetup {
		return nil
	}
	policy := commands.Policy{Dir: dir, Config: v.config, Env: e.Env}
	if err := policy.CheckProgram(ctx, "--check", command); err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%s: verify: the program of `%s` is not on the PATH", origin, command)
}

// skillFolders returns the folders of skills that come with the task's files. For a commit, today's stand in.
func (t *Task) skillFolders() []string {
	start := t.Fixture
	if start == "" {
		start = t.history.Dir()
	}
	var folders []string
	for _, name := range configs.SkillFolderNames() {
		if folder := filepath.Join(start, name); ondisk.IsDir(folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}
