package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/report"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

const minBar, maxBar = 10, 30

// tally is how far a batch has come. What it writes is ASCII, so a byte is a column.
type tally struct {
	start, now time.Time
	total      int
	counts     report.Counts
	// The rate leaves out the items of earlier processes, and the time before the batch began.
	earlier int
	began   time.Time
	usage   workers.Usage
}

func (t *tally) add(e orchestrator.Event) {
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

func (t *tally) ended() int { return min(t.counts.Ended(), t.total) }

// pace gives the rate and the time left, each "" while it is unknown.
func (t *tally) pace() (rate, left string) {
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
		left = clock(time.Duration(float64(rest)/perSecond*float64(time.Second))) + " left"
	}
	return rate, left
}

func (t *tally) spent() string {
	switch {
	case t.usage.Requests == 0:
		return ""
	case t.usage.CostUSD != nil:
		return Cost(t.usage)
	}
	return Tokens(t.usage) + " tokens"
}

// line is the progress for a log.
func (t *tally) line() string {
	rate, left := t.pace()
	return join(", ", fmt.Sprintf("%d/%d (%d%%): %s", t.ended(), t.total, 100*t.ended()/t.total, t.counts), rate, left, t.spent())
}

// bar is the progress within so many columns. What matters least goes first to make room.
func (t *tally) bar(columns int) string {
	some := func(n int, state string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf("%d %s", n, state)
	}
	rate, left := t.pace()
	parts := []string{fmt.Sprintf("%d/%d", t.ended(), t.total), some(t.counts.Unchanged, "unchanged"), some(t.counts.Failed, "failed"), rate, left, t.spent()}
	const frame = len("[] ")
	for _, spare := range []int{1, 3, 5, 4} {
		if len(join("  ", parts...))+frame+minBar > columns {
			parts[spare] = ""
		}
	}
	words := join("  ", parts...)
	size := min(maxBar, columns-len(words)-frame)
	if size < minBar {
		return words[:min(len(words), columns)]
	}
	full := size * t.ended() / t.total
	return "[" + strings.Repeat("=", full) + strings.Repeat(" ", size-full) + "] " + words
}

// join joins the parts that are not empty.
func join(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), between)
}

func clock(d time.Duration) string {
	s := int(d.Round(time.Second).Seconds())
	if s >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}
