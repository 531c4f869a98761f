package ui

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/muster/muster/internal/report"
	"github.com/muster/muster/orchestrator"
)

const (
	redrawEvery = 100 * time.Millisecond
	logEvery    = 10 * time.Second
	// logSteps gives a progress line for each 5% of the items, however fast they end.
	logSteps  = 20
	eraseLine = "\r\x1b[K"
	// maxUnfinished bounds what is held back of a log line that has not ended.
	maxUnfinished = 64 << 10
)

// Batch shows the progress of a batch: a bar on a terminal, and a few plain lines
// elsewhere. Its clock is that of the events. It is safe for concurrent use.
type Batch struct {
	mu       sync.Mutex
	out      io.Writer
	terminal bool
	width    func() int

	tally      tally
	shownAt    time.Time // when progress was last shown
	shownEnded int       // and how many items had ended then
	drawn      bool      // the cursor is at the end of the bar
	closed     bool
	notices    map[string]bool
	unfinished []byte
}

// NewBatch returns a Batch that writes to out. Width gives a terminal's columns;
// if it is nil or gives none, there are 80.
func NewBatch(out io.Writer, terminal bool, width func() int) *Batch {
	return &Batch{out: out, terminal: terminal, width: width, notices: map[string]bool{}}
}

// Observe takes in one event.
func (b *Batch) Observe(e orchestrator.Event) {
	if !e.Whole() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tally.add(e)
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
			b.say("failed", failedItem(*e.Item))
		}
	}
	if e.Type == orchestrator.EventBatch || b.due() {
		b.show()
	}
}

func (b *Batch) due() bool {
	waited := b.tally.now.Sub(b.shownAt)
	if b.terminal {
		return waited >= redrawEvery
	}
	moved := b.tally.counts.Ended() - b.shownEnded
	return moved > 0 && (waited >= logEvery || moved*logSteps >= b.tally.total)
}

// show redraws the bar, or logs a progress line.
func (b *Batch) show() {
	if b.closed || b.tally.total == 0 {
		return
	}
	b.shownAt, b.shownEnded = b.tally.now, b.tally.counts.Ended()
	if !b.terminal {
		b.say("batch", b.tally.line())
		return
	}
	columns := 80
	if b.width != nil {
		if n := b.width(); n > 0 {
			columns = n
		}
	}
	// Some terminals wrap as soon as the last column is written.
	fmt.Fprint(b.out, eraseLine+b.tally.bar(columns-1))
	b.drawn = true
}

func (b *Batch) say(label, what string) {
	b.print(fmt.Sprintf("%5s  %-8s %s\n", clock(b.tally.now.Sub(b.tally.start)), label, what))
}

// print writes whole lines, above the bar if there is one.
func (b *Batch) print(lines string) {
	if !b.drawn {
		fmt.Fprint(b.out, report.Inert(lines))
		return
	}
	fmt.Fprint(b.out, eraseLine+report.Inert(lines))
	b.show()
}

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

// Close shows the last counts and ends the bar. Lines may still be written afterwards.
func (b *Batch) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush()
	if b.terminal || b.tally.counts.Ended() != b.shownEnded {
		b.show()
	}
	if b.drawn {
		fmt.Fprintln(b.out)
	}
	b.drawn, b.closed = false, true
}
