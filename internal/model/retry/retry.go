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
	// defaultAttempts ends a request that keeps failing while others pass.
	// If three in ten fail at random, one request in 30 billion runs out.
	defaultAttempts = 20
	// minAttempts keeps one slow failure from using up all patience.
	minAttempts = 2
	// firstWait is short, since most failures are single ones.
	firstWait = 250 * time.Millisecond
	// maxWait bounds how long a recovery goes unnoticed.
	maxWait = 15 * time.Second
	// Waits double, but grow by only this factor while the model answers others.
	gentleGrowth = 1.3
	// maxRound is the most patience that one wait and attempt use up, so that
	// a stall or a long Retry-After leaves room for a few more.
	maxRound = 20 * time.Second
	// unreachedPatience is for an address that never took a connection, or has only served web pages. It is more likely mistyped than down.
	unreachedPatience = 3 * time.Second
)

// Policy says how long to keep trying one request.
type Policy struct {
	// Patience is how long the model may go without answering anyone.
	Patience time.Duration
	// MaxRetryAfter is the longest wait that the server may ask for.
	MaxRetryAfter time.Duration
	// Answered, if set, reports whether the server has answered for any model, so that its address is right.
	Answered func() bool
	// Attempts is the most that the request gets, the first included. Zero means twenty.
	Attempts int
	// OnRetry, if set, is told that attempt (from 1) failed with err, before the wait.
	OnRetry func(err error, attempt int, wait time.Duration)
}

// GaveUp is the error of a request that was not worth another attempt.
type GaveUp struct {
	// Last is the last failure, and Fault the [*workers.ModelError] in it.
	Last     error
	Fault    *workers.ModelError
	Attempts int
	// Down says that the model fails everyone, rather than this request.
	Down bool
}

// Error implements the error interface.
func (e *GaveUp) Error() string {
	if e.Fault.RetryAfter >= time.Second {
		return fmt.Sprintf("%v; try again in %v", e.Last, e.Fault.RetryAfter.Round(time.Second))
	}
	return fmt.Sprintf("%v; gave up after attempt %d", e.Last, e.Attempts)
}

// Unwrap returns the last failure.
func (e *GaveUp) Unwrap() error { return e.Last }

// Retrier retries the requests to one model, and remembers how they fare. Share it among workers.
// The zero value is ready to use.
type Retrier struct {
	reached atomic.Bool  // a model's server has taken a connection
	answers atomic.Int64 // the requests that have succeeded
}

// Do repeats try after failures of [workers.KindUnavailable] and [workers.KindRateLimit],
// never sooner than the server asks, until it returns [*GaveUp]. Other errors pass through.
func (r *Retrier) Do(ctx context.Context, p Policy, try func() error) error {
	var backoff time.Duration
	var unanswered time.Duration // how long the model has answered nobody
	roundBegan := time.Now()
	answers := r.answers.Load()
	for attempt := 1; ; attempt++ {
		err := try()
		r.observe(err)
		fault, ok := retryable(err)
		if !ok {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}

		growth := 2.0
		unanswered += min(time.Since(roundBegan), maxRound)
		if r.answers.Load() != answers { // another request was answered meanwhile
			growth = gentleGrowth
			unanswered = 0
		}
		roundBegan = time.Now()
		answers = r.answers.Load()

		left := r.patience(p) - unanswered
		outOfPatience := left <= 0 && attempt >= minAttempts
		down := outOfPatience || fault.RetryAfter > p.MaxRetryAfter
		if down || attempt >= cmp.Or(p.Attempts, defaultAttempts) {
			return &GaveUp{Last: err, Fault: fault, Attempts: attempt, Down: down}
		}

		backoff = time.Duration(growth * float64(backoff))
		backoff = min(max(backoff, firstWait), maxWait)
		wait := max(min(backoff, left), firstWait, fault.RetryAfter)
		wait += rand.N(min(wait, maxWait)/4 + 1) // keeps workers that failed together from returning together
		if p.OnRetry != nil {
			p.OnRetry(err, attempt, wait)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// observe notes what the outcome of one attempt says about the model.
func (r *Retrier) observe(err error) {
	if err == nil {
		r.answers.Add(1)
		r.reached.Store(true)
		return
	}
	if fault, ok := errors.AsType[*workers.ModelError](err); ok && !unreachable(err) && !isErrorPage(fault) {
		r.reached.Store(true)
	}
}

func (r *Retrier) patience(p Policy) time.Duration {
	if r.reached.Load() || (p.Answered != nil && p.Answered()) {
		return p.Patience
	}
	return min(p.Patience, unreachedPatience)
}

// retryable returns the model's failure in err, if it is of a kind that may pass.
func retryable(err error) (*workers.ModelError, bool) {
	fault, ok := errors.AsType[*workers.ModelError](err)
	return fault, ok && (fault.Kind == workers.KindUnavailable || fault.Kind == workers.KindRateLimit)
}

// isErrorPage reports whether a fault is a web page that gives no hope of a model behind it.
func isErrorPage(fault *workers.ModelError) bool {
	return fault.WebPage && fault.Kind != workers.KindRateLimit && fault.RetryAfter == 0
}

// unreachable reports whether err is a failure to make any connection.
func unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}
