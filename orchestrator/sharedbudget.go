package orchestrator

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/workers"
)

// Budget bounds several runs together, however many go at once. A run that reaches it ends as [StatusBudget].
// Its agents get no warning to wrap up, so they work as they would without it.
// The fields must not change once a run has it.
type Budget struct {
	// Tokens, in and out, and Cost, in US dollars, are the limits. 0 is none.
	Tokens int
	Cost   float64
	// Spent counts against them from the start.
	Spent workers.Usage

	open    sync.Once
	budget  *budget
	reached atomic.Bool
}

// Reached reports whether a request was refused.
func (b *Budget) Reached() bool { return b.reached.Load() }

func (b *Budget) reserve(ctx context.Context, req *workers.Request, facts workers.Facts) (settle func(workers.Usage), err error) {
	b.open.Do(func() { b.budget = newBudget(Limits{Tokens: b.Tokens, Cost: b.Cost, Share: true}, amountOf(b.Spent)) })
	settle, err = b.budget.reserve(ctx, req, facts)
	if isLimit(err) {
		b.reached.Store(true)
		return nil, limitError("the budget that this run shares with others has too little left to go on")
	}
	return settle, err
}

// reserve is [budget.reserve] for the run's own limits, and then for those that it shares.
func (r *run) reserve(ctx context.Context, req *workers.Request, facts workers.Facts) (settle func(workers.Usage), err error) {
	settleOwn, err := r.budget.reserve(ctx, req, facts)
	if err != nil || r.Budget == nil {
		return settleOwn, err
	}
	settleShared, err := r.Budget.reserve(ctx, req, facts)
	if err != nil {
		settleOwn(workers.Usage{})
		return nil, err
	}
	return func(u workers.Usage) {
		settleOwn(u)
		settleShared(u)
	}, nil
}
