package orchestrator

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// This file has the steps of a job in which its work is measured.

// A Check judges one task's work before it is handed in.
type Check struct {
	// Failure is how the task fails if its worker does not mend the problem.
	Failure Failure
	// Run returns a problem in words for the worker, or "". See [changeset.Advice].
	Run func(context.Context, Work) (problem string, err error)
}

// checks returns the task's own checks, cheapest first.
func (j *job) checks() []Check {
	if j.reviews != "" {
		return []Check{{FailureReview, j.readVerdict}}
	}
	checks := []Check{{FailureDependencies, j.resolve}, {FailureOther, j.keepSlot}, {FailureScope, j.checkScopes}}
	if j.assignment != nil {
		checks = append(checks, j.assignment.Checks...)
	}
	if j.inherited != nil {
		checks = append(checks, Check{cmp.Or(j.inherited.Failure, FailureCodemod), j.checkAddition})
	}
	if j.isReviewed() {
		checks = append(checks, Check{FailureReview, j.review})
	}
	return checks
}

// resolve brings the lockfiles up to date, so that they are part of the change that the other checks see.
func (j *job) resolve(ctx context.Context, _ Work) (string, error) {
	if !j.agent.typ.Writer() {
		return "", nil
	}
	resolution, err := j.slot.Resolve(ctx, true)
	return resolution.Problem, err
}

// runChecks checks the work of a worker that says it is done, as far as the first problem.
func (j *job) runChecks(ctx context.Context) error {
	// Nothing may still be writing when the change is measured. If something might, the change is only kept.
	if err := j.stopWorking(); err != nil {
		if j.stopsRun(err) {
			return err
		}
		j.observe(failed{status: workers.Failed, reason: j.run.Redact(err.Error())})
	}
	report := j.task().report
	if report.Status != workers.Done {
		j.observe(checked{})
		return nil
	}
	for _, check := range j.checks() {
		problem, err := check.Run(ctx, Work{Answer: report.Summary, Dir: j.slot.Dir(), Changes: j.slot.Changes, Try: j.slot.Try, follows: j.run.Follows})
		if err != nil {
			return workspaceError(ctx, err)
		}
		if problem != "" {
			j.observe(checked{problem: j.run.Redact(problem), kind: check.Failure})
			return nil
		}
	}
	j.observe(checked{matching: j.matching()})
	return nil
}

// matching returns the files of a writer that still have what its assignment is to get rid of.
func (j *job) matching() []string {
	if j.assignment == nil || j.assignment.Matching == nil || !j.agent.typ.Writer() {
		return nil
	}
	paths, err := j.assignment.Matching(j.slot.Dir())
	if err != nil {
		j.warn(j.run.Redact("its files could not be searched for what is left to do: " + err.Error()))
	}
	return paths
}

// submit hands in a writer's change, and waits for the verdict. A reader answers for what its workers changed.
func (j *job) submit(ctx context.Context) error {
	j.releasePlace()
	a := j.agent
	if !a.typ.Writer() {
		j.observe(reviewed{delegated: changeset.Sum(j.run.stateOf(a.id).delegated)})
		return nil
	}

	t := j.task()
	submission := changeset.Submission{
		Seq:     j.run.stateOf(a.id).landings + 1,
		Intent:  changeset.Land,
		Title:   j.title,
		Subject: j.subject,
		Summary: t.report.Summary,
		Acted:   j.acted.Swap(false),
		Final:   !t.mayRepair(j.situation()),

		Repeatable: t.mayRedraft(j.situation()),
	}
	var err error
	switch {
	case !t.report.ok(): // an unfinished change is kept, but does not count
		submission.Intent = changeset.Shelve
		err = j.awaitVerdict(context.WithoutCancel(ctx), submission)
	case j.todo == "":
		err = j.awaitVerdict(ctx, submission)
	default:
		err = j.submitForTodo(ctx, submission)
	}
	if err != nil {
		return err
	}

	j.observe(reviewed{})
	if t := j.task(); t.onlyTalked() {
		a.suggestGuided("answered twice without making its change")
	}
	return nil
}

