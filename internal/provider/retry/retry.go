// Package retry repeats the model requests that may succeed later. It is the only layer that does.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/muster/muster/workers"
)

const (
	// The defaults wait about two minutes in all, which outlasts a per-minute limit or a restart.
	defaultAttempts = 8
	defaultBase     = time.Second
	defaultMax      = time.Minute
	// unreachableAttempts gives an address that has never answered about three seconds.
	// It is more likely mistyped than down.
	unreachableAttempts = 3
	// maxRetryAfter is the longest wait to sit through. Beyond it, resuming later serves the user better.
	maxRetryAfter = 10 * time.Minute
)

// Policy says how long to keep trying. The zero value makes eight attempts over about two minutes.
type Policy struct {
	// Attempts is the most that one request gets, the first included.
	Attempts int
	// Base is the first wait. Each next one doubles, up to Max, and jitter adds up to a quarter.
	Base, Max time.Duration
	// OnRetry, if set, is told that attempt (from 1) failed with err, before the wait.
	// It runs on the goroutine that called Generate.
	OnRetry func(err error, attempt int, wait time.Duration)
}

// Wrap returns a model that retries m's failures of [workers.KindUnavailable] and
// [workers.KindRateLimit], never sooner than the server asks. When it gives up, its error
// wraps the last failure. It remembers whether m ever answered, so share it among workers.
func Wrap(m workers.Model, p Policy) workers.Model {
	p.Attempts = cmp.Or(p.Attempts, defaultAttempts)
	p.Base = cmp.Or(p.Base, defaultBase)
	p.Max = cmp.Or(p.Max, defaultMax)
	return &model{next: m, policy: p}
}

type model struct {
	next    workers.Model
	policy  Policy
	reached atomic.Bool
}

func (m *model) Generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	backoff := min(m.policy.Base, m.policy.Max)
	for attempt := 1; ; attempt++ {
		resp, err := m.next.Generate(ctx, req)
		if ctx.Err() == nil && !unreachable(err) {
			m.reached.Store(true)
		}
		fault, ok := errors.AsType[*workers.ModelError](err)
		switch {
		case !ok, fault.Kind != workers.KindUnavailable && fault.Kind != workers.KindRateLimit:
			return resp, err
		case ctx.Err() != nil:
			return resp, ctx.Err()
		case fault.RetryAfter > maxRetryAfter:
			return resp, fmt.Errorf("%w; try again in %v", err, fault.RetryAfter.Round(time.Second))
		case attempt >= m.policy.Attempts, attempt >= unreachableAttempts && !m.reached.Load():
			return resp, fmt.Errorf("%w; gave up after attempt %d", err, attempt)
		}
		// Jitter keeps workers that failed together from returning together.
		wait := max(backoff, fault.RetryAfter)
		wait += rand.N(wait/4 + 1)
		if m.policy.OnRetry != nil {
			m.policy.OnRetry(err, attempt, wait)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return workers.Response{}, ctx.Err()
		}
		backoff = min(2*backoff, m.policy.Max)
	}
}

// unreachable reports whether err is a failure to make any connection.
func unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}
