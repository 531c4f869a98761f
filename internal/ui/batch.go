package ui

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/orchestrator"
)

const (
	// logEvery shows that a slow batch is alive, without filling a CI log.
	logEvery = 10 * time.Second
	// logSteps gives a progress line for each 5% of the items, however fast they end.
	logSteps = 20
	// maxUnfinished bounds how much of a log line is held back while it has no end.
	maxUnfinished = 64 << 10
)

// Batch shows the progress of a batch in a few plain lines.
// Its clock is that of the events. It is safe for concurrent use.
type Batch struct {
	mu  sync.Mutex
	out io.Writer

	tally      Tally
	shownAt    time.Time // when progress was last shown
	shownEnded int       // and how many items had ended then
	closed     bool
	notices    map[string]bool // those that were shown
	unfinished []byte          // the start of a written line
}

// NewBatch returns a Batch that writes to out.
func NewBatch(out io.Writer) *Batch { return &Batch{out: out, notices: map[string]bool{}} }

// Observe takes in one event.
func (b *Batch) Observe(e orchestrator.Event) {
	if !e.Whole() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tally.Add(e)
	switch e.Type {
	case orchestrator.EventRunStarted, orchestrator.EventRunResumed:
		if e.Run.Verify != "" {
			b.printLine("verify", report.Line(e.Run.Verify, maxNotice))
		}
		if e.Run.Sandbox != "" {
			b.printLine("sandbox", report.Line(e.Run.Sandbox, maxNotice))
		}
	case orchestrator.EventNotice:
		if note := report.Line(e.Text, maxNotice); !b.notices[note] {
			b.notices[note] = true
			b.printLine("note", note)
		}
	case orchestrator.EventSent, orchestrator.EventQuestion, orchestrator.EventStopping:
		if what := Supervision(e); what != "" {
			b.printLine("note", report.Line(Subject(e)+": "+what, maxNotice))
		}
	case orchestrator.EventItem:
		if e.Item.Status == orchestrator.ItemFailed {
			b.printLine("failed", FailedItem(*e.Item))
		}
	}
	if e.Type == orchestrator.EventBatch || b.progressDue() {
		b.printProgress()
	}
}

func (b *Batch) progressDue() bool {
	newlyEnded := b.tally.counts.Ended() - b.shownEnded
	if newlyEnded <= 0 {
		return false
	}
	waited := b.tally.now.Sub(b.shownAt)
	return waited >= logEvery || newlyEnded*logSteps >= b.tally.total
}

func (b *Batch) printProgress() {
	if b.closed || b.tally.total == 0 {
		return
	}
	b.shownAt = b.tally.now
	b.shownEnded = b.tally.counts.Ended()
	b.printLine("batch", b.tally.line())
}

func (b *Batch) printLine(label, what string) {
	b.print(fmt.Sprintf("%5s  %-8s %s\n", Clock(b.tally.now.Sub(b.tally.start)), label, what))
}

func (b *Batch) print(lines string) { fmt.Fprint(b.out, report.Inert(lines)) }

// Write passes other output, such as the log, through in turn with the progress. A line
// waits for its end, since two harmless halves could make a command to a CI runner.
func (b *Batch) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unfinished = append(b.unfinished, p...)
	if end := bytes.LastIndexByte(b.unfinished, '\n') + 1; end > 0 {
		b.print(string(b.unfinished[:end]))
		b.unfinished = append(b.unfinished[:0], b.unfinished[end:]...)
	}
	if b.closed || len(b.unfinished) > maxUnfinished {
		b.flush()
	}
	return len(p), nil
}

func (b *Batch) flush() {
	if len(b.unfinished) > 0 {
		b.print(string(b.unfinished) + "\n")
		b.unfinished = nil
	}
}

// Close shows the last counts. Lines may still be written afterwards.
func (b *Batch) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush()
	if b.tally.counts.Ended() != b.shownEnded {
		b.printProgress()
	}
	b.closed = true
}
