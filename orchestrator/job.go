package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// job is one task, with what it has used of the type's limits.
type job struct {
	prompt, title string
	todo          string
	call          string // the id of the task call
	skills        []string
	files         []string  // to attach; see fileRange
	siblings      []sibling // the tasks of the same reply, this one among them
	sharedMap     *sharedMap
	whole         bool     // it is a hand-over
	reports       []string // of the tasks that it comes after
	partial       bool     // verify: false
	on, retries   []string // see Claim
	onStart       func()
	// assignment is set for a task from a [Leader], and checked is what its check last said.
	assignment *Assignment
	checked    string

	progress
	spent time.Duration
}

// perform does one job to its end, or as far as the run goes. The error is that of a failed or interrupted agent.
func (a *agent) perform(ctx context.Context, j *job) (Report, error) {
	a.job, a.workspace = j, a.run.workspace
	if a.parent != nil {
		a.workspace = a.parent.nested
	}
	a.slot = a.workspace.Claim(changeset.Claim{Agent: a.id, Writes: a.typ.Writer(), On: j.on, Retries: j.retries, Resumed: j.started, Announces: true})
	a.acted.Store(j.started)

	report := &j.report
	err := a.work(ctx, j)
	a.rest()
	if err == nil {
		err = a.condense(ctx, report)
	}
	if err == nil && a.typ.Writer() {
		err = a.run.sync() // the workspace forgets a task that it has closed
	}
	if a.stops(err) {
		return *report, a.pause(j, err)
	}
	if closeErr := a.slot.Close(); closeErr != nil {
		err = fatalError{closeErr}
		a.run.halt(err)
	}
	if !j.started {
		return *report, err
	}
	if err != nil && ctx.Err() != nil {
		report.Status, report.Reason = workers.Interrupted, ""
	} else if err != nil {
		report.Status, report.Reason = workers.Failed, a.run.Redact(err.Error())
	}
	return *report, cmp.Or(a.run.emit(Event{Type: EventAgentFinished, Agent: a.id, Report: new(*report)}), err)
}

// stops reports whether err stops the whole run, which leaves the agent's task open for a resume.
func (a *agent) stops(err error) bool {
	return err != nil && (a.parent == nil || endsRun(err) || a.run.ctx.Err() != nil)
}

// pause keeps the job for a resume, and returns its error. At a limit the other agents go on
// until they meet it too, so that nothing which is paid for is cut short.
func (a *agent) pause(j *job, err error) error {
	report := j.report
	report.Status, report.Reason = workers.Interrupted, ""
	if cause := context.Cause(a.run.ctx); cause != nil && a.parent == nil {
		err = cause
	}
	if (a.run.ctx.Err() == nil || a.parent == nil && endsRun(err)) && !isLimit(err) {
		report.Status, report.Reason = workers.Failed, a.run.Redact(err.Error())
		a.run.halt(err)
	}
	kept, pauseErr := a.slot.Pause()
	if pauseErr != nil {
		a.run.notify(a.id, fmt.Sprintf("the edits of %s stay in its slot until the run is resumed: %v", a.id, pauseErr))
	} else if kept.Outcome != "" {
		report.Landing = kept
	}
	if j.started {
		_ = a.run.emit(Event{Type: EventAgentPaused, Agent: a.id, Report: &report}) // a resume does not need it
	}
	return err
}

// work alternates between letting the agent work and reviewing the result, until the review has
// nothing to say. A job from an earlier process skips the steps that it has behind it.
func (a *agent) work(ctx context.Context, j *job) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	for prompt := ""; ; j.submitted, j.landing = false, nil {
		if err := a.begin(ctx, j); err != nil {
			return err
		}
		if j.brief == "" && a.guided {
			if err := a.dropOldTodos(); err != nil {
				return err
			}
		}
		if j.brief == "" {
			opening := a.compose(ctx, j)
			j.brief = a.run.Redact(opening.essentials())
			prompt = opening.String()
			a.why = whyTask
		}
		var workErr error
		if !j.submitted {
			workErr = a.converse(ctx, j, prompt)
		}
		if a.rest(); a.stops(workErr) {
			return workErr
		}
		prompt, err = a.review(ctx, j)
		if prompt == "" && err == nil && a.settles(j) {
			prompt, err = a.settle(ctx, j)
		}
		if endsRun(err) && ctx.Err() == nil {
			return errors.Join(workErr, err)
		}
		if err != nil || workErr != nil && ctx.Err() != nil {
			return cmp.Or(workErr, err)
		}
		if prompt != "" && workErr == nil {
			continue
		}
		escalated, err := a.escalate(j)
		if !escalated {
			return cmp.Or(err, workErr)
		}
	}
}

