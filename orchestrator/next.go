package orchestrator

import (
	"cmp"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

const (
	// A model that has not put something right after two tries seldom does on the third.
	maxReminders = 2
	maxRepairs   = 2
	// maxGuidedRepairs is higher, since guided steps start over at every other one.
	maxGuidedRepairs = 3
	// maxFreeConflicts is how many conflicts do not count as repairs for an item of a batch. Items
	// cannot be kept out of each other's files, and each round of a race for one has a single winner.
	maxFreeConflicts = 16
)

// A situation is what [next] needs to know besides the task.
type situation struct {
	top  bool // it is the top agent's task
	item bool // it comes from a [Leader]
	// drafts says that a program tries the task first, and noModel that no worker can follow it.
	drafts, noModel bool
	// writer says that the agent has a change to submit, editsItself that it has the
	// tools for that, and canChange that it or its delegates can change the project.
	writer, editsItself, canChange bool
	guided                         bool
	// settles says that the agent answers for the whole tree.
	settles bool
	// maxTurns and rungs are the limits of the agent's type.
	maxTurns, rungs int
	outOfTime       bool

	// budgetLow says that the run is near a limit, and toldToWrapUp that the agent has heard so.
	budgetLow, toldToWrapUp bool
	// openTodos are those of the agent's own list that it should have closed.
	openTodos []Todo
	// stop is why the task is to stop, if it is.
	stop string
	// news says that the agent has mail to answer, asks that it has an open question, and supervises that it has tasks under way.
	news, asks, supervises bool
	// asking are its workers that have an open question.
	asking []string
	// acted says that the worker may have changed something since it was last checked.
	acted bool
	// treeFailure is why the whole tree fails its check, and handedFailure the latest that a worker was told of.
	treeFailure, handedFailure string
	// oldFailure says that the failure dates from an earlier request, and that this one has changed nothing.
	oldFailure bool
}

// An action is a kind of [step].
type action int

const (
	actionStart       action = iota // get a slot and a place, and announce the task
	actionDraft                     // let a program try the task
	actionOpen                      // tell the worker its task
	actionPrompt                    // give the worker text, for the purpose why
	actionContinue                  // let the worker go on where its conversation ends
	actionFail                      // overrule the worker's answer with status, and text as the reason
	actionCheck                     // run the task's own checks
	actionSubmit                    // hand in the change, and wait for the verdict
	actionSettle                    // verify the whole tree
	actionEscalate                  // give the task to a fresh worker, with text as the failure
	actionPause                     // stop at the run's limit, and leave the rest to a resume
	actionWait                      // for mail
	actionTellNews                  // give the worker its mail
	actionDecline                   // tell the workers with questions that they get no answer
	actionStop                      // take the task from its worker, with text as the reason
	actionStopWorkers               // stop the tasks that it gave out
	actionFinish
)

// A step is what to do next about a task.
type step struct {
	action  action
	why     workers.Why
	status  workers.Status
	failure Failure
	text    string
}

func prompt(why workers.Why, text string) step {
	return step{action: actionPrompt, why: why, text: text}
}

func fail(status workers.Status, kind Failure, reason string) step {
	return step{action: actionFail, status: status, failure: kind, text: reason}
}

// next decides what to do about a task. It has no effects, and reads no prompt or reply.
func next(t task, s situation) step {
	if s.stop != "" {
		if stopping, ok := afterStop(t, s); ok {
			return stopping
		}
	}
	if t.beforeWorker(s) {
		if drafting, ok := nextForDraft(t, s); ok {
			return drafting
		}
	}
	switch t.phase {
	case phaseQueued:
		return step{action: actionStart}
	case phaseStarted:
		return step{action: actionOpen}
	case phaseWorking:
		return step{action: actionContinue}
	case phaseAnswered:
		return afterAnswer(t, s)
	case phaseChecked:
		return afterCheck(t, s)
	case phaseSubmitted, phaseJudged:
		return step{action: actionSubmit}
	case phaseReviewed:
		return afterReview(t, s)
	case phaseSettled:
		return afterSettling(t, s)
	default:
		return step{action: actionFinish}
	}
}

// afterStop takes a task that was stopped out of its worker's hands. ok is false where it goes on as any other.
// A change that was handed in before the stop gets its verdict.
func afterStop(t task, s situation) (_ step, ok bool) {
	switch t.phase {
	case phaseStarted, phaseWorking, phaseAnswered, phaseChecked:
		return step{action: actionStop, text: s.stop}, !t.report.Cancelled
	case phaseReviewed, phaseSettled:
		if t.verdict.Outcome == changeset.Returned && !t.report.Cancelled {
			return step{action: actionStop, text: s.stop}, true
		}
		return step{action: actionFinish}, true
	default:
		return step{}, false
	}
}

// whileOthersWork keeps a task from ending while it has workers, a question or mail. ok is false if it has none.
func whileOthersWork(t task, s situation) (_ step, ok bool) {
	switch {
	case t.report.Status != workers.Done || s.outOfTime:
		return step{action: actionStopWorkers}, s.supervises
	case s.news:
		return step{action: actionTellNews}, true
	case len(s.asking) == 0 || s.asks:
		return step{action: actionWait}, s.supervises || s.asks
	case !t.toldToAnswer:
		return prompt(whyUnanswered, unansweredReminder(s.asking)), true
	default:
		return step{action: actionDecline}, true
	}
}

// afterAnswer holds a worker that says it is done to the whole of its task.
func afterAnswer(t task, s situation) step {
	if waiting, ok := whileOthersWork(t, s); ok {
		return waiting
	}
	if t.report.Status != workers.Done {
		return step{action: actionCheck}
	}
	// The worker's word is taken for being unfinished, since that can only make its status worse.
	if t.answer.unfinished && s.toldToWrapUp {
		switch {
		case s.budgetLow:
			return step{action: actionPause}
		case t.mayContinue(s):
			return prompt(whyRaised, raisedNote)
		default:
			return fail(workers.Stopped, FailureStopped, "it wrapped up at the run's limit")
		}
	}
	switch {
	case len(s.openTodos) == 0:
		return step{action: actionCheck}
	case s.top && s.budgetLow:
		return step{action: actionPause}
	case t.reminders < maxReminders && !s.guided && t.mayContinue(s):
		return prompt(whyReminder, reminder(s.openTodos))
	default:
		return fail(workers.Failed, FailureTodos, "todos are open or failed: "+listTodos(s.openTodos))
	}
}

func afterCheck(t task, s situation) step {
	if t.mayHear(s) {
		return step{action: actionTellNews}
	}
	if t.problem == "" || t.report.Status != workers.Done {
		return step{action: actionSubmit}
	}
	stuck := s.writer && t.repairs > 0 && !s.acted && t.problem == t.earlierProblem
	if stuck || !t.mayRepair(s) {
		return fail(workers.Failed, t.problemKind, t.problem)
	}
	return sendBack(s, whyRepair, t.problem, checkAdvice)
}

func afterReview(t task, s situation) step {
	switch {
	case t.report.Status == workers.Interrupted:
		return step{action: actionFinish}
	case t.owesChange(s) && s.guided:
		return prompt(whyUnchanged, guidedUnchangedNote)
	case t.owesChange(s):
		return prompt(whyUnchanged, unchangedNote)
	case t.verdict.Outcome == changeset.Returned: // the workspace rejects a last try instead
		return sendBack(s, whyRepair, t.verdict.Feedback, repairAdvice)
	case t.mayHear(s) && t.verdict.Outcome != changeset.Held: // a message may undo some of what has landed
		return step{action: actionTellNews}
	case s.settles:
		return step{action: actionSettle}
	default:
		return escalateOrFinish(t, s)
	}
}

func afterSettling(t task, s situation) step {
	// The top agent does not get a failure that the worker of its hand-over could not fix.
	isNews := t.treeFeedback != "" && !t.sparedFailure(s) && (!s.top || t.treeFeedback != s.handedFailure)
	if isNews && t.report.ok() && s.canChange && t.fixes < repairLimit(s) && t.mayContinue(s) {
		return sendBack(s, whyFix, t.treeFeedback, fixAdvice)
	}
	return escalateOrFinish(t, s)
}

// sendBack is the one way in which a refusal reaches a worker. Guided steps have their own advice.
func sendBack(s situation, why workers.Why, problem, advice string) step {
	if s.guided {
		return prompt(why, problem)
	}
	return prompt(why, problem+"\n\n"+advice)
}

func escalateOrFinish(t task, s situation) step {
	failure := t.failure(s)
	if failure == "" || t.rung >= s.rungs || s.budgetLow {
		return step{action: actionFinish}
	}
	return step{action: actionEscalate, text: failure}
}

// failure returns what a fresh worker might put right, or "".
func (t *task) failure(s situation) string {
	report := t.report
	switch {
	case report.Blocked && !s.guided: // no fresh worker would get further, unless it was the steps that stood in the way
		return ""
	case report.Outcome == changeset.Rejected:
		return cmp.Or(report.Feedback, report.Reason)
	case report.Status == workers.Failed || report.Status == workers.Stopped:
		return report.Reason
	case t.onlyTalked():
		return "It answered without changing any file."
	case s.settles && s.writer && !t.sparedFailure(s):
		return s.treeFailure
	default:
		return ""
	}
}

// sparedFailure reports whether the tree's failure is not this task's to fix: it is old,
// and the agent knows of it already or has only answered a question.
func (t *task) sparedFailure(s situation) bool {
	return s.oldFailure && (s.top || t.report.NeedsNoChange)
}

// owesChange reports whether a writer's first answer came with no change, and with no reason for that.
func (t *task) owesChange(s situation) bool {
	firstTry := !t.sentBack && t.repairs == 0 && t.fixes == 0 && t.report.Outcome != changeset.Landed
	unexplained := t.verdict.Outcome == changeset.Empty && t.report.ok() && !t.report.NeedsNoChange
	// An item needs the reason from a planner too. A guided one has no way to give it.
	mustExplain := s.editsItself || s.item && !s.guided
	return firstTry && unexplained && mustExplain && t.mayContinue(s)
}

// onlyTalked reports whether a writer that was sent back for changing nothing did so again.
func (t *task) onlyTalked() bool {
	return t.report.Status == workers.Unchanged && t.sentBack && !t.report.NeedsNoChange
}

// mayHear reports whether the worker has news that it can still act on.
func (t *task) mayHear(s situation) bool {
	return s.news && t.report.ok() && !s.outOfTime
}

func (t *task) mayContinue(s situation) bool {
	return t.turns < s.maxTurns && !s.outOfTime && !s.noModel
}

func (t *task) mayRepair(s situation) bool {
	limit := repairLimit(s)
	if s.item {
		limit += min(t.conflicts, maxFreeConflicts)
	}
	return t.repairs < limit && t.mayContinue(s)
}

func repairLimit(s situation) int {
	if s.guided {
		return maxGuidedRepairs
	}
	return maxRepairs
}
