package batchrun

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/orchestrator"
)

// waitingPerVerifier is how many finished items may wait for verification while others start. It fills two of the largest batches.
const waitingPerVerifier = 128

// launcher starts the turns of a batch as room comes free, so that a repair
// does not wait behind the whole batch, and memory does not grow with it.
type launcher struct {
	batch      *Batch
	dispatcher *orchestrator.Dispatcher

	// open has a token for each turn that has been launched and has not ended.
	open chan struct{}
	// withheld counts the tokens in open that belong to no turn. Each success gives one back.
	withheld atomic.Int64
	// starting has a token for each turn whose slot is being filled. That takes a while, so as many may be starting as may work.
	starting chan struct{}
	// lastEnded has, by path, a channel that is closed when the latest turn with that path has ended.
	lastEnded map[string]chan struct{}

	running sync.WaitGroup
	// stopped is the first error that stops the run.
	stopped atomic.Pointer[error]
}

// Lead implements [orchestrator.Leader].
func (b *Batch) Lead(ctx context.Context, dispatcher *orchestrator.Dispatcher) error {
	turns, err := b.Plan(dispatcher, nil)
	if err != nil {
		return err
	}
	maxWaiting := waitingPerVerifier * max(1, b.Verifiers)
	l := &launcher{
		batch:      b,
		dispatcher: dispatcher,
		open:       make(chan struct{}, dispatcher.Parallel()+maxWaiting),
		starting:   make(chan struct{}, dispatcher.Parallel()),
		lastEnded:  map[string]chan struct{}{},
	}
	// With a limit on failures, the batch starts small. Otherwise all would be paid for before the first verdict.
	if b.control.MaxFailures > 0 {
		l.withheld.Store(int64(maxWaiting))
		for range maxWaiting {
			l.open <- struct{}{}
		}
	}

	for _, t := range turns {
		l.open <- struct{}{}
		l.starting <- struct{}{}
		if l.stopping() || ctx.Err() != nil {
			break
		}
		l.launch(ctx, t)
	}
	l.running.Wait()
	if err := l.stopped.Load(); err != nil {
		return *err
	}
	return ctx.Err()
}

// stopping reports whether no further turn should start.
func (l *launcher) stopping() bool {
	limit := int64(l.batch.control.MaxFailures)
	tooManyFailures := limit > 0 && l.batch.failures.Load() >= limit
	return tooManyFailures || l.stopped.Load() != nil
}

// launch starts a turn for which the caller has taken both tokens.
func (l *launcher) launch(ctx context.Context, t Turn) {
	// Items that have a file in common would only conflict, so each waits for the one before.
	ended := make(chan struct{})
	var predecessors []chan struct{}
	for _, path := range l.batch.filesOf(t) {
		if earlier := l.lastEnded[path]; earlier != nil && earlier != ended {
			predecessors = append(predecessors, earlier)
		}
		l.lastEnded[path] = ended
	}

	started := sync.OnceFunc(func() { <-l.starting })
	l.running.Go(func() {
		defer func() {
			started()
			close(ended)
			<-l.open
		}()
		for _, earlier := range predecessors {
			started() // so that others can start while it waits
			<-earlier
		}
		if len(predecessors) > 0 && l.stopping() {
			return
		}
		l.run(ctx, t, started)
	})
}

// run attempts a turn and records its result.
func (l *launcher) run(ctx context.Context, t Turn, started func()) {
	result, err := l.batch.take(ctx, l.dispatcher, t, started)
	recordErr := l.batch.Record(l.dispatcher, t, result)
	if err == nil {
		err = recordErr
	}
	if err != nil {
		l.stopped.CompareAndSwap(nil, &err)
		return
	}
	if result.Status != orchestrator.ItemFailed && l.withheld.Add(-1) >= 0 {
		<-l.open
	}
}
