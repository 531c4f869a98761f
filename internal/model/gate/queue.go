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
		switch left := time.Until(g.resume); {
		case ctx.Err() != nil:
			return ticket{}, ctx.Err()
		case left > patience:
			fault := g.reason
			fault.RetryAfter, fault.Billed = left, false
			return ticket{}, &fault
		case left > 0:
			resumed = time.After(left)
		case g.queue[0] == w && (g.limit == 0 || g.active < g.limit) && (g.most == 0 || g.active < g.most):
			g.active++
			return ticket{g.epoch, g.active}, nil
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
