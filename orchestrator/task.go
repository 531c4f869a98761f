package orchestrator

import (
	"cmp"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// A phase says how far a task has come. A task passes through the phases in order, and goes back to
// phaseWorking whenever its worker gets another prompt. A pause leaves the phase as it is.
type phase int

const (
	phaseQueued    phase = iota // it waits for a slot, and for a place among the parallel workers
	phaseStarted                // its worker has not been told the task yet
	phaseWorking                // its worker has a prompt, and has not answered it
	phaseAnswered               // its worker has stopped, for whatever reason
	phaseChecked                // the task's own checks have run
	phaseSubmitted              // its change waits for a verdict
	phaseJudged                 // the verdict is in
	phaseReviewed               // the report and the parent's todo list show the verdict
	phaseSettled                // the whole tree has been verified
	phaseEnded
)

// The purposes of the prompts that an agent gets, as journaled in [Event.Why].
const (
	whyTask       workers.Why = "task"
	whyReminder   workers.Why = "reminder"   // todos are still open
	whyRepair     workers.Why = "repair"     // its change was refused
	whyFix        workers.Why = "fix"        // the whole tree fails its check
	whyRaised     workers.Why = "raised"     // it need not wrap up after all
	whyUnchanged  workers.Why = "unchanged"  // it changed nothing
	whyNews       workers.Why = "news"       // mail came after it had answered
	whyUnanswered workers.Why = "unanswered" // a worker's question is still open
)

// task is the state of an agent's latest task. Only [task.apply] changes it, in a live run
// and in a resumed one alike, and [next] says what to do about it.
type task struct {
	phase phase
	// rung counts the agent's escalations, and escalation is the task's latest.
	// All the fields below start again with each rung.
	rung       int
	escalation *Escalation
	// brief is its first message without the map and the files.
	brief  string
	report Report

	// turns counts the worker's replies, and earlierTurns those before its latest prompt.
	turns, earlierTurns int
	// inAside says that the next reply answers a side question, which is no turn.
	inAside bool
	// These count the prompts of each purpose. Conflicts are among the repairs.
	reminders, repairs, conflicts, fixes int
	// discarded counts the drafts that were dropped after a conflict.
	discarded int
	// sentBack says that the worker was told that it had changed nothing.
	sentBack bool
	// toldToAnswer says that it was reminded of its workers' questions since its latest news.
	toldToAnswer bool

	// answer is how the worker last stopped.
	answer answered
	// problem is what the task's own checks found, and earlierProblem what the worker was last told of them.
	problem, earlierProblem string
	problemKind             Failure
	review                  reviewRef
	// verdict is the workspace's answer to the latest submission.
	verdict changeset.Landing
	// treeFeedback is what the verification of the whole tree found that is news to the worker.
	treeFeedback string
}

// A taskEvent is a journaled [Event], a [Draft], or one of the types below. Those are results of
// steps that are safe to repeat, so a resume gets them again and the journal needs none of them.
type taskEvent any

type (
	// queued says that the agent has been given a new task.
	queued struct{}
	// warned says that the worker has to do without something.
	warned struct{ warning string }
	// checked has the problem that the task's own checks found, or else what [Assignment.Matching] found.
	checked struct {
		problem  string
		kind     Failure
		matching []string
	}
	// addedNothing sets [Report.AddedNothing].
	addedNothing struct{}
	// found has the findings of a review: the task's own, if it is one, and otherwise that of its change.
	found struct{ findings []Finding }
	// failed overrules the worker's answer.
	failed struct {
		status workers.Status
		kind   Failure
		reason string
	}
	// cancelled takes the place of the answer in a task that was stopped.
	cancelled struct{ reason string }
	// reviewed ends the handing in. delegated is what the workers of a reader changed.
	reviewed struct{ delegated []changeset.FileChange }
	// settled has the verdict on the whole tree. If inReport is set, the task's report takes it over, with failure.
	settled struct {
		landing  changeset.Landing
		inReport bool
		failure  string
	}
)

// apply advances the task by one event of its agent.
func (t *task) apply(event taskEvent) {
	switch e := event.(type) {
	case Event:
		t.applyJournaled(e)
	case queued:
		*t = task{phase: phaseQueued, rung: t.rung}
	case warned:
		t.report.Warnings = append(slices.Clip(t.report.Warnings), e.warning)
	case answered:
		t.phase = phaseAnswered
		t.answer = e
		t.report.takeAnswer(e)
	case Draft:
		t.applyDraft(e)
	case checked:
		t.phase = phaseChecked
		t.problem = e.problem
		t.problemKind = e.kind
		t.report.Matching = e.matching
	case addedNothing:
		t.report.AddedNothing = true
	case found:
		t.report.takeFindings(e.findings)
	case failed:
		t.report.Status = e.status
		t.report.Failure = e.kind
		t.report.Reason = changeset.WithoutAdvice(e.reason)
	case cancelled:
		t.phase = phaseAnswered
		t.verdict = changeset.Landing{}
		t.report.Status = workers.Stopped
		t.report.Reason = e.reason
		t.report.Cancelled = true
	case reviewed:
		t.phase = phaseReviewed
		if len(e.delegated) > 0 {
			t.report.Outcome = changeset.Landed
			t.report.Files = e.delegated
		}
	case settled:
		t.applySettled(e)
	}
}

func (t *task) applyJournaled(e Event) {
	switch e.Type {
	case EventAgentStarted:
		*t = task{phase: phaseStarted, rung: t.rung} // a conversation that goes on keeps its model
	case EventMessage:
		t.applyMessage(e)
	case EventSubmitted:
		t.phase = phaseSubmitted
		t.report = *e.Report
	case EventLanding:
		t.phase = phaseJudged
		t.verdict = *e.Landing
		t.report.takeVerdict(*e.Landing)
		if e.Landing.Discarded {
			t.discarded++
		}
	case EventEscalated:
		var kept Report
		if t.report.Outcome == changeset.Landed { // no later rung takes that back
			kept.Landing = t.report.Landing
		}
		*t = task{phase: phaseStarted, rung: e.Escalation.Rung, escalation: e.Escalation, report: kept}
	case EventAgentFinished:
		*t = task{phase: phaseEnded, rung: t.rung}
	}
}

func (t *task) applyMessage(e Event) {
	switch e.Message.Role {
	case workers.RoleAssistant:
		if !t.inAside {
			t.turns++
		}
		t.inAside = false
	case workers.RoleUser:
		t.inAside = e.Why == workers.WhyAside || e.Why == workers.WhyStop
		if !t.inAside && e.Why != workers.WhyNudge {
			t.applyPrompt(e)
		}
	}
}

// applyPrompt counts a prompt, and puts the task back to work.
func (t *task) applyPrompt(e Event) {
	switch e.Why {
	case whyTask:
		t.brief = cmp.Or(e.Brief, e.Message.Text)
	case whyReminder:
		t.reminders++
	case whyRepair:
		t.repairs++
		if t.verdict.Outcome == changeset.Returned && t.verdict.Verify != changeset.VerifyFailed {
			t.conflicts++
		}
		t.earlierProblem = cmp.Or(t.problem, t.earlierProblem)
	case whyFix:
		t.fixes++
	case whyUnchanged:
		t.sentBack = true
	case whyNews:
		t.turns-- // the reply to it is free, or many workers would use up their parent's turns
		t.toldToAnswer = false
	case whyUnanswered:
		t.toldToAnswer = true
	}
	t.phase = phaseWorking
	t.earlierTurns = t.turns
	t.problem = ""
	t.verdict = changeset.Landing{}
}

func (t *task) applySettled(e settled) {
	t.phase = phaseSettled
	t.treeFeedback = e.landing.Feedback
	if t.report.Verify == changeset.VerifyFailed && t.repairs > 0 {
		t.treeFeedback = "" // it has had this failure to repair already
	}
	if e.inReport && t.report.ok() {
		t.report.Verify = e.landing.Verify
		t.report.Feedback = e.failure
	}
}

// underWay reports whether the task has started and not ended.
func (t *task) underWay() bool {
	return t.phase != phaseQueued && t.phase != phaseEnded
}
