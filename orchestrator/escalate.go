package orchestrator

import (
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// Escalation gives a task to a fresh worker, with the settings of the type's next rung.
// The worker keeps the agent's id, and its slot with the edits so far.
type Escalation struct {
	// Rung counts from 1. The type's own settings are rung 0.
	Rung int `json:"rung"`
	// Agent is the type whose program or model it has, if the rung names one.
	Agent string `json:"agent,omitempty"`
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
	if e.Agent != "" {
		line += ", " + e.Agent
	}
	if e.Model != "" {
		line += ", " + e.Model
	}
	if e.Effort != "" {
		line += ", effort " + e.Effort
	}
	return line + ")"
}

// escalate starts the task's next rung.
func (j *job) escalate(failure string) error {
	t := j.task()
	settings := j.agent.typ.AtRung(t.rung + 1)
	e := &Escalation{Rung: t.rung + 1, Model: settings.Model, Effort: settings.Effort, Failure: failure, Files: t.report.Files}
	e.Agent = j.agent.typ.Escalate[t.rung].Agent
	if err := j.agent.outside.close(); err != nil {
		return err
	}
	if err := j.run.emit(Event{Type: EventEscalated, Agent: j.agent.id, Escalation: e}); err != nil {
		return err
	}
	j.worked = 0
	j.agent.forgetConversation()
	return nil
}

// leavesToNextRung reports whether err is a program's failure after which another rung may still do the task.
func (j *job) leavesToNextRung(err error) bool {
	a := j.agent
	hasRung := j.task().rung < len(a.typ.Escalate) && j.run.budget.low() == nil
	return a.outside != nil && hasRung && !endsRun(err) && j.run.ctx.Err() == nil
}

// takeover returns what a fresh worker is told of the rung before it. It is "" for nil.
func (e *Escalation) takeover() string {
	if e == nil {
		return ""
	}
	edits := "It left no edits."
	if len(e.Files) > 0 {
		edits = "Its edits are in the files already, for you to mend or replace: " + listSome(e.Files, changeset.FileChange.String) + "."
	}
	return "Another worker tried this task, and did not finish. " + edits + " It ended with this failure:\n" + text.Fence(e.Failure)
}

// writtenFiles returns the paths of the text files that the rung before wrote. It accepts nil.
func (e *Escalation) writtenFiles() []string {
	if e == nil {
		return nil
	}
	var paths []string
	for _, file := range e.Files {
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
	a.Question = nil
	a.rung.Failure = title(e.Failure)
	a.endedRungs = append(slices.Clip(a.endedRungs), a.rung)
	a.rung = RungResult{Rung: e.Rung, Model: e.Model, Effort: e.Effort}
}
