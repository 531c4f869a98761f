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
	// tokensPerPrice is how many tokens a [workers.Price] is for.
	tokensPerPrice = 1e6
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

func (a amount) plus(b amount) amount {
	return amount{min(a.tokens+b.tokens, workers.MaxCount), a.cost + b.cost}
}

// budget lets a request start only if its worst case fits beside all that is spent and reserved.
type budget struct {
	Limits
	began time.Time

	mu       sync.Mutex
	spent    amount
	reserved map[*reservation]bool
	returned chan struct{} // closed and replaced whenever a reservation ends
	// bias is the most by which a conversation's first request has outgrown its estimate.
	bias float64
}

func newBudget(limits Limits, spent amount) *budget {
	return &budget{Limits: limits, began: time.Now(), spent: spent, reserved: map[*reservation]bool{}, returned: make(chan struct{}), bias: 1}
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

// A reservation is the part of a budget that is set aside for one request.
type reservation struct {
	amount
	// firstEstimate is the request's estimated input if it begins a conversation, and otherwise 0.
	firstEstimate int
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
	var price workers.Price
	if facts.Price != nil {
		price = *facts.Price
	}
	for {
		held, returned, err := b.tryReserve(req, price)
		if err != nil {
			return nil, err
		}
		if held != nil {
			return func(u workers.Usage) { b.settle(held, u) }, nil
		}
		select {
		case <-returned:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryReserve returns a reservation, or a channel that is closed when it is worth trying again, or the error of a limit.
func (b *budget) tryReserve(req *workers.Request, price workers.Price) (*reservation, <-chan struct{}, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	held := &reservation{}
	held.tokens = req.InputTokens
	if len(req.Messages) <= 2 { // a system prompt and a task, which no server has counted yet
		held.firstEstimate = req.InputTokens
		held.tokens = int(math.Ceil(float64(req.InputTokens) * b.bias))
	}
	held.cost = float64(held.tokens) * price.MostForInput(req.LongCache) / tokensPerPrice

	room, limit := b.roomForOutput(held.amount, price.Output/tokensPerPrice)
	alone := len(b.reserved) == 0
	needed := ampleReply
	if alone && !b.Share {
		needed = minReply
	}
	switch {
	case room >= min(req.MaxOutputTokens, needed):
		req.MaxOutputTokens = min(req.MaxOutputTokens, room)
		held.tokens += req.MaxOutputTokens
		held.cost += float64(req.MaxOutputTokens) * price.Output / tokensPerPrice
		b.reserved[held] = true
		return held, nil, nil
	case alone:
		return nil, nil, limit()
	default:
		return nil, b.returned, nil
	}
}

// roomForOutput returns the output tokens that are left after input, and the limit that bounds them.
func (b *budget) roomForOutput(input amount, outputPrice float64) (room int, limit func() error) {
	room = math.MaxInt32
	if b.Tokens == 0 && b.Cost == 0 {
		return room, nil
	}
	taken := b.spent.plus(input)
	for held := range b.reserved {
		taken = taken.plus(held.amount)
	}
	if b.Tokens > 0 {
		room = b.Tokens - taken.tokens
		limit = b.tokenLimit
	}
	if b.Cost == 0 {
		return room, limit
	}
	left := b.Cost - taken.cost
	if left < 0 {
		return -1, b.costLimit
	}
	if left < float64(room)*outputPrice {
		return int(left / outputPrice), b.costLimit
	}
	return room, limit
}

func (b *budget) settle(held *reservation, u workers.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.reserved, held)
	b.spent = b.spent.plus(amountOf(u))
	if held.firstEstimate > 0 {
		b.bias = max(b.bias, float64(u.InputTokens)/float64(held.firstEstimate))
	}
	close(b.returned)
	b.returned = make(chan struct{})
}

func amountOf(u workers.Usage) amount {
	u = u.Bounded()
	a := amount{tokens: u.InputTokens + u.OutputTokens}
	if u.CostUSD != nil {
		a.cost = *u.CostUSD
	}
	return a
}
