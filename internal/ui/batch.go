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
	logEvery = 10 * time.Second
	// logSteps gives a progress line for each 5% of the items, however fast they end.
	logSteps = 20
	// maxUnfinished bounds what is held back of a log line that has not ended.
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
	notices    map[string]bool
	unfinished []byte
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
		if e.Run.Sandbox != "" {
			b.say("sandbox", report.Line(e.Run.Sandbox, 5*maxDetail))
		}
	case orchestrator.EventNotice:
		if note := report.Line(e.Text, 5*maxDetail); !b.notices[note] {
			b.notices[note] = true
			b.say("note", note)
		}
	case orchestrator.EventItem:
		if e.Item.Status == orchestrator.ItemFailed {
			b.say("failed", FailedItem(*e.Item))
		}
	}
	if e.Type == orchestrator.EventBatch || b.due() {
		b.show()
	}
}

func (b *Batch) due() bool {
	waited := b.tally.now.Sub(b.shownAt)
	moved := b.tally.counts.Ended() - b.shownEnded
	return moved > 0 && (waited >= logEvery || moved*logSteps >= b.tally.total)
}

// show logs a progress line.
func (b *Batch) show() {
	if b.closed || b.tally.total == 0 {
		return
	}
	b.shownAt, b.shownEnded = b.tally.now, b.tally.counts.Ended()
	b.say("batch", b.tally.line())
}

func (b *Batch) say(label, what string) {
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
		b.show()
	}
	b.closed = true
}
