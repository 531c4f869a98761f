package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/workers"
)

var errLimited = &workers.ModelError{Kind: workers.KindRateLimit}

// crowd sends each requests from every one of n goroutines.
func crowd(t *testing.T, g *Gate, n, each int, request func() error) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			for range each {
				_ = g.Do(t.Context(), time.Hour, request) // callers count outcomes themselves
			}
		})
	}
	wg.Wait()
}

func slow(err error) func() error {
	return func() error {
		<-time.After(time.Second)
		return err
	}
}

func TestABurstCountsOnceAndTheLimitRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		crowd(t, &g, 8, 1, slow(&workers.ModelError{Kind: workers.KindUnavailable, Status: 500}))
		crowd(t, &g, 8, 1, slow(errors.New("budget reached")))
		if g.limit != 0 {
			t.Errorf("other failures set the limit to %d", g.limit)
		}
		crowd(t, &g, 8, 1, slow(errLimited))
		if g.limit != 6 {
			t.Errorf("a burst of 8 left the limit at %d", g.limit)
		}
		crowd(t, &g, 8, 10, slow(errLimited))
		if g.limit != 1 {
			t.Errorf("a long overload left the limit at %d", g.limit)
		}
		crowd(t, &g, 8, 1, slow(nil))
		if g.limit < 8 {
			t.Errorf("the limit came back only to %d", g.limit)
		}
	})
}

func TestItSettlesAtWhatTheServerTakes(t *testing.T) {
	for _, slots := range []int32{1, 2, 5} {
		synctest.Test(t, func(t *testing.T) {
			var active, refused atomic.Int32
			crowd(t, new(Gate), 16, 50, func() error {
				if active.Add(1) > slots {
					active.Add(-1)
					refused.Add(1)
					<-time.After(10 * time.Millisecond)
					return errLimited
				}
				defer active.Add(-1)
				<-time.After(time.Second + rand.N(time.Second))
				return nil
			})
			if n := refused.Load(); n > 120 {
				t.Errorf("%d slots: %d of 800 requests were refused", slots, n)
			}
		})
	}
}

func TestAPauseHoldsEveryone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		_ = g.Do(t.Context(), 0, func() error { return &workers.ModelError{Kind: workers.KindRateLimit, RetryAfter: time.Minute} })
		start := time.Now()
		err := g.Do(t.Context(), time.Second, slow(nil))
		if fault, ok := errors.AsType[*workers.ModelError](err); !ok || fault.RetryAfter != time.Minute {
			t.Errorf("an impatient request got %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := g.Do(ctx, time.Hour, slow(nil)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a cancelled request got %v", err)
		}
		crowd(t, &g, 4, 1, func() error {
			if waited := time.Since(start); waited != time.Minute {
				t.Errorf("admitted after %v", waited)
			}
			return nil
		})
	})
}
