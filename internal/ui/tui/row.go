package tui

import (
	"cmp"
	"slices"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// activity is the kind of thing that an agent is doing.
type activity int

const (
	thinking     activity = iota // it waits for the model
	coordinating                 // it calls task, todo or ask, whose effects the view shows elsewhere
	acting                       // it writes a reply, calls another tool or repairs its change
)

// row is one agent at work.
type row struct {
	id    string
	task  orchestrator.TaskInfo
	began time.Time

	activity activity
	label    string // the activity in words
	// openCalls counts the calls of its latest reply that have no result yet.
	openCalls int
	// landing says that its change has waited since submittedAt to be merged and verified.
	landing     bool
	submittedAt time.Time
	// idle says that its latest message is a reply without calls or a result that stands for one, and stopping that it has been told to stop.
	idle, stopping bool
	// ended is its status, once it has left the board.
	ended string
	steps []workStep
}

func newRow(a *orchestrator.AgentState, began time.Time) *row {
	r := &row{id: a.ID, task: a.Task, began: began}
	r.set(thinking, "thinking")
	r.idle = a.Question != nil // a resume finds it waiting
	return r
}

func (r *row) set(a activity, label string) {
	r.activity = a
	r.label = label
}

// updateRow keeps an agent's row up to date, and returns what the event adds to the scrollback.
func (b *board) updateRow(e orchestrator.Event) []block {
	ends := e.Type == orchestrator.EventAgentFinished || e.Type == orchestrator.EventAgentPaused
	r := b.rowFor(e, ends)
	if r == nil {
		return nil
	}
	isTop := r.id == orchestrator.TopAgent
	r.recordStep(e)
	switch {
	case ends:
		r.ended = "ended: " + oneLine(ui.Outcome(e.Report))
		b.rows = slices.DeleteFunc(b.rows, func(other *row) bool { return other == r })
		if e.Type == orchestrator.EventAgentFinished && !isTop && !b.isBatch() {
			mark, verdict := b.reportMark(e.Report)
			return r.finished(e, mark, verdict)
		}
	case e.Type == orchestrator.EventLanding && e.Landing.Outcome == changeset.Returned && !b.isBatch():
		r.landing = false
		r.set(acting, "repairing")
		return marked(yellow.on("↺ "), plain, r.id+" sent back: "+ui.FirstLine(e.Landing.Feedback))
	case e.Type == orchestrator.EventEscalated && !b.isBatch():
		r.landing = false
		r.set(thinking, "thinking")
		return marked(yellow.on("↑ "), plain, r.id+": "+e.Escalation.String())
	case e.Type == orchestrator.EventCompacted && isTop:
		return marked(faint.on("· "), faint, ui.Compaction(e))
	default:
		r.follow(e)
	}
	// A worker leaves one line in all. The agent that the user talks with leaves one for each call.
	if b.chat && isTop && e.Type == orchestrator.EventCall && r.activity == acting {
		call := r.label
		return []block{func(width int) []string { return []string{faint.on(truncate("· "+call, width))} }}
	}
	return nil
}

// rowFor returns the row of e's agent, or nil if that agent is not at work. It adds a
// missing row on any event, because a resumed agent has no event for its start.
func (b *board) rowFor(e orchestrator.Event, ends bool) *row {
	agent := b.state.Agent(e.Agent)
	if agent == nil || agent.Task.Type == "" {
		return nil
	}
	if i := slices.IndexFunc(b.rows, func(r *row) bool { return r.id == e.Agent }); i >= 0 {
		return b.rows[i]
	}
	if agent.Report != nil && !ends {
		return nil
	}
	r := newRow(agent, e.Time)
	b.rows = append(b.rows, r)
	return r
}

func (r *row) follow(e orchestrator.Event) {
	switch e.Type {
	case orchestrator.EventText:
		r.set(acting, "writing")
	case orchestrator.EventCall:
		switch e.Call.Name {
		case "task":
			r.set(coordinating, "waiting for its workers")
		case "ask":
			r.set(coordinating, "asking")
		case "todo":
			r.set(coordinating, "planning")
		default:
			r.set(acting, oneLine(e.Call.Name+" "+ui.CallDetail(e.Call.Args)))
		}
	case orchestrator.EventMessage:
		r.followMessage(e.Message)
	case orchestrator.EventSubmitted:
		r.landing = true
		r.submittedAt = e.Time
	case orchestrator.EventLanding:
		r.landing = false
	}
}

func (r *row) followMessage(m *workers.Message) {
	r.idle = m.Role == workers.RoleAssistant && len(m.Calls) == 0 || m.Answer != "" && r.openCalls == 1
	if m.Role == workers.RoleAssistant {
		r.openCalls = len(m.Calls)
	} else {
		r.openCalls = max(0, r.openCalls-1)
	}
	if r.openCalls > 0 || r.activity == thinking {
		return
	}
	label := "thinking"
	// Most calls are over at once, and naming the last one says more than "thinking" alone.
	if m.Role == workers.RoleTool && r.activity == acting {
		last := r.label
		if m.Fault != "" {
			last = "a failed " + last
		}
		label += faint.on(dot + "after " + last)
	}
	r.set(thinking, label)
}

// finished returns the line that a worker leaves behind, with the reason below it if there is one.
func (r *row) finished(e orchestrator.Event, mark, verdict string) []block {
	report := e.Report
	facts := []string{oneLine(r.id), verdict}
	if report.Status != workers.Done {
		facts = append(facts, string(report.Status))
	}
	if len(report.Files) > 0 {
		facts = append(facts, ui.ShortDiffstat(report.Files))
	}
	if report.Status != workers.Interrupted { // its time was that of an earlier turn
		facts = append(facts, ui.Clock(e.Time.Sub(r.began)))
	}
	title := cmp.Or(r.task.Title, r.task.Type)
	tail := dot + ui.Join(dot, facts...)
	return []block{func(width int) []string {
		titleRoom := max(width/3, width-2-ansi.StringWidth(tail))
		lines := hang(mark, truncate(oneLine(title), titleRoom)+faint.on(tail), width)
		if report.Reason != "" {
			lines = append(lines, indented(faint, width, oneLine(report.Reason))...)
		}
		return lines
	}}
}

func statusMark(r *orchestrator.Report) string {
	if r.Cancelled {
		return yellow.on("■ ")
	}
	switch r.Status {
	case workers.Done:
		return green.on("✓ ")
	case workers.Unchanged, workers.Interrupted:
		return yellow.on("– ")
	}
	return red.on("✗ ")
}
