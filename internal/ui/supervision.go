package ui

import (
	"cmp"
	"strings"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// maxAssumptions keeps the list to about one screen; --output json has all.
const maxAssumptions = 20

// Supervision describes a message, a question or a stop, in words that follow the name of the [Subject].
// It returns "" for any other event, and for a worker's report, whose end has an event of its own.
func Supervision(e orchestrator.Event) string {
	switch e.Type {
	case orchestrator.EventSent:
		switch e.Kind {
		case "":
			return "message from " + cmp.Or(e.From, "the user") + ": " + e.Text
		case orchestrator.MailNoAnswer:
			return "got no answer, and goes on with its assumption"
		}
	case orchestrator.EventQuestion:
		q := e.Question
		asks := "asks: " + q.Text
		if len(q.Choices) > 0 {
			asks += " (" + strings.Join(q.Choices, " / ") + ")"
		}
		if q.Nobody {
			asks += " Nobody can answer, so it assumes: " + q.Assume
		}
		return asks
	case orchestrator.EventStopping:
		return "stopping: " + e.Text
	}
	return ""
}

// Subject names the agent that an event of [Supervision] is about.
func Subject(e orchestrator.Event) string { return cmp.Or(e.Agent, "all agents") }

// Assumptions returns a line for each of the first assumptions, and one that counts the rest.
func Assumptions(all []orchestrator.Assumption) []string {
	var lines []string
	for _, a := range all[:min(len(all), maxAssumptions)] {
		lines = append(lines, report.Assumption(a))
	}
	if rest := len(all) - maxAssumptions; rest > 0 {
		lines = append(lines, "and "+text.Count(rest, "more assumption"))
	}
	return lines
}