// begin waits until the agent may do a stretch of work.
func (a *agent) begin(ctx context.Context, j *job) error {
	if j.landing == nil {
		if err := a.slot.Open(ctx); err != nil {
			return cmp.Or(ctx.Err(), error(fatalError{err}))
		}
		if a.nested = a.workspace; a.typ.Writer() {
			a.nested = a.slot.Nested()
		}
	}
	if err := a.resume(ctx); err != nil {
		return err
	}
	if j.assignment != nil && j.landing == nil {
		j.prompt = j.assignment.Prompt(a.slot.Dir())
	}
	if j.onStart != nil {
		defer j.onStart()
	}
	if !j.started {
		if err := a.start(j); err != nil {
			return err
		}
	}
	a.equip(ctx, j.rung)
	return nil
}

func (a *agent) start(j *job) error {
	j.started = true
	j.rung = a.rung // a conversation that goes on keeps its model
	info := &TaskInfo{Type: a.typ.Name, Todo: j.todo, Title: j.title, Effort: a.typ.AtRung(j.rung).Effort, Writes: a.typ.Writer()}
	if j.todo != "" {
		info.Parent = a.parent.id
		err := a.parent.editTodos(func(l *todoList) error {
			todo, _ := l.get(j.todo)
			todo.Status, todo.Unchanged = TodoInProgress, todo.Unchanged && !a.typ.Writer()
			l.put(todo)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return a.run.emit(Event{Type: EventAgentStarted, Agent: a.id, Task: info})
}

// converse runs the worker on what is left of the job's limits, and reminds it of open todos.
// With no prompt, the worker goes on where its conversation ends.
func (a *agent) converse(ctx context.Context, j *job, prompt string) (err error) {
	// Nothing may still be writing when the change is measured.
	defer func() { err = cmp.Or(err, a.tools.Close()) }()
	for report := &j.report; ; {
		a.worker.MaxTurns, a.worker.UsedTurns = a.typ.MaxTurns, j.turns
		if a.typ.Timeout > 0 {
			a.worker.Timeout = a.typ.Timeout - j.spent
		}
		began := time.Now()
		var outcome workers.Report
		if prompt == "" {
			outcome, err = a.worker.Continue(ctx)
		} else {
			outcome, err = a.worker.Run(ctx, prompt)
		}
		j.turns, j.spent = j.turns+outcome.Turns, j.spent+time.Since(began)
		report.Status, report.Reason, report.Summary = outcome.Status, a.run.Redact(outcome.Reason), outcome.Summary
		report.readAnswer(a.typ.Writer())

		if a.gaveUp(report) {
			if err := a.run.budget.low(); err != nil || !a.mayContinue(j) {
				report.Status, report.Reason = workers.Stopped, "it wrapped up at the run's limit"
				return err
			}
			prompt, a.why = raisedNote, whyRaised
			continue
		}
		var open []Todo
		a.viewTodos(func(l *todoList) { open = l.open() })
		if report.Status != workers.Done || len(open) == 0 || a.run.planning && a.parent == nil {
			return err
		}
		if err := a.run.budget.low(); err != nil && a.parent == nil {
			return err // it was told to wrap up, so what is open waits for a resume
		}
		if j.reminders == maxReminders || a.guided || !a.mayContinue(j) {
			report.Status, report.Reason = workers.Failed, "todos are open or failed: "+listTodos(open, false)
			return nil
		}
		j.reminders++
		prompt, a.why = reminder(open), whyReminder
	}
}

func (a *agent) mayContinue(j *job) bool {
	return j.turns < a.typ.MaxTurns && (a.typ.Timeout == 0 || j.spent < a.typ.Timeout)
}
