package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator/internal/guided"
	"github.com/muster/muster/workers"
)

// A Draft is work that a program has done in a task's slot, before any worker. It is checked
// and handed in like a worker's, and only if it is refused does a worker take over.
type Draft struct {
	// Summary stands in for a worker's answer.
	Summary string `json:"summary"`
	// Account tells a worker that takes over what was done. Without one, the worker hears nothing of the draft.
	Account string `json:"account,omitempty"`
	// Problem says why the draft is not enough, if that is known without the checks.
	Problem string `json:"problem,omitempty"`
	// Failure is the kind of Problem. It is [FailureCodemod] if it is empty.
	Failure Failure `json:"failure,omitempty"`
	// Kept is the id of the earlier run whose work it is, if any. Such work is not reviewed again.
	Kept string `json:"kept,omitempty"`
}

var errNoModel = errors.New("an item that a worker has begun needs a model to go on; pass --model")

// beforeWorker reports whether the task has a draft, made or still to make, and no worker has heard of it.
func (t *task) beforeWorker(s situation) bool {
	return s.drafts && t.rung == 0 && t.brief == ""
}

// mayRedraft reports whether a conflict would be settled by making the draft again on the others' work.
// Kept work would meet the same conflict, which a worker mends for less than the whole task costs.
func (t *task) mayRedraft(s situation) bool {
	return t.beforeWorker(s) && t.report.Draft != nil && t.report.Draft.Kept == "" && t.discarded < maxFreeConflicts
}

// nextForDraft is [next] for a task before its worker. ok is false where it goes on as any other.
func nextForDraft(t task, s situation) (_ step, ok bool) {
	switch t.phase {
	case phaseStarted:
		return step{action: actionDraft}, true
	case phaseAnswered:
		return step{action: actionCheck}, true
	case phaseChecked:
		switch {
		case t.problem == "" || t.report.Status != workers.Done:
			return step{action: actionSubmit}, true
		case s.noModel:
			return fail(workers.Failed, t.problemKind, t.problem), true
		default:
			return step{action: actionOpen}, true
		}
	case phaseReviewed:
		switch {
		case t.verdict.Discarded:
			return step{action: actionDraft}, true
		case t.verdict.Outcome == changeset.Returned:
			return step{action: actionOpen}, true
		default:
			return step{action: actionFinish}, true
		}
	default:
		return step{}, false
	}
}

// applyDraft lets a draft stand as the task's answer.
func (t *task) applyDraft(d Draft) {
	t.report.takeAnswer(answered{status: workers.Done, summary: d.Summary, needsNoChange: true})
	t.report.Draft = &d
	t.verdict = changeset.Landing{}
	t.phase = phaseAnswered
	if d.Problem != "" {
		t.phase = phaseChecked
		t.problem = d.Problem
		t.problemKind = cmp.Or(d.Failure, FailureCodemod)
	}
}

// beforeWorker is [task.beforeWorker] for the job's task.
func (j *job) beforeWorker() bool {
	t := j.task()
	return t.beforeWorker(j.situation())
}

// owesDraft reports whether a draft is the task's next work, so that any edits are those of one that was cut short.
func (j *job) owesDraft() bool {
	t := j.task()
	return j.beforeWorker() && (t.phase == phaseStarted || t.phase == phaseJudged && t.verdict.Discarded)
}

// draft has the assignment's program work in the slot. It is not journaled: a resume starts it again on fresh files.
func (j *job) draft(ctx context.Context) error {
	if err := j.prepare(ctx); err != nil {
		return err
	}
	j.slot.TrackAll()
	j.acted.Store(true)
	d, err := j.assignment.Draft(j.unstopped, j.slot.Dir())
	switch {
	case ctx.Err() == nil && j.unstopped.Err() != nil:
		return nil // the next step is the stop
	case err != nil:
		return workspaceError(ctx, err)
	}
	j.observe(text.MapStrings(d, j.run.Redact))
	return nil
}

// An inheritance is a draft as its worker found it.
type inheritance struct {
	Draft
	edits []changeset.Edit
}

// inherit notes the edits of a draft whose problem no check would find again, so that they cannot pass for a worker's.
func (j *job) inherit(ctx context.Context) error {
	draft := j.task().report.Draft
	if draft == nil || draft.Problem == "" || draft.Account == "" {
		return nil
	}
	edits, err := j.slot.FinalEdits(ctx)
	if err != nil {
		return workspaceError(ctx, err)
	}
	if len(edits) > 0 {
		j.inherited = &inheritance{Draft: *draft, edits: edits}
	}
	return nil
}

// checkAddition sends back a worker that has added nothing to its draft, and has not said why.
// A match is no failure in a changed file, so for that the worker is sent back only once.
func (j *job) checkAddition(ctx context.Context, _ Work) (string, error) {
	edits, err := j.slot.FinalEdits(ctx)
	if err != nil || !reflect.DeepEqual(edits, j.inherited.edits) {
		return "", err
	}
	j.observe(addedNothing{})
	t := j.task()
	s := j.situation()
	asked := t.repairs > 0 || !t.mayRepair(s)
	switch {
	case t.report.ExplainsNoChange(), asked && j.inherited.Failure == FailureMatchLeft:
		return "", nil
	case s.guided:
		return j.inherited.Problem + changeset.Advice + guidedUnchangedNote, nil
	default:
		return j.inherited.Problem + changeset.Advice + "Apart from the codemod's edits: " + unchangedNote, nil
	}
}

// describeDraft returns what a worker is told of the draft that it takes over, or "" if there is none.
func (j *job) describeDraft(ctx context.Context) string {
	if j.handOver { // its planner passes on none of its own words
		return j.agent.parent.job.draftNote
	}
	t := j.task()
	if t.report.Draft == nil || t.report.Draft.Account == "" {
		return j.draftNote // a later rung hears what the first did
	}
	edits := "It left no edits."
	files, err := j.slot.Changes(ctx)
	switch {
	case err != nil:
		edits = "Any edits that it made are in the files already."
	case len(files) > 0:
		edits = "Its edits are in the files already: " + listSome(files, changeset.FileChange.String) + ". Keep those that are right."
	}
	problem := cmp.Or(t.problem, t.verdict.Feedback)
	if j.agent.guided { // every request of its steps repeats this, in a small window
		problem = text.Clip(problem, guided.MaxProblemBytes)
	}
	return joinParagraphs(t.report.Draft.Account, edits, "That was not enough, so do what is left.\n"+problem)
}
