package tui

import (
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// maxSteps is more of an agent's latest steps than a terminal shows.
const maxSteps = 100

// workStep is one line of what an agent has done: a call, a remark or a message.
type workStep struct {
	mark, text string
	// call is the id of a call that has no result yet.
	call string
}

// recordStep keeps the row's steps up to date, for a user who opens it.
func (r *row) recordStep(e orchestrator.Event) {
	switch e.Type {
	case orchestrator.EventCall:
		if e.Text != "" {
			r.addStep(workStep{mark: "  ", text: faint.on(oneLine(e.Text))})
		}
		call := oneLine(e.Call.Name + " " + ui.CallDetail(e.Call.Args))
		r.addStep(workStep{mark: cyan.on("▸ "), text: call, call: e.Call.ID})
	case orchestrator.EventMessage:
		r.recordMessage(e.Message)
	case orchestrator.EventLanding:
		r.addStep(workStep{mark: yellow.on("◆ "), text: oneLine("change " + string(e.Landing.Outcome) + " " + changeset.WithoutAdvice(e.Landing.Feedback))})
	default:
		if what := ui.Supervision(e); what != "" {
			r.addStep(workStep{mark: yellow.on("» "), text: oneLine(what)})
		}
	}
}

func (r *row) recordMessage(m *workers.Message) {
	if m.Role == workers.RoleAssistant && m.Text != "" {
		r.addStep(workStep{mark: "  ", text: faint.on(oneLine(m.Text))})
	}
	if m.Role != workers.RoleTool {
		return
	}
	i := slices.IndexFunc(r.steps, func(s workStep) bool { return s.call == m.CallID })
	if i < 0 {
		return
	}
	step := &r.steps[i]
	step.call = ""
	step.mark = green.on("✓ ")
	if m.Fault != "" {
		step.mark = red.on("✗ ")
		step.text += faint.on(dot + oneLine(ui.FirstLine(m.Text)))
	}
}

func (r *row) addStep(s workStep) {
	r.steps = append(r.steps, s)
	r.steps = r.steps[max(0, len(r.steps)-maxSteps):]
}

// supervise takes in a message, a question or a stop, and returns its line for the scrollback.
// It adds no row, since the agent need not be at work.
func (b *board) supervise(e orchestrator.Event) []block {
	for _, r := range b.rows {
		toAll := e.Agent == "" && !r.task.HidesRequest
		if r.id == e.Agent || toAll {
			r.recordStep(e)
			r.stopping = r.stopping || e.Type == orchestrator.EventStopping
		}
	}
	toTop := e.Agent == "" || e.Agent == orchestrator.TopAgent
	typedHere := e.Type == orchestrator.EventSent && e.Kind == "" && e.Key == "" && toTop
	askedHere := e.Type == orchestrator.EventQuestion && toTop && !e.Question.Nobody
	stoppedHere := e.Type == orchestrator.EventStopping && e.From == "" && e.Key == ""
	what := ui.Supervision(e)
	if what == "" || typedHere || askedHere || stoppedHere { // the prompt shows those
		return nil
	}
	return marked(yellow.on("» "), plain, ui.Subject(e)+": "+what)
}

// waitsFor says what an agent that has replied without calls is waiting for, or is "".
func (b *board) waitsFor(id string) string {
	if a := b.state.Agent(id); a != nil && a.Question != nil {
		return "an answer"
	}
	if slices.ContainsFunc(b.rows, func(r *row) bool { return r.task.Parent == id }) {
		return "its workers"
	}
	return ""
}

// doing says in words what a row's agent is doing now.
func (b *board) doing(r *row) string {
	switch {
	case r.ended != "":
		return r.ended
	case r.stopping:
		return yellow.on("stopping")
	case r.landing:
		return "landing its change"
	case r.idle && b.waitsFor(r.id) != "":
		return "waiting for " + b.waitsFor(r.id)
	}
	return r.label
}
