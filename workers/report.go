package workers

import (
	"fmt"
	"strings"
)

// Status says how an agent ended.
type Status string

// The ends of an agent.
const (
	Done        Status = "done"        // it answered
	Unchanged   Status = "unchanged"   // a writer answered with an empty diff; the orchestrator measures that
	Stopped     Status = "stopped"     // by its turn limit, its timeout or a loop
	Failed      Status = "failed"      // by an error
	Interrupted Status = "interrupted" // by its context
)

// Report is the outcome of one [Worker.Run].
type Report struct {
	Status Status
	// Reason explains any status but Done.
	Reason string
	// Summary is the model's answer or, if it gave none, an account of how far it got.
	Summary string
	Usage   Usage
	// Turns counts its replies, those before a [Worker.Continue] included.
	Turns int
}

// These let a digest show enough to pick the work up again, and keep it well within a parent's report.
const (
	digestCalls     = 10
	digestCallRunes = 120
	digestTextRunes = 1000
)

// digest says what happened in messages, without a model.
func digest(messages []Message) string {
	var said string
	var calls []Call
	for _, m := range messages {
		if m.Role != RoleAssistant {
			continue
		}
		if text := strings.TrimSpace(m.Text); text != "" {
			said = text
		}
		calls = append(calls, m.Calls...)
	}
	var lines []string
	if said != "" {
		lines = append(lines, fmt.Sprintf("Its last note: %.*s", digestTextRunes, said))
	}
	if len(calls) > 0 {
		lines = append(lines, "Its last tool calls:")
	}
	for _, c := range calls[max(0, len(calls)-digestCalls):] {
		lines = append(lines, fmt.Sprintf("- %s %.*s", c.Name, digestCallRunes, c.Args))
	}
	return strings.Join(lines, "\n")
}
