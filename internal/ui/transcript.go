package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// PrintTranscript writes what one event adds to its agent's conversation.
func PrintTranscript(out io.Writer, e orchestrator.Event) {
	var b strings.Builder
	switch e.Type {
	case orchestrator.EventMessage:
		fmt.Fprintf(&b, "[%s %s]\n", e.Time.Local().Format("15:04:05"), e.Message.Role)
		if e.Message.Text != "" {
			b.WriteString(e.Message.Text + "\n")
		}
		for _, call := range e.Message.Calls {
			fmt.Fprintf(&b, "%s %s\n", call.Name, call.Args)
		}
	case orchestrator.EventCall:
		if !e.Outside { // its reply has shown it
			return
		}
		fmt.Fprintf(&b, "[%s assistant]\n%s\n", e.Time.Local().Format("15:04:05"), Join("\n", e.Text, e.Call.Name+" "+string(e.Call.Args)))
	case orchestrator.EventCompacted:
		fmt.Fprintf(&b, "[%s]\n", Compaction(e))
	case orchestrator.EventEscalated:
		fmt.Fprintf(&b, "[%s]\n", e.Escalation)
	case orchestrator.EventAgentFinished, orchestrator.EventAgentPaused:
		fmt.Fprintf(&b, "[%s]\n", Outcome(e.Report))
	case orchestrator.EventSent, orchestrator.EventQuestion, orchestrator.EventStopping:
		what := Supervision(e)
		if what == "" {
			return
		}
		fmt.Fprintf(&b, "[%s %s]\n", e.Time.Local().Format("15:04:05"), what)
	default:
		return
	}
	fmt.Fprintln(out, text.Printable(b.String()))
}
