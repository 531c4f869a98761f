package tui

import (
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// This file shows work by what verification made of it, since a task can be done while its change fails.

// reportMark returns the sign of a task that has ended, and the words for a verdict that its status does not tell.
func (b *board) reportMark(r *orchestrator.Report) (mark, verdict string) {
	hasCheck := b.state.Run.Verify != "" && !b.state.Run.Unchecked
	unverified := r.Outcome == changeset.Held || r.Outcome == changeset.Landed && r.Verify != changeset.VerifyPassed
	switch {
	case r.Status != workers.Done:
	case r.Verify == changeset.VerifyFailed:
		return red.on("✗ "), "verification failed"
	case unverified && hasCheck:
		return yellow.on("○ "), "not verified yet"
	}
	return statusMark(r), ""
}

// withVerdicts returns todos with those as failed that are done, but whose change fails verification.
func (b *board) withVerdicts(todos []orchestrator.Todo) []orchestrator.Todo {
	todos = slices.Clone(todos)
	for i, todo := range todos {
		if todo.Status == orchestrator.TodoDone && slices.ContainsFunc(todo.Agents, b.state.FailsVerification) {
			todos[i].Status = orchestrator.TodoFailed
		}
	}
	return todos
}

// FailsVerification is [orchestrator.State.FailsVerification] for the events so far.
func (s *Screen) FailsVerification(agent string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.board.state.FailsVerification(agent)
}

// HasRejected reports whether the run has a rejected change that may get another try.
func (s *Screen) HasRejected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.board.state.Rejected()) > 0
}

// Applied prints a delivery that the user asked for, with the verdict on its change.
func (s *Screen) Applied(d changeset.Delivery, verdict changeset.Verdict) {
	summary := "applied" + faint.on(dot) + ui.Diffstat(d.Files) + " in the " + oneLine(d.To)
	mark := yellow.on("! ")
	switch verdict {
	case changeset.VerifyPassed:
		mark = green.on("✓ ")
	case changeset.VerifyFailed:
		summary += faint.on(dot) + red.on("it fails verification")
	default:
		summary += faint.on(dot) + yellow.on("not verified")
	}
	s.print(func(width int) []string {
		return spaced(append(diffstat(d.Files, width), hang(mark, summary, width)...))
	})
}
