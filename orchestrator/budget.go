package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/muster/muster/workers"
)

const (
	// defaultReply is reserved, and sent as the cap, where nothing says how long a reply may be. Every server accepts it.
	defaultReply = 8192
	// maxReply keeps a model with a huge output limit from reserving the budget for itself.
	maxReply = 32768
	// A request waits for others to return rather than go with less than ampleReply,
	// and with less than minReply it is not worth making.
	ampleReply = 4096
	minReply   = 256
	// lowShare is the share of a limit past which agents are told to wrap up.
	lowShare = 0.8
)

// limitError says that the whole run has reached a limit.
type limitError string

func (e limitError) Error() string { return string(e) }

func isLimit(err error) bool {
	_, ok := errors.AsType[limitError](err)
	return ok
}

type amount struct {
	tokens int
	cost   float64
}

func (a amount) plus(b amount) amount { return amount{a.tokens + b.tokens, a.cost + b.cost} }

// budget lets a request start only if its worst case fits beside all that is spent and reserved.
type budget struct {
	Limits
	began time.Time

	mu       sync.Mutex
	spent    amount
	reserved map[*amount]bool
	returned chan struct{} // closed and replaced whenever a reservation ends
	// bias is the most by which a conversation's first request has outgrown its estimate.
	bias float64
}

func newBudget(limits Limits, spent amount) *budget {
	return &budget{Limits: limits, began: time.Now(), spent: spent, reserved: map[*amount]bool{}, returned: make(chan struct{}), bias: 1}
}

func (b *budget) tokenLimit() error {
	return limitError(fmt.Sprintf("the run has used %d of its %d tokens, and the rest is too little to go on; raise --max-tokens or limits.tokens", b.spent.tokens, b.Tokens))
}

func (b *budget) costLimit() error {
	return limitError(fmt.Sprintf("the run has spent $%.4f of its $%g, and the rest is too little to go on; raise --max-cost or limits.cost", b.spent.cost, b.Cost))
}

func (b *budget) timeLimit() error {
	return limitError(fmt.Sprintf("the run reached its time limit of %s; raise it with --timeout or limits.time", b.Time))
}

// low returns the error of a limit that is near, or nil.
func (b *budget) low() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.Tokens > 0 && float64(b.spent.tokens) >= lowShare*float64(b.Tokens):
		return b.tokenLimit()
	case b.Cost > 0 && b.spent.cost >= lowShare*b.Cost:
		return b.costLimit()
	case b.Time > 0 && time.Since(b.began).Seconds() >= lowShare*b.Time.Seconds():
		return b.timeLimit()
	}
	return nil
}

// reserve waits until req fits, and lowers its output cap to what is set aside. settle must be called.
func (b *budget) reserve(ctx context.Context, req *workers.Request, facts workers.Facts) (settle func(workers.Usage), err error) {
	if b.Cost > 0 && facts.Price == nil {
		return nil, fatalError{fmt.Errorf("a cost limit needs the price of the model %s", facts.Name)}
	}
	if b.Cost > 0 || b.Tokens > 0 {
		req.MaxOutputTokens = cmp.Or(req.MaxOutputTokens, min(facts.MaxOutputTokens, maxReply), defaultReply)
	}
	if facts.Window > 0 && req.MaxOutputTokens > 0 { // some servers count the cap against the window
		req.MaxOutputTokens = min(req.MaxOutputTokens, max(facts.Window-req.InputTokens, minReply))
	}
	price, first := *cmp.Or(facts.Price, new(workers.Price)), len(req.Messages) <= 2
	for {
		b.mu.Lock()
		input := req.InputTokens
		if first {
			input = int(math.Ceil(float64(input) * b.bias))
		}
		held := &amount{input, float64(input) * max(price.Input, price.CacheWrite) / 1e6}
		fits, short := b.fit(*held, price.Output/1e6)
		idle, returned := len(b.reserved) == 0, b.returned
		if want := req.MaxOutputTokens; fits >= min(want, ampleReply) || idle && !b.Share && fits >= min(want, minReply) {
			req.MaxOutputTokens = min(want, fits)
			*held = held.plus(amount{req.MaxOutputTokens, float64(req.MaxOutputTokens) * price.Output / 1e6})
			b.reserved[held] = true
			b.mu.Unlock()
			return func(u workers.Usage) { b.settle(held, u, first, req.InputTokens) }, nil
		}
		if idle {
			defer b.mu.Unlock()
			return nil, short()
		}
		b.mu.Unlock()
		select {
		case <-returned:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// fit returns the output tokens that are left after input, and the error of the limit that bounds them.
func (b *budget) fit(input amount, outputPrice float64) (fits int, short func() error) {
	fits, taken := math.MaxInt32, b.spent.plus(input)
	if b.Tokens == 0 && b.Cost == 0 {
		return fits, nil
	}
	for held := range b.reserved {
		taken = taken.plus(*held)
	}
	if b.Tokens > 0 {
		fits, short = b.Tokens-taken.tokens, b.tokenLimit
	}
	switch left := b.Cost - taken.cost; {
	case b.Cost == 0:
	case left < 0:
		return -1, b.costLimit
	case left < float64(fits)*outputPrice:
		return int(left / outputPrice), b.costLimit
	}
	return fits, short
}

func (b *budget) settle(held *amount, u workers.Usage, first bool, estimate int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.reserved, held)
	b.spent = b.spent.plus(amountOf(u))
	if first && estimate > 0 {
		b.bias = max(b.bias, float64(u.InputTokens)/float64(estimate))
	}
	close(b.returned)
	b.returned = make(chan struct{})
}

func amountOf(u workers.Usage) amount {
	return amount{u.InputTokens + u.OutputTokens, *cmp.Or(u.CostUSD, new(0.0))}
}
