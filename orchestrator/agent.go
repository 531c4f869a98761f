package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/skills"
	"github.com/muster/muster/workers"
)

// agent is a worker in its place in the run. It does one job at a time.
type agent struct {
	run    *run
	id     string
	typ    agenttypes.Type
	parent *agent // nil for the top agent
	depth  int

	worker   workers.Worker
	tools    Toolset
	children map[string]*agent

	skills   atomic.Pointer[skills.Set] // as it last heard of them
	active   skills.Active
	task     string   // of the current job
	personas []string // the active skills that end with the current job

	workspace Workspace
	slot      Slot        // of the current job
	nested    Workspace   // for its children, during the current job
	acted     atomic.Bool // see Submission
	working   bool        // whether it holds one of the run's parallel places
	// delegated is what its children changed during the current job, guarded by the run's lock.
	delegated []FileChange
	// holding orders its children's decisions to hold or land, so that the last of a group sees all the others.
	holding sync.Mutex
}

// job is one task, with what it has used of the type's limits.
type job struct {
	prompt, title string
	todo          string
	skills        []string
	reports       []string // of the tasks that it comes after
	partial       bool     // verify: false
	on, retries   []string // see Claim
	onStart       func()

	started                   bool
	warnings                  []string
	turns                     int
	spent                     time.Duration
	reminders, repairs, fixes int
}

func (r *run) newAgent(id string, typ agenttypes.Type, parent *agent) *agent {
	a := &agent{run: r, id: id, typ: typ, parent: parent, children: map[string]*agent{}}
	if parent != nil {
		a.depth = parent.depth + 1
	}
	return a
}

func (a *agent) record(e workers.Event) error {
	switch {
	case e.Message != nil:
		return a.run.emit(Event{Type: EventMessage, Agent: a.id, Message: e.Message, Usage: e.Usage})
	case e.Call == nil:
		return a.run.emit(Event{Type: EventText, Agent: a.id, Text: e.Text})
	}
	if err := a.run.emit(Event{Type: EventCall, Agent: a.id, Call: e.Call}); err != nil {
		return err
	}
	for _, tool := range a.worker.Tools {
		if spec := tool.Spec(); spec.Name == e.Call.Name && spec.Order == workers.Serial {
			a.acted.Store(true)
			return a.run.sync() // a side effect must not outlive the record of it
		}
	}
	return nil
}

// perform does one job to its end. The error is that of a failed or interrupted agent.
func (a *agent) perform(ctx context.Context, j *job) (Report, error) {
	a.workspace = a.run.workspace
	if a.parent != nil {
		a.workspace = a.parent.nested
	}
	a.slot = a.workspace.Claim(Claim{Agent: a.id, Writes: a.typ.Writer(), On: j.on, Retries: j.retries})
	a.delegated = nil

	var report Report
	err := a.work(ctx, j, &report)
	a.rest()
	if closeErr := a.slot.Close(); closeErr != nil && err == nil {
		err = fatalError{closeErr}
	}
	if !j.started {
		return report, err
	}
	switch {
	case err == nil:
		err = a.condense(ctx, &report)
	case ctx.Err() != nil:
		report.Status, report.Reason = workers.Interrupted, ""
	default:
		report.Status, report.Reason = workers.Failed, a.run.Redact(err.Error())
	}
	return report, cmp.Or(err, a.run.emit(Event{Type: EventAgentFinished, Agent: a.id, Report: &report}))
}

// work alternates between letting the agent work and reviewing the result, until the review has nothing to say.
func (a *agent) work(ctx context.Context, j *job, report *Report) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	for prompt := j.prompt; prompt != ""; {
		if err := a.slot.Open(ctx); err != nil {
			return fatalError{err}
		}
		if a.nested = a.workspace; a.typ.Writer() {
			a.nested = a.slot.Nested()
		}
		if err := a.resume(ctx); err != nil {
			return err
		}
		if !j.started {
			if err := a.start(j); err != nil {
				return err
			}
			prompt = a.open(j)
			report.Warnings = j.warnings
		}
		workErr := a.converse(ctx, j, prompt, report)
		a.rest()
		prompt, err = a.review(ctx, j, report)
		if a.parent == nil && prompt == "" && workErr == nil && err == nil {
			prompt, err = a.settle(ctx, j, report)
		}
		if endsRun(err) && ctx.Err() == nil {
			return errors.Join(workErr, err)
		}
		if err = cmp.Or(workErr, err); err != nil {
			return err
		}
	}
	return nil
}

func (a *agent) start(j *job) error {
	j.started = true
	if j.onStart != nil {
		defer j.onStart()
	}
	info := &TaskInfo{Type: a.typ.Name, Todo: j.todo, Title: j.title}
	if a.parent != nil {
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
func (a *agent) converse(ctx context.Context, j *job, prompt string, report *Report) (err error) {
	// Nothing may still be writing when the change is measured.
	defer func() { err = cmp.Or(err, a.tools.Close()) }()
	for {
		a.worker.MaxTurns = a.typ.MaxTurns - j.turns
		if a.typ.Timeout > 0 {
			a.worker.Timeout = a.typ.Timeout - j.spent
		}
		began := time.Now()
		outcome, err := a.worker.Run(ctx, prompt)
		j.turns, j.spent = j.turns+outcome.Usage.Requests, j.spent+time.Since(began)
		report.Status, report.Reason, report.Summary = outcome.Status, outcome.Reason, outcome.Summary

		var open []Todo
		a.viewTodos(func(l *todoList) { open = l.open() })
		if report.Status != workers.Done || len(open) == 0 {
			return err
		}
		if j.reminders == maxReminders || !a.mayContinue(j) {
			report.Status, report.Reason = workers.Failed, "todos are open or failed: "+listTodos(open, false)
			return nil
		}
		j.reminders++
		prompt = reminder(open)
	}
}

func (a *agent) mayContinue(j *job) bool {
	return j.turns < a.typ.MaxTurns && (a.typ.Timeout == 0 || j.spent < a.typ.Timeout)
}

// resume waits for one of the run's parallel places. The top agent needs none.
func (a *agent) resume(ctx context.Context) error {
	if a.parent == nil || a.working {
		return nil
	}
	err := a.run.working.Acquire(ctx, 1)
	a.working = err == nil
	return err
}

// rest gives the place back.
func (a *agent) rest() {
	if a.working {
		a.working = false
		a.run.working.Release(1)
	}
}
