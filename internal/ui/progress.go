// Package ui shows a run to a person. It only reads events, and passes all text
// from models and tools through [text.Printable].
package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// maxDetail keeps a progress line to about one line of a wide terminal.
const maxDetail = 100

// Progress writes a plain line for each step of a run. It is safe for concurrent use.
type Progress struct {
	mu     sync.Mutex
	out    io.Writer
	start  time.Time
	shown  map[string]bool // notices, and todos by owner and id
	paused bool
	queued []byte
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
		p.paused, p.queued = false, nil
	}
}

// Observe shows one event.
func (p *Progress) Observe(e orchestrator.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := func(format string, args ...any) {
		elapsed := int(e.Time.Sub(p.start).Seconds())
		what := text.OneLine(text.Printable(fmt.Sprintf(format, args...)))
		p.write(fmt.Sprintf("%2d:%02d  %-12s %s\n", elapsed/60, elapsed%60, e.Agent, what))
	}
	switch e.Type {
	case orchestrator.EventRunStarted, orchestrator.EventRunResumed:
		if p.start = e.Time; e.Run.Sandbox != "" {
			e.Agent = "sandbox"
			line("%s", e.Run.Sandbox)
		}
	case orchestrator.EventAgentStarted:
		line("started: %s", e.Task.Title)
	case orchestrator.EventCall:
		if detail := CallDetail(e.Call.Args); e.Call.Name != "task" && e.Call.Name != "todo" {
			line("%s %s", e.Call.Name, text.Clip(detail, maxDetail))
		}
	case orchestrator.EventMessage:
		if problem, ok := strings.CutPrefix(e.Message.Text, "Error: "); ok && e.Message.Fault != "" {
			problem, _, _ = strings.Cut(problem, "\n")
			line("error: %s", text.Clip(problem, maxDetail))
		}
	case orchestrator.EventTodos:
		for _, todo := range e.Todos {
			if p.first(e.Agent + "/" + todo.ID) {
				line("todo %s%s: %s", todo.ID, after(todo), text.Clip(todo.Content, maxDetail))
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
	case orchestrator.EventNotice:
		if p.first(e.Text) {
			line("note: %s", text.Clip(e.Text, 5*maxDetail))
		}
	}
}

func (p *Progress) first(key string) bool {
	seen := p.shown[key]
	p.shown[key] = true
	return !seen
}

// FirstLine returns s up to its first newline.
func FirstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}

func after(t orchestrator.Todo) string {
	if len(t.After) == 0 {
		return ""
	}
	return " (after " + strings.Join(t.After, ", ") + ")"
}

// CallDetail picks the argument that says most about a call.
func CallDetail(args json.RawMessage) string {
	var in struct{ Command, Pattern, Path, Name string }
	_ = json.Unmarshal(args, &in) // the tool reports bad arguments
	for _, detail := range []string{in.Command, in.Pattern, in.Path, in.Name} {
		if detail != "" {
			return detail
		}
	}
	return ""
}

// Outcome says in a line how a task ended.
func Outcome(r *orchestrator.Report) string {
	s := string(r.Status)
	if r.Reason != "" {
		s += ": " + text.Clip(r.Reason, 2*maxDetail)
	}
	if len(r.Files) > 0 {
		s += ", " + Diffstat(r.Files)
	}
	if r.Verify == changeset.VerifyPassed || r.Verify == changeset.VerifyFailed {
		s += ", verification " + string(r.Verify)
	}
	return s
}
