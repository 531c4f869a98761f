package gate

import (
	"context"
	"slices"
	"time"
)

// waiter is a request in the queue. Once woken, it looks at the gate again.
type waiter struct{ woken chan struct{} }

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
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
	w := &waiter{woken: make(chan struct{}, 1)}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.queue = append(g.queue, w)
	defer func() {
		g.queue = slices.DeleteFunc(g.queue, func(other *waiter) bool { return other == w })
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
		case <-w.woken:
		case <-resumed:
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
}
