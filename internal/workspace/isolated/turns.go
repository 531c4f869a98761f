package isolated

import (
	"context"
	"slices"
	"sync"

	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/landing"
)

// landInTurn hands a change to the landing queue. If it conflicts, its author gets the files in conflict to itself
// until its next verdict. Otherwise many changes to one place would race, and all but one be repaired in vain each time.
func (c *taskChange) landInTurn(ctx context.Context, change landing.Change, edit func(*delivery.Record)) (landing.Verdict, error) {
	w := c.w
	if w.DeliversElsewhere { // the repairs are made by other processes, later
		return w.land(ctx, w.queue.Submit, change, edit)
	}
	paths, err := w.Store.ChangedPaths(context.WithoutCancel(ctx), change.Base, change.Commit)
	if err != nil {
		return landing.Verdict{}, err
	}
	if !w.turns.has(c.agent) {
		if err := w.turns.take(ctx, turn{agent: c.agent, paths: paths}); err != nil {
			return landing.Verdict{}, err
		}
	}
	verdict, err := w.land(ctx, w.queue.Submit, change, edit)
	w.turns.release(c.agent)
	if err != nil || len(verdict.Conflicts) == 0 || c.sub.Final && !c.sub.Repeatable {
		return verdict, err
	}

	if err := w.turns.take(ctx, turn{agent: c.agent, paths: verdict.Conflicts, alone: true}); err != nil {
		return landing.Verdict{}, err
	}
	if w.queue.State().Tip != verdict.Onto {
		verdict, err = w.land(ctx, w.queue.Submit, change, edit)
	}
	if len(verdict.Conflicts) == 0 {
		w.turns.release(c.agent)
	}
	return verdict, err
}

// turns is a lock on paths, which many agents may share or one may have alone. It is granted in order of arrival.
// No agent waits while it has a turn, so there is no deadlock. The zero value is ready.
type turns struct {
	mu    sync.Mutex
	queue []*turn
}

// A turn is one agent's claim to some paths.
type turn struct {
	agent string
	paths []string
	alone bool
	// over is closed when the claim is given up.
	over chan struct{}
}

// take waits for the earlier turns that exclude t. Unless it fails, the agent must release t.
func (q *turns) take(ctx context.Context, t turn) error {
	t.over = make(chan struct{})
	q.mu.Lock()
	earlier := slices.Clone(q.queue)
	q.queue = append(q.queue, &t)
	q.mu.Unlock()

	wanted := map[string]bool{}
	for _, path := range t.paths {
		wanted[path] = true
	}
	for _, other := range earlier {
		excludes := (t.alone || other.alone) && slices.ContainsFunc(other.paths, func(path string) bool { return wanted[path] })
		if !excludes {
			continue
		}
		select {
		case <-other.over:
		case <-ctx.Done():
			q.release(t.agent)
			return ctx.Err()
		}
	}
	return nil
}

func (q *turns) has(agent string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.queue, func(t *turn) bool { return t.agent == agent })
}

// release ends the agent's turn, if it has one.
func (q *turns) release(agent string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.queue, func(t *turn) bool { return t.agent == agent })
	if i >= 0 {
		close(q.queue[i].over)
		q.queue = slices.Delete(q.queue, i, i+1)
	}
}
