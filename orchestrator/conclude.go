package orchestrator

import (
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// An activeTodo is a todo whose tasks have not all ended. The run's lock guards its fields until ended is closed.
type activeTodo struct {
	unfinished int // tasks
	// wasCancelled says that the todo was cancelled before it got its tasks, and cancelled that it has been since.
	wasCancelled, cancelled bool
	// worker has its latest task.
	worker  string
	reports []workerReport
	// stopped is the error that leaves the todo as it is for a resume.
	stopped error
	// ended is closed once the todo has its new status, or its last task was stopped.
	ended chan struct{}
}

// A workerReport is the report of one task of a todo.
type workerReport struct {
	Report
	id        string
	canChange bool
}

// conclude returns a todo as its tasks leave it. The worst outcome decides.
func conclude(t Todo, reports []workerReport) Todo {
	if len(reports) == 0 {
		if t.closed() {
			t.Status = TodoPending // it was given more to do, and that is not done
		}
		return t
	}

	t.Agents = nil
	t.Refused = false
	var failedBy []string
	var anyFailed, anyOpen, anyChanged bool
	for _, r := range reports {
		t.Agents = append(t.Agents, r.id)
		switch {
		case r.Status == workers.Done:
			anyChanged = anyChanged || r.changedFiles()
		case r.Status == workers.Unchanged:
			t.Unchanged = true
			anyOpen = true
		case r.Status == workers.Interrupted || r.Cancelled:
			anyOpen = true
		default:
			anyFailed = true
			if r.canChange {
				failedBy = append(failedBy, r.id)
			}
		}
	}
	if anyChanged {
		t.FailedBy = nil
		t.Changed = true
	}
	t.Unchanged = t.Unchanged && !t.Changed
	for _, id := range failedBy {
		if !slices.Contains(t.FailedBy, id) {
			t.FailedBy = append(slices.Clip(t.FailedBy), id)
		}
	}

	switch {
	case anyFailed || len(t.FailedBy) > 0:
		t.Status = TodoFailed
	case anyOpen || t.Unchanged: // a reader does not settle whether a change was needed
		t.Status = TodoPending
	default:
		t.Status = TodoDone
	}
	return t
}

func (r *Report) changedFiles() bool {
	return r.Outcome == changeset.Landed || r.Outcome == changeset.Held
}

// resultOf returns what the parent's task call answers.
func (d *dispatch) resultOf(report Report) workers.Result {
	result := workers.Result{Text: report.describe(d.id, d.todo), Changed: report.changedFiles()}
	if d.answersRequest(report) {
		result.Answer = report.Summary
		if report.Status == workers.Unchanged && report.ExplainsNoChange() && d.parent.job.assignment != nil {
			result.Answer = "UNCHANGED: " + report.Summary // the worker's reason is the item's
		}
	}
	if result.Answer != "" || report.Status == workers.Done {
		return result
	}
	result.Fault = string(report.Status)
	if report.Cancelled {
		result.Text += "\n\n" + cancelledAdvice
	}
	if report.Status != workers.Unchanged || d.parent.guided { // a guided planner shows the result to the user
		return result
	}
	if len(d.retries) > 0 {
		result.Text += "\n\n" + stillFailedAdvice
	} else {
		result.Text += "\n\n" + stillOpenAdvice
	}
	return result
}

// answersRequest reports whether the report is that of a hand-over which leaves its parent nothing to add.
func (d *dispatch) answersRequest(report Report) bool {
	if !d.handOver || d.partial || d.parent.run.planning || report.Verify == changeset.VerifyFailed {
		return false
	}
	needless := report.Status == workers.Unchanged && report.NeedsNoChange && len(d.retries) == 0
	return report.Status == workers.Done || needless
}
