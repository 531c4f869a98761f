package ui

import (
	"fmt"
	"slices"
	"strings"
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
	// The rate leaves out the items of earlier processes, and the time before the batch began.
	earlier int
	began   time.Time
	usage   workers.Usage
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
		t.total, t.counts = e.Batch.Total, report.Counts{Done: e.Batch.Done, Unchanged: e.Batch.Unchanged, Failed: e.Batch.Failed}
		t.earlier, t.began = t.counts.Ended(), t.now
	case e.Type == orchestrator.EventItem && e.Item.Status != orchestrator.ItemPending:
		t.counts.Add(e.Item.Status)
	}
}

// Counts returns the items that have ended, and the number of all.
func (t *Tally) Counts() (ended report.Counts, total int) { return t.counts, t.total }

func (t *Tally) ended() int { return min(t.counts.Ended(), t.total) }

// Pace gives the rate and the time left, each "" while it is unknown.
func (t *Tally) Pace() (rate, left string) {
	n, seconds := t.ended()-t.earlier, t.now.Sub(t.began).Seconds()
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
		left = Clock(time.Duration(float64(rest)/perSecond*float64(time.Second))) + " left"
	}
	return rate, left
}

func (t *Tally) spent() string {
	switch {
	case t.usage.Requests == 0:
		return ""
	case t.usage.CostUSD != nil:
		return Cost(t.usage)
	}
	return Tokens(t.usage) + " tokens"
}

// line is the progress for a log.
func (t *Tally) line() string {
	rate, left := t.Pace()
	return Join(", ", fmt.Sprintf("%d/%d (%d%%): %s", t.ended(), t.total, 100*t.ended()/t.total, t.counts), rate, left, t.spent())
}

// Join joins the parts that are not empty.
func Join(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), between)
}

// Clock writes a duration as m:ss or h:mm:ss.
func Clock(d time.Duration) string {
	s := int(d.Round(time.Second).Seconds())
	if s >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}
