package flow

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// This file decides how many attempts are under way, and how many items each has.

const (
	// maxGroup keeps a push to a few dozen refs, and maxGrouped the workflow's state to about 200 kilobytes.
	maxGroup   = 64
	maxGrouped = 1024
	// lastGroups is how many groups share what is left, so that a batch does not end on one machine.
	lastGroups = 8
	// minPlaces is how many attempts may be under way however few the workers are. Beyond it there are placesPerSlot
	// for each item that they take at once. More would only wait, and would be cut before the items' pace is known.
	minPlaces     = 64
	placesPerSlot = 2
	// countGap is how soon new workers are noticed.
	countGap = 10 * time.Second
)

// places is how many attempts may be under way. Each works on one item at a time.
func (b *batchRun) places() int {
	if b.Places == 0 {
		return b.Window
	}
	return min(b.Places, b.Window)
}

// groupSize returns how many of due go into the next attempt, whose first has its grant. An item that has been begun goes alone.
func (b *batchRun) groupSize(due []*item) int {
	if due[0].Begun || due[0].Last {
		return 1
	}
	left := len(due) + b.Turns - b.Paged
	return max(1, min(b.Size, len(due), left/lastGroups))
}

// resize moves the size of groups halfway to what a worker has found to fit, unless that is 0.
func (b *batchRun) resize(fits int) {
	if fits > 0 {
		b.Size = (max(1, b.Size) + min(fits, maxGroup)) / 2
	}
}

// countPlaces has the workers counted now and then, while all places are taken and the window has more.
func (b *batchRun) countPlaces() {
	if b.counting || b.stop != nil || b.places() == b.Window || len(b.attempts()) < b.places() {
		return
	}
	b.counting = true
	ctx := workflow.WithLocalActivityOptions(b.ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: askTime,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	b.events.AddFuture(workflow.ExecuteLocalActivity(ctx, activityCount, b.Queue), func(f workflow.Future) {
		var slots int
		if err := f.Get(b.ctx, &slots); err != nil { // the window must not stay narrow for want of an answer
			slots = b.Places
		}
		b.Places = max(minPlaces, placesPerSlot*slots)
		b.events.AddFuture(workflow.NewTimer(b.ctx, countGap), func(workflow.Future) { b.counting = false })
	})
}

// countSlots returns how many items the workers of a queue take at once.
func (e *Engine) countSlots(ctx context.Context, queue string) (int, error) {
	workers, err := e.workers(ctx, queue)
	total := 0
	for _, identity := range workers {
		var slots int
		_, rest, _ := strings.Cut(identity, roleAttempts)
		_, _ = fmt.Sscan(rest, &slots) // one that only lands has none
		total += slots
	}
	return total, err
}
