package orchestrator

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/skills"
	"github.com/muster/muster/workers"
)

// Escalation gives a task to a fresh worker, with the settings of the type's next rung.
// The worker keeps the agent's id, and its slot with the edits so far.
type Escalation struct {
	// Rung counts from 1. The type's own settings are rung 0.
	Rung int `json:"rung"`
	// Model is "" for the run's default, and Effort for the model's own.
	Model  string `json:"model,omitempty"`
	Effort string `json:"effort,omitempty"`
	// Failure is what the rung before could not put right, and Files are its edits.
	Failure string                 `json:"failure"`
	Files   []changeset.FileChange `json:"files,omitempty"`
}

// String says in a line who takes over.
func (e Escalation) String() string {
	line := fmt.Sprintf("a fresh worker takes over (rung %d", e.Rung)
	if e.Model != "" {
		line += ", " + e.Model
	}
	if e.Effort != "" {
		line += ", effort " + e.Effort
	}
	return line + ")"
}

// escalate starts the job's next rung, if there is one and the job has failed in a way that it may mend.
func (a *agent) escalate(j *job) (escalated bool, err error) {
	if j.rung >= len(a.typ.Escalate) {
		return false, nil
	}
	failure := a.failure(j)
	if failure == "" {
		return false, nil
	}
	next := a.typ.AtRung(j.rung + 1)
	e := &Escalation{Rung: j.rung + 1, Model: next.Model, Effort: next.Effort, Failure: failure, Files: j.report.Files}
	if err := a.run.emit(Event{Type: EventEscalated, Agent: a.id, Escalation: e}); err != nil {
		return false, err
	}
	j.climb(e)
	j.spent = 0
	j.checked = ""
	a.forget()
	return true, nil
}

// failure returns what is still wrong with a job whose worker has nothing left to try, or "".
func (a *agent) failure(j *job) string {
	report := j.report
	switch {
	case a.run.budget.low() != nil:
		return ""
	case report.Blocked && !a.guided: // no fresh worker would get further, unless it was the steps that stood in the way
		return ""
	case report.Outcome == changeset.Rejected:
		return cmp.Or(report.Feedback, report.Reason)
	case report.Status == workers.Failed || report.Status == workers.Stopped:
		return report.Reason
	case report.Status == workers.Unchanged && j.sentBack && !report.NeedsNoChange:
		return "It answered without changing any file."
	case a.settles(j) && a.typ.Writer():
		return a.run.treeFailure()
	}
	return ""
}

// climb starts a rung afresh. What has landed stays in the report.
func (p *progress) climb(e *Escalation) {
	var kept Report
	if p.report.Outcome == changeset.Landed {
		kept.Landing = p.report.Landing
	}
	*p = progress{started: true, rung: e.Rung, escalation: e, report: kept}
}

// forget drops the conversation, with the skills that it had loaded, and the tools that remember what it was shown.
func (a *agent) forget() {
	a.worker.Conversation = workers.Conversation{}
	a.worker.Tools = nil
	a.tools = nil
	a.active = skills.Active{}
	a.personas = nil
	a.recorded = nil
	a.dispatched = nil
}

// takeover returns what a fresh worker is told of the rung before it.
func (j *job) takeover() string {
	e := j.escalation
	if e == nil {
		return ""
	}
	edits := "It left no edits."
	if len(e.Files) > 0 {
		edits = "Its edits are in the files already, for you to mend or replace: " + listSome(e.Files, changeset.FileChange.String) + "."
	}
	return "Another worker tried this task, and did not finish. " + edits + " It ended with this failure:\n" + text.Fence(e.Failure)
}

// inheritedFiles returns the paths that the rung before this one wrote.
func (j *job) inheritedFiles() []string {
	if j.escalation == nil {
		return nil
	}
	var paths []string
	for _, file := range j.escalation.Files {
		if file.Kind != "deleted" && !file.Uncounted {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// RungResult is what one worker of an escalated task cost.
type RungResult struct {
	Rung   int    `json:"rung"`
	Model  string `json:"model"`
	Effort string `json:"effort,omitempty"`
	// Failure is the first line of what made the next rung take over.
	Failure string        `json:"failure,omitempty"`
	Usage   workers.Usage `json:"usage"`
}

// Rungs returns the workers of the agent's tasks that were escalated, in order.
func (a *AgentState) Rungs() []RungResult {
	if a.rung.Rung == 0 {
		return a.endedRungs
	}
	return append(slices.Clone(a.endedRungs), a.rung)
}

// beginTask starts the count of a new task's first rung.
func (a *AgentState) beginTask(effort string) {
	a.endedRungs = a.Rungs()
	a.rung = RungResult{Rung: a.rung.Rung, Effort: effort}
}

func (a *AgentState) escalate(e *Escalation) {
	a.rung.Failure = title(e.Failure)
	a.endedRungs = append(slices.Clip(a.endedRungs), a.rung)
	a.rung = RungResult{Rung: e.Rung, Model: e.Model, Effort: e.Effort}
}