// submitForTodo holds the change if it cannot be verified without that of another todo, and else has it land.
// It then notes the verdict in the parent's list.
func (j *job) submitForTodo(ctx context.Context, submission changeset.Submission) error {
	parent := j.agent.parent
	hold := j.partial
	parent.holding.Lock()
	j.run.viewTodos(parent.id, func(l *todoList) {
		todo, _ := l.get(j.todo)
		submission.Title = title(todo.Content) // a correction may have changed it
		group := l.heldGroup(j.todo)
		hold = hold || l.awaits(group, j.todo)
		submission.With = l.heldBy(group)
	})
	if hold {
		submission.Intent = changeset.Hold
		defer parent.holding.Unlock()
	} else {
		parent.holding.Unlock() // verification takes long, and others may decide meanwhile
	}
	if err := j.awaitVerdict(ctx, submission); err != nil {
		return err
	}

	t := j.task()
	triesAgain := t.owesChange(j.situation())
	return j.run.editTodos(parent.id, func(l *todoList) error {
		todo, _ := l.get(j.todo)
		switch outcome := t.verdict.Outcome; {
		case outcome == changeset.Held:
			todo.Partial = todo.Partial || j.partial
			todo.Held = slices.Compact(slices.Concat(todo.Held, []string{j.agent.id}))
			l.put(todo)
		case outcome == changeset.Landed:
			l.release(submission.With)
		case outcome == changeset.Empty && hold && !triesAgain:
			todo.Unchanged = true // so that the rest of its group does not wait for it
			l.put(todo)
		}
		return nil
	})
}

// awaitVerdict gives the submission to the workspace and records the answer, unless an earlier process has.
func (j *job) awaitVerdict(ctx context.Context, submission changeset.Submission) error {
	t := j.task()
	if t.phase == phaseJudged {
		return nil
	}
	id := j.agent.id
	if err := j.run.emit(Event{Type: EventSubmitted, Agent: id, Report: &t.report}); err != nil {
		return err
	}
	// A change must not land without the conversation that made it.
	if err := j.run.sync(); err != nil {
		return err
	}
	if j.slotOpen { // it was not kept, so the program must leave it
		if err := j.agent.outside.close(); err != nil {
			return err
		}
	}
	j.slotOpen = false
	landing, err := j.slot.Submit(ctx, submission)
	if err != nil {
		return workspaceError(ctx, err)
	}
	landing.Feedback = j.run.Redact(landing.Feedback)
	j.flagOwnFiles(&landing)
	return j.run.emit(Event{Type: EventLanding, Agent: id, Landing: &landing})
}

// flagOwnFiles makes sure that a change to muster's own settings is seen, since it shapes later runs.
func (j *job) flagOwnFiles(l *changeset.Landing) {
	if j.run.OwnFile == nil || l.Outcome == changeset.Returned {
		return
	}
	var own []string
	for _, file := range l.Files {
		if j.run.OwnFile(file.Path) {
			own = append(own, file.Path)
		}
	}
	if len(own) == 0 {
		return
	}
	id := j.agent.id
	changed := "changed muster's own configuration: " + text.List(own)
	l.AddNote("it " + changed)
	notice := id + " " + changed + ". Read that change before the next run"
	_ = j.run.emit(Event{Type: EventNotice, Agent: id, Text: notice, Lasting: true}) // the landing meets a journal's error again
}

// settles reports whether the agent answers for the whole tree, and so hears when that fails its check.
// The top agent does, and the writer to which a top agent that does not write has handed everything.
func (j *job) settles() bool {
	a := j.agent
	if j.run.planning {
		return false
	}
	if a.parent == nil {
		return true
	}
	return j.handOver && !j.partial && a.typ.Writer() && a.parent.parent == nil && !a.parent.typ.Writer()
}

// settle verifies the whole tree, held changes included.
func (j *job) settle(ctx context.Context) error {
	j.slotOpen = false // opening it again tells the workspace that its feedback has arrived
	landing, err := j.workspace.Settle(ctx)
	if err != nil {
		return fatalError{err}
	}
	landing.Feedback = j.run.Redact(landing.Feedback)
	isWorker := j.agent.parent != nil
	event := Event{Type: EventSettled, Landing: &landing}
	if isWorker {
		event.Agent = j.agent.id
	}
	if err := j.run.emit(event); err != nil {
		return err
	}
	j.observe(settled{landing: landing, inReport: isWorker, failure: j.situation().treeFailure})
	return j.run.editTodos(TopAgent, func(l *todoList) error {
		for _, todo := range l.items {
			l.release(todo.Held)
		}
		return nil
	})
}
