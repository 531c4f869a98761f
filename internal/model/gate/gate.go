// Package gate paces the requests to one endpoint: it holds them all while the server
// asks for a pause, and admits fewer at once while it is overloaded.
package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/workers"
)

const (
	// MaxPause is the longest Retry-After to sit through. A longer one is usually one
	// model's daily limit, so it does not hold up the endpoint's other models.
	MaxPause = 10 * time.Minute
	// maxRepeats makes a limit that keeps being confirmed cost one failure in about 32 requests.
	maxRepeats = 5
)

// Gate admits requests in order of arrival. The zero value admits any number. It is safe for concurrent use.
//
// An overload cuts the limit by a quarter and each success raises it by one, so that stray failures
// cost little. Only a level that fails again and again is approached slowly.
type Gate struct {
	mu     sync.Mutex
	active int
	queue  []waiter

	fixedLimit int // from SetMax; 0 is any number
	limit      int // learned from overloads; 0 until the first
	// epoch counts the cuts. A request admitted before the last one cannot cut
	// the limit again, nor raise it back to the load that failed.
	epoch     int
	ceiling   int // the load at the last cut
	repeats   int // how many cuts in a row came at that load again
	successes int // since the limit last changed

	answered bool // a request has succeeded

	resume time.Time          // the end of the pause
	reason workers.ModelError // for the pause
}

// SetMax admits no more than n at once from now on, as for a server with so many slots. 0 is any number.
func (g *Gate) SetMax(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fixedLimit = n
	g.wakeFirst()
}

// Answered reports whether any request has succeeded.
func (g *Gate) Answered() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.answered
}

// Do calls request once it is admitted, and learns from its error. Rather than wait
// out a pause longer than patience, it returns the failure that began the pause.
func (g *Gate) Do(ctx context.Context, patience time.Duration, request func() error) error {
	t, err := g.enter(ctx, patience)
	if err != nil {
		return err
	}
	err = errPanicked // unless request returns
	defer func() { g.leave(t, err) }()
	err = request()
	return err
}

var errPanicked = errors.New("the request panicked")

// ticket is the state of the gate when a request was admitted.
type ticket struct{ epoch, load int }

func (g *Gate) leave(t ticket, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	fault, failed := errors.AsType[*workers.ModelError](err)
	g.answered = g.answered || err == nil
	sinceLastCut := t.epoch == g.epoch
	switch {
	case err == nil && (sinceLastCut || g.limit+1 < g.ceiling):
		g.raise()
	case failed && (fault.Kind == workers.KindRateLimit || fault.Kind == workers.KindUnavailable):
		if sinceLastCut && overloaded(err, fault) {
			g.cut(max(t.load, g.active))
		}
		g.pause(fault)
	}
	g.active--
	g.wakeFirst()
}

// overloaded reports whether fewer requests at once would help. An adapter's error says so by a method.
func overloaded(err error, fault *workers.ModelError) bool {
	var overload interface{ Overloaded() bool }
	return fault.Kind == workers.KindRateLimit || (errors.As(err, &overload) && overload.Overloaded())
}

func (g *Gate) cut(load int) {
	if g.limit > 0 {
		load = min(load, g.limit)
	}
	if load == g.ceiling {
		g.repeats = min(g.repeats+1, maxRepeats)
	} else {
		g.repeats = 0
	}
	g.limit = max(1, load*3/4)
	g.ceiling = load
	g.successes = 0
	g.epoch++
}

func (g *Gate) raise() {
	if g.limit == 0 {
		return
	}
	g.successes++
	// The steps up to the ceiling and past it are slow, which gives that load time to fail again.
	// Each repeated failure there doubles the successes that they take.
	nearCeiling := g.ceiling > 1 && (g.limit == g.ceiling-1 || g.limit == g.ceiling)
	if nearCeiling && g.successes < 1<<g.repeats {
		return
	}
	g.limit++
	g.successes = 0
}

func (g *Gate) pause(fault *workers.ModelError) {
	resume := time.Now().Add(fault.RetryAfter)
	if fault.RetryAfter <= 0 || fault.RetryAfter > MaxPause || !resume.After(g.resume) {
		return
	}
	g.resume = resume
	g.reason = *fault
	for _, w := range g.queue {
		w.wake() // the pause may now be longer than it will wait
	}
}

// waiter is a request in the queue. Once woken, it looks at the gate again.
type waiter chan struct{}

func (w waiter) wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}

func (g *Gate) wakeFirst() {
	if len(g.queue) > 0 {
		g.queue[0].wake()
	}
}

func (g *Gate) hasRoom() bool {
	under := func(limit int) bool { return limit == 0 || g.active < limit }
	return under(g.limit) && under(g.fixedLimit)
}

// enter waits until the caller is first in the queue, there is room, and no pause holds.
func (g *Gate) enter(ctx context.Context, patience time.Duration) (ticket, error) {
	w := make(waiter, 1)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.queue = append(g.queue, w)
	defer func() {
		g.queue = slices.DeleteFunc(g.queue, func(other waiter) bool { return other == w })
		g.wakeFirst()
	}()
	for {
		var resumed <-chan time.Time
		left := time.Until(g.resume)
		switch {
		case ctx.Err() != nil:
			return ticket{}, ctx.Err()
		case left > patience:
			fault := g.reason
			fault.RetryAfter = left
			fault.Billed = false
			return ticket{}, &fault
		case left > 0:
			resumed = time.After(left)
		case g.queue[0] == w && g.hasRoom():
			g.active++
			return ticket{epoch: g.epoch, load: g.active}, nil
		}
		g.mu.Unlock()
		select {
		case <-w:
		case <-resumed:
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
}
