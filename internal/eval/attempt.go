package eval

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/ui/page"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// attempt takes t to its outcome, from wherever it stands. An error leaves it pending.
func (e *Eval) attempt(ctx context.Context, t *Trial, task *Task, v *Variant) error {
	s := e.area.newScratch(t.folderName, task, v.configFor(task))
	if t.Status == "" {
		err := e.runAgents(ctx, t, s, v)
		if fault, ok := errors.AsType[taskFault](err); ok {
			t.Outcome = Broken
			t.Reason = text.Clip(fault.Error(), maxReason)
			return errors.Join(t.save(s.home), s.discard())
		}
		if err != nil {
			return err
		}
		// The status is saved before the check's files go in, so that no agent ever resumes beside them.
		if err := t.save(s.home); err != nil {
			return err
		}
	}
	failure, err := s.runCheck(ctx)
	if err != nil { // the copy is kept, so that a resume can run the check
		return fmt.Errorf("the check of %s: %w", t.Task, err)
	}
	t.Outcome = Passed
	if failure != "" {
		t.Outcome = Failed
	}
	t.Reason = text.Clip(failure, maxReason)
	if err := t.save(s.home); err != nil {
		return err
	}
	return s.discard()
}

// runAgents starts or resumes the trial's run. It sets the trial's status if the run is over for good.
func (e *Eval) runAgents(ctx context.Context, t *Trial, s *scratch, v *Variant) error {
	result, err := e.startOrResume(ctx, t, s, v)
	if err != nil {
		return err
	}
	run, begun := runIn(s.home)
	if begun {
		if err := t.writePage(ctx, s, run, result); err != nil {
			return err
		}
	}
	problem := ""
	if result.Error != nil {
		problem = *result.Error
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case result.Status == orchestrator.StatusBudget && e.budget.Reached():
		return stopf(orchestrator.StatusBudget, "the evaluation has too little left of its budget to go on; raise --max-tokens or --max-cost")
	case result.Status == orchestrator.StatusInvalid || !begun:
		return t.stopError(problem)
	case result.Status == orchestrator.StatusFailed && !e.KeepGoing: // an outage says nothing about a variant
		return t.stopError(problem + "\nIf that is the variant's own fault, --keep-going counts it as a failure")
	}
	t.Status = result.Status
	t.Error = text.Clip(problem, maxReason)
	return nil
}

// startOrResume returns once the trial's run has ended.
func (e *Eval) startOrResume(ctx context.Context, t *Trial, s *scratch, v *Variant) (orchestrator.Result, error) {
	opts := e.options(s.dir, v, &s.config)
	opts.Env = s.env
	if run, begun := runIn(s.home); begun {
		session, err := app.Reopen(opts, run.ID)
		if err != nil {
			return orchestrator.Result{}, t.stopError(err.Error())
		}
		defer e.closeSession(ctx, session)
		return session.Resume(ctx, ""), nil
	}
	if err := s.prepareForAgents(ctx); err != nil {
		return orchestrator.Result{}, err
	}
	session, err := app.New(opts)
	if err != nil {
		return orchestrator.Result{}, t.stopError(err.Error())
	}
	defer e.closeSession(ctx, session)
	return session.Run(ctx, s.task.Prompt), nil
}

// prepareForAgents fills the copy, and sets in s.config how slots get what the task's setup made.
func (s *scratch) prepareForAgents(ctx context.Context) error {
	s.config.Workspace.Setup = ""
	if err := s.warmCheckCache(ctx); err != nil {
		return err
	}
	ignored, err := s.fill(ctx, false)
	if err != nil {
		return err
	}
	s.config.Workspace.Copy = ignored
	if len(ignored) > 0 {
		s.config.Workspace.Setup = s.task.Setup
	}
	return nil
}

func (e *Eval) closeSession(ctx context.Context, session *app.Session) {
	if err := session.Close(); err != nil && ctx.Err() == nil {
		e.Log.Warn().Msg(err.Error())
	}
}

// stopError ends the evaluation as failed, for a problem of this trial.
func (t *Trial) stopError(problem string) error {
	return stopf(orchestrator.StatusFailed, "%s with %s: %s", t.Task, t.Variant, problem)
}

func (e *Eval) options(dir string, v *Variant, c *configs.Config) app.Options {
	return app.Options{
		Dir:      dir,
		Config:   c,
		Env:      e.Env,
		Agent:    v.Agent,
		Budget:   e.budget,
		Yes:      e.Yes,
		Progress: e.Progress,
		Log:      e.Log,
	}
}

// writePage measures the run, and writes its report while its diff can still be made.
func (t *Trial) writePage(ctx context.Context, s *scratch, run runs.Run, result orchestrator.Result) error {
	var p page.Page
	if err := t.measure(run, p.Add); err != nil {
		return err
	}
	redact := secret.Redactor(commands.Policy{Dir: s.dir, Config: &s.config, Env: s.env}.Secrets())
	if err := delivery.EachPatch(ctx, s.state(), run, s.env, func(patch string) { p.AddDiff(redact(patch)) }); err != nil {
		p.Note(fmt.Sprintf("the report lacks the diff: %v", err))
	}
	t.Page = filepath.Join(s.home, pageFile)
	return wholefile.Write(t.Page, func(w io.Writer) error { return p.Write(w, result, false) })
}
