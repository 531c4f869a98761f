package orchestrator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// A model that has not put something right after two tries seldom does on the third.
const (
	maxReminders = 2
	maxRepairs   = 2
)

// maxGuidedRepairs is higher, since guided steps start over at every other one.
const maxGuidedRepairs = 3

func (a *agent) repairLimit() int {
	if a.guided {
		return maxGuidedRepairs
	}
	return maxRepairs
}

// maxConflicts is how many conflicts do not count as repairs for a leader's worker. Such workers
// cannot be kept out of each other's files, and each round of a race for one has a single winner.
const maxConflicts = 16

func (a *agent) outOfRepairs(j *job) bool {
	if j.assignment != nil {
		return j.repairs >= a.repairLimit()+min(j.conflicts, maxConflicts)
	}
	return j.repairs >= a.repairLimit()
}

func conflicted(l changeset.Landing) bool {
	return l.Outcome == changeset.Returned && l.Verify != changeset.VerifyFailed
}

// review measures what the agent did, and returns what to tell it if it should go on.
func (a *agent) review(ctx context.Context, j *job) (string, error) {
	if again, err := a.inspect(ctx, j); again != "" || err != nil {
		return again, err
	}
	report := &j.report
	if !a.typ.Writer() {
		if delegated := a.state().delegated; len(delegated) > 0 {
			report.Outcome, report.Files = changeset.Landed, sumChanges(delegated)
		}
		return "", nil
	}
	landing, err := a.submit(ctx, j)
	if err != nil {
		return "", err
	}
	owed := landing.Outcome == changeset.Empty && a.owesChange(j)
	report.absorb(landing)
	if owed {
		j.sentBack = true
		a.why = whyUnchanged
		return a.unchangedPrompt(), nil
	}
	if report.Status == workers.Unchanged && j.sentBack && !report.NeedsNoChange {
		a.suggestGuided("answered twice without making its change")
	}
	if landing.Outcome != changeset.Returned {
		return "", nil
	}
	if j.repairs++; conflicted(landing) {
		j.conflicts++
	}
	a.why = whyRepair
	return a.sendBack(landing.Feedback, repairAdvice), nil
}

// submit hands in a writer's change. An unfinished one is kept, but does not count.
func (a *agent) submit(ctx context.Context, j *job) (changeset.Landing, error) {
	report := &j.report
	s := changeset.Submission{Seq: a.state().landings + 1, Intent: changeset.Land, Title: j.title, Summary: report.Summary, Acted: a.acted.Swap(false), Final: a.outOfRepairs(j) || !a.mayContinue(j)}
	if report.Status != workers.Done {
		s.Intent = changeset.Shelve
		return a.hand(context.WithoutCancel(ctx), s)
	}
	if j.todo == "" {
		return a.hand(ctx, s)
	}

	a.parent.holding.Lock()
	hold := j.partial
	a.parent.viewTodos(func(l *todoList) {
		group := l.heldGroup(j.todo)
		hold, s.With = hold || l.awaits(group, j.todo), l.heldBy(group)
	})
	if hold {
		s.Intent = changeset.Hold
		defer a.parent.holding.Unlock()
	} else {
		a.parent.holding.Unlock()
	}
	landing, err := a.hand(ctx, s)
	if err != nil {
		return landing, err
	}
	return landing, a.parent.editTodos(func(l *todoList) error {
		todo, _ := l.get(j.todo)
		switch {
		case landing.Outcome == changeset.Held:
			todo.Partial = todo.Partial || j.partial
			todo.Held = slices.Compact(slices.Concat(todo.Held, []string{a.id}))
			l.put(todo)
		case landing.Outcome == changeset.Landed:
			l.release(s.With)
		case landing.Outcome == changeset.Empty && hold && !a.owesChange(j):
			todo.Unchanged = true // so that the rest of its group does not wait for it
			l.put(todo)
		}
		return nil
	})
}

func (a *agent) hand(ctx context.Context, s changeset.Submission) (changeset.Landing, error) {
	j := a.job
	if j.landing != nil {
		return *j.landing, nil
	}
	j.submitted = true
	if err := a.run.emit(Event{Type: EventSubmitted, Agent: a.id, Report: new(j.report)}); err != nil {
		return changeset.Landing{}, err
	}
	if err := a.run.sync(); err != nil { // a change must not land without the conversation that made it
		return changeset.Landing{}, err
	}
	landing, err := a.slot.Submit(ctx, s)
	if err != nil {
		return landing, cmp.Or(ctx.Err(), error(fatalError{err}))
	}
	landing.Feedback = a.run.Redact(landing.Feedback)
	a.callOut(&landing)
	return landing, a.run.emit(Event{Type: EventLanding, Agent: a.id, Landing: &landing})
}

const ownChange = "changed muster's own configuration: "

// callOut makes sure that a change to muster's own settings is seen, since it shapes later runs.
func (a *agent) callOut(l *changeset.Landing) {
	var own []string
	for _, file := range l.Files {
		if a.run.OwnFile != nil && a.run.OwnFile(file.Path) {
			own = append(own, file.Path)
		}
	}
	if len(own) > 0 && l.Outcome != changeset.Returned {
		changed := ownChange + text.List(own)
		l.Note = strings.TrimPrefix(l.Note+"; it "+changed, "; ")
		a.run.notify(a.id, a.id+" "+changed+". Read that change before the next run")
	}
}

// settle verifies the whole tree once the agent that answers for it has finished, and gives a failure back to it.
func (a *agent) settle(ctx context.Context, j *job) (string, error) {
	report := &j.report
	landing, err := a.workspace.Settle(ctx)
	if err != nil {
		return "", fatalError{err}
	}
	landing.Feedback = a.run.Redact(landing.Feedback)
	alreadyTold := report.Verify == changeset.VerifyFailed && j.repairs > 0
	event := Event{Type: EventSettled, Landing: &landing}
	top := a
	if a.parent != nil {
		top = a.parent
		event.Agent = a.id
	} else if landing.Feedback == a.run.handedFailure() {
		alreadyTold = true
	}
	if err := a.run.emit(event); err != nil {
		return "", err
	}
	if a.parent != nil && report.ok() {
		report.Verify = landing.Verify
		report.Feedback = a.run.treeFailure()
	}
	err = top.editTodos(func(l *todoList) error {
		for _, todo := range l.items {
			l.release(todo.Held)
		}
		return nil
	})
	if err != nil || landing.Feedback == "" || alreadyTold || !report.ok() ||
		!a.run.canChange(a.typ) || j.fixes >= a.repairLimit() || !a.mayContinue(j) {
		return "", err
	}
	j.fixes++
	a.why = whyFix
	return a.sendBack(landing.Feedback, fixAdvice), nil
}

// treeFailure returns why the whole tree failed when it was last settled, or "" if it did not.
func (r *run) treeFailure() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.failure
}

// handedFailure returns the latest failure of the tree that went to the worker of a hand-over.
func (r *run) handedFailure() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.handedFailure
}
