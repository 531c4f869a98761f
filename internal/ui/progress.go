// Package ui shows a run to a person. It only reads events, and passes all text
// from models and tools through [text.Printable].
package ui

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	// maxDetail keeps a progress line to about one line of a wide terminal.
	maxDetail = 100
	// A reason and a notice get more, since they are rare and the user may have to act on them.
	maxReason = 2 * maxDetail
	maxNotice = 5 * maxDetail
)

// Progress writes a plain line for each step of a run. It is safe for concurrent use.
type Progress struct {
	mu     sync.Mutex
	out    io.Writer
	start  time.Time
	shown  map[string]bool // notices, and todos by owner and id
	paused bool
	queued []byte // the output during a pause
}

// NewProgress returns a Progress that writes to out.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out, shown: map[string]bool{}} }

// Write passes other output, such as the log, through in turn with the progress lines.
func (p *Progress) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.write(text.Printable(string(b)))
	return len(b), nil
}

func (p *Progress) write(s string) {
	if p.paused {
		p.queued = append(p.queued, s...)
		return
	}
	fmt.Fprint(p.out, s)
}

// Pause holds all output back, as during a question to the user, until resume is called.
func (p *Progress) Pause() (resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paused = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		fmt.Fprintf(p.out, "%s", p.queued)
		p.paused = false
		p.queued = nil
	}
}

// Observe shows one event.
func (p *Progress) Observe(e orchestrator.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := func(format string, args ...any) { p.writeLine(e.Time, e.Agent, fmt.Sprintf(format, args...)) }
	switch e.Type {
	case orchestrator.EventRunStarted, orchestrator.EventRunResumed:
		p.start = e.Time
		if e.Run.Verify != "" {
			p.writeLine(e.Time, "verify", e.Run.Verify)
		}
		if e.Run.Sandbox != "" {
			p.writeLine(e.Time, "sandbox", e.Run.Sandbox)
		}
	case orchestrator.EventAgentStarted:
		line("started: %s", e.Task.Title)
	case orchestrator.EventCall:
		if e.Call.Name != "task" && e.Call.Name != "todo" && e.Call.Name != "ask" { // these have events of their own
			line("%s %s", e.Call.Name, text.Clip(CallDetail(e.Call.Args), maxDetail))
		}
	case orchestrator.EventMessage:
		// A failed worker's report has a fault too, but no such prefix. Its own event has shown it.
		if problem, ok := strings.CutPrefix(e.Message.Text, "Error: "); ok && e.Message.Fault != "" {
			line("error: %s", text.Clip(FirstLine(problem), maxDetail))
		}
	case orchestrator.EventTodos:
		for _, todo := range e.Todos {
			if p.markShown(e.Agent + "/" + todo.ID) {
				line("todo %s%s: %s", todo.ID, dependencies(todo), text.Clip(todo.Content, maxDetail))
			}
		}
	case orchestrator.EventLanding:
		if e.Landing.Outcome == changeset.Returned {
			line("sent back: %s", FirstLine(e.Landing.Feedback))
		}
	case orchestrator.EventSettled:
		if e.Landing.Feedback != "" {
			line("%s", FirstLine(e.Landing.Feedback))
		}
	case orchestrator.EventEscalated:
		line("%s", e.Escalation)
	case orchestrator.EventCompacted:
		line("%s", Compaction(e))
	case orchestrator.EventAgentFinished, orchestrator.EventAgentPaused:
		line("%s", Outcome(e.Report))
	case orchestrator.EventSent, orchestrator.EventQuestion, orchestrator.EventStopping:
		if what := Supervision(e); what != "" {
			p.writeLine(e.Time, Subject(e), text.Clip(what, maxNotice))
		}
	case orchestrator.EventNotice:
		if p.markShown(e.Text) {
			line("note: %s", text.Clip(e.Text, maxNotice))
		}
	}
}

func (p *Progress) writeLine(at time.Time, who, what string) {
	elapsed := int(at.Sub(p.start).Seconds())
	p.write(fmt.Sprintf("%2d:%02d  %-12s %s\n", elapsed/60, elapsed%60, who, text.OneLine(text.Printable(what))))
}

// markShown records key, and reports whether it is new.
func (p *Progress) markShown(key string) bool {
	seen := p.shown[key]
	p.shown[key] = true
	return !seen
}

func dependencies(t orchestrator.Todo) string {
	if len(t.After) == 0 {
		return ""
	}
	return " (after " + strings.Join(t.After, ", ") + ")"
}
