package ui

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Tally is how far a batch has come, by the clock of its events. The zero value is no batch.
type Tally struct {
	start, now time.Time
	total      int
	counts     report.Counts
	usage      workers.Usage
	// The rate leaves out the items that ended in earlier processes, and the time before the batch began.
	endedEarlier int
	began        time.Time
}

// Add takes in one event.
func (t *Tally) Add(e orchestrator.Event) {
	if t.start.IsZero() {
		t.start = e.Time
	}
	if e.Time.After(t.now) {
		t.now = e.Time
	}
	if e.Usage != nil {
		t.usage = t.usage.Add(*e.Usage)
	}
	switch {
	case e.Type == orchestrator.EventBatch:
		t.total = e.Batch.Total
		t.counts = report.Counts{Done: e.Batch.Done, Unchanged: e.Batch.Unchanged, Failed: e.Batch.Failed}
		t.endedEarlier = t.counts.Ended()
		t.began = t.now
	case e.Type == orchestrator.EventItem && e.Item.Status != orchestrator.ItemPending:
		t.counts.Add(e.Item.Status)
	}
}

// Counts returns the items that have ended, and the number of all.
func (t *Tally) Counts() (ended report.Counts, total int) { return t.counts, t.total }

func (t *Tally) ended() int { return min(t.counts.Ended(), t.total) }

// Pace gives the rate and the time left, each "" while it is unknown.
func (t *Tally) Pace() (rate, left string) {
	n := t.ended() - t.endedEarlier
	seconds := t.now.Sub(t.began).Seconds()
	if n <= 0 || seconds <= 0 {
		return "", ""
	}
	perSecond := float64(n) / seconds
	switch {
	case perSecond >= 1:
		rate = fmt.Sprintf("%.1f/s", perSecond)
	case perSecond*60 >= 1:
		rate = fmt.Sprintf("%.1f/min", perSecond*60)
	default:
		rate = fmt.Sprintf("%.1f/h", perSecond*3600)
	}
	if rest := t.total - t.ended(); rest > 0 {
		secondsLeft := float64(rest) / perSecond
		left = Clock(time.Duration(secondsLeft*float64(time.Second))) + " left"
	}
	return rate, left
}

func (t *Tally) spent() string {
	switch {
	case t.usage.Requests == 0:
		return ""
	case t.usage.Unreported:
		return "cost unknown"
	case t.usage.CostUSD != nil:
		return Cost(t.usage)
	}
	return Tokens(t.usage) + " tokens"
}

// line is the progress for a log.
func (t *Tally) line() string {
	rate, left := t.Pace()
	progress := fmt.Sprintf("%d/%d (%d%%): %s", t.ended(), t.total, 100*t.ended()/t.total, t.counts)
	return Join(", ", progress, rate, left, t.spent())
}
