package acpview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// showWorker shows each task of a worker as a call.
func (v *View) showWorker(e orchestrator.Event) {
	a := v.state.Agent(e.Agent)
	if a == nil {
		return
	}
	ends := e.Type == orchestrator.EventAgentFinished || e.Type == orchestrator.EventAgentPaused
	if ends {
		v.abandon(func(c *call) bool { return c.agent == a.ID && c.key.of != ofTask })
	}
	if a.ID == orchestrator.TopAgent || a.Task.Type == "" {
		return
	}
	title := titleFor(a.ID, inline(cmp.Or(a.Task.Title, a.Task.Type)))
	c := v.find(a.ID, key{of: ofTask})
	switch {
	case ends && c != nil:
		r := e.Report
		ok := (r.Status == workers.Done || r.Status == workers.Unchanged) && r.Verify != changeset.VerifyFailed
		verdict := ui.Outcome(r)
		if r.Outcome == changeset.Held {
			verdict += ", not verified yet"
		}
		output := ui.Join("\n\n", verdict, r.Note, r.Summary, ui.Usage(a.Usage))
		v.end(c, ok, quoted(output), acp.WithUpdateTitle(title+" ("+inline(verdict)+")"), acp.WithUpdateLocations(v.locations(r.Files)))
	case c == nil && a.Report == nil && e.Type != orchestrator.EventUsage:
		// Any sign of work begins it, because a resumed worker has no event for its start.
		v.begin(&call{agent: a.ID, key: key{of: ofTask}}, title, acp.ToolKindOther, nil)
	}
}

// locations returns the places of those files that are still there.
func (v *View) locations(files []changeset.FileChange) []acp.ToolCallLocation {
	var paths []string
	for _, file := range files {
		if file.Kind != "deleted" {
			paths = append(paths, file.Path)
		}
	}
	return v.locate(paths)
}

// showVerification shows what became of each change, and each verdict on the whole tree.
func (v *View) showVerification(e orchestrator.Event) {
	k := key{of: ofVerification}
	switch e.Type {
	case orchestrator.EventSubmitted:
		v.begin(&call{agent: e.Agent, key: k}, titleFor(e.Agent, "check the change"), acp.ToolKindOther, nil)
	case orchestrator.EventLanding:
		l := e.Landing
		ok := l.Outcome != changeset.Returned && l.Outcome != changeset.Rejected && l.Verify != changeset.VerifyFailed
		title := titleFor(e.Agent, landingTitle(l))
		output := ui.Join("\n\n", l.Note, l.Feedback)
		if c := v.find(e.Agent, k); c != nil {
			v.end(c, ok, quoted(output), acp.WithUpdateTitle(title))
		} else {
			v.report(title, ok, output)
		}
	case orchestrator.EventSettled:
		if e.Landing.Feedback != "" && !v.state.FailureIsOld() {
			v.report(inline(ui.FirstLine(e.Landing.Feedback)), false, e.Landing.Feedback)
		}
	}
}

func landingTitle(l *changeset.Landing) string {
	title := "change " + string(l.Outcome)
	switch l.Outcome {
	case changeset.Returned:
		return "change sent back: " + inline(ui.FirstLine(l.Feedback))
	case changeset.Empty:
		return "no files changed"
	case changeset.Held:
		return "change held, to be verified with others"
	}
	if l.Verify == changeset.VerifyPassed || l.Verify == changeset.VerifyFailed {
		return title + ", verification " + string(l.Verify)
	}
	return title + ", not verified"
}

// showResult shows what was measured of a turn, unless the turn only answered a question.
func (v *View) showResult(r orchestrator.Result) {
	ok := r.Status == orchestrator.StatusDone || r.Status == orchestrator.StatusPlanned || v.state.OnlyOldFailure()
	if ok && len(r.Changes) == 0 && len(r.Patches) == 0 && len(r.Assumptions) == 0 && !r.Unchanged {
		return
	}
	r.Summary = ""
	r.Notices = slices.DeleteFunc(slices.Clone(r.Notices), func(s string) bool { return v.notices[s] })
	var b strings.Builder
	if r.Error != nil {
		fmt.Fprintf(&b, "%s\n\n", *r.Error)
	}
	b.WriteString(Details(r))
	v.report(inline(Verdict(r)), ok, b.String())
}

// Verdict says in a line how a turn ended. After a stop, "no files changed" would read as if the landed work were lost.
func Verdict(r orchestrator.Result) string {
	if !r.Undelivered.Stopped || len(r.Changes) > 0 {
		return ui.Verdict(r)
	}
	verdict := string(r.Status) + ": the work that has landed is kept, and not delivered yet"
	if r.Verify == changeset.VerifyPassed || r.Verify == changeset.VerifyFailed {
		verdict += ", verification " + string(r.Verify)
	}
	return verdict
}

// Details returns all that was measured of a turn, with its [Verdict].
func Details(r orchestrator.Result) string {
	var b strings.Builder
	ui.PrintResult(&b, r)
	return strings.Replace(b.String(), ui.Verdict(r), Verdict(r), 1)
}

// showPlan shows the top agent's todos whenever they, or the verdicts on them, have changed.
func (v *View) showPlan(e orchestrator.Event) {
	switch e.Type {
	case orchestrator.EventTodos, orchestrator.EventSettled, orchestrator.EventAgentFinished,
		orchestrator.EventRunStarted, orchestrator.EventRunResumed, orchestrator.EventRunFinished:
	default:
		return
	}
	plan := []acp.PlanEntry{}
	if top := v.state.Agent(orchestrator.TopAgent); top != nil {
		for _, todo := range top.Todos() {
			plan = append(plan, v.entry(todo))
		}
	}
	same := func(a, b acp.PlanEntry) bool { return a.Content == b.Content && a.Status == b.Status }
	if !slices.EqualFunc(plan, v.plan, same) {
		v.plan = plan
		v.update(acp.UpdatePlan(plan...))
	}
}

// entry says in words what the protocol has no state for. What failed is still to be done.
func (v *View) entry(todo orchestrator.Todo) acp.PlanEntry {
	entry := acp.PlanEntry{Content: inline(todo.Content), Priority: acp.PlanEntryPriorityMedium, Status: acp.PlanEntryStatusPending}
	switch {
	case todo.Status == orchestrator.TodoFailed:
		entry.Content = "Failed: " + entry.Content
	case todo.Status == orchestrator.TodoDone && slices.ContainsFunc(todo.Agents, v.state.FailsVerification):
		entry.Content = "Fails verification: " + entry.Content
	case todo.Status == orchestrator.TodoDone:
		entry.Status = acp.PlanEntryStatusCompleted
	case todo.Status == orchestrator.TodoCancelled:
		entry.Content = "Cancelled: " + entry.Content
		entry.Status = acp.PlanEntryStatusCompleted
	case todo.Status == orchestrator.TodoInProgress && v.state.Result == nil:
		entry.Status = acp.PlanEntryStatusInProgress
	}
	return entry
}
