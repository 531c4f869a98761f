package retry_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/provider/retry"
	"github.com/muster/muster/workers"
)

var (
	errDown    = &workers.ModelError{Kind: workers.KindUnavailable, Message: "down"}
	errRefused = errors.Join(errDown, &net.OpError{Op: "dial", Err: errors.New("connection refused")})
)

func limited(wait time.Duration) error {
	return &workers.ModelError{Kind: workers.KindRateLimit, RetryAfter: wait}
}

// failing returns each outcome in turn, and the last one from then on.
func failing(calls *int, outcomes ...error) workers.Model {
	return workers.ModelFunc(func(context.Context, workers.Request) (workers.Response, error) {
		*calls++
		return workers.Response{}, outcomes[min(*calls, len(outcomes))-1]
	})
}

func TestSchedule(t *testing.T) {
	for name, tt := range map[string]struct {
		policy   retry.Policy
		outcomes []error
		calls    int
		least    time.Duration // the waits before jitter
	}{
		"success":             {outcomes: []error{nil}, calls: 1},
		"recovery":            {outcomes: []error{errDown, limited(0), nil}, calls: 3, least: 3 * time.Second},
		"outage":              {outcomes: []error{errDown}, calls: 8, least: 123 * time.Second},
		"wrong address":       {outcomes: []error{errRefused}, calls: 3, least: 3 * time.Second},
		"server went away":    {outcomes: []error{errDown, errRefused}, calls: 8, least: 123 * time.Second},
		"retry after":         {outcomes: []error{limited(90 * time.Second), nil}, calls: 2, least: 90 * time.Second},
		"retry after a blink": {outcomes: []error{limited(time.Millisecond), nil}, calls: 2, least: time.Second},
		"retry after hours":   {outcomes: []error{limited(3 * time.Hour)}, calls: 1},
		"wrong key":           {outcomes: []error{&workers.ModelError{Kind: workers.KindAuth}}, calls: 1},
		"overflow":            {outcomes: []error{&workers.ModelError{Kind: workers.KindOverflow}}, calls: 1},
		"not the model's":     {outcomes: []error{errors.New("disk full")}, calls: 1},
		"own policy": {
			policy:   retry.Policy{Attempts: 4, Base: 2 * time.Second, Max: 3 * time.Second},
			outcomes: []error{errDown}, calls: 4, least: 8 * time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls int
				var told time.Duration
				tt.policy.OnRetry = func(err error, attempt int, wait time.Duration) {
					if err == nil || attempt != calls {
						t.Errorf("told of attempt %d (%v) after %d", attempt, err, calls)
					}
					told += wait
				}
				start := time.Now()
				_, err := retry.Wrap(failing(&calls, tt.outcomes...), tt.policy).Generate(t.Context(), workers.Request{})
				if want := tt.outcomes[len(tt.outcomes)-1]; !errors.Is(err, want) || calls != tt.calls {
					t.Errorf("got %v after %d calls, want %v after %d", err, calls, want, tt.calls)
				}
				if took := time.Since(start); took != told || took < tt.least || took > tt.least*5/4 {
					t.Errorf("waited %v and announced %v, want %v plus jitter", took, told, tt.least)
				}
			})
		})
	}
}

func TestEarlierAnswerEarnsPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls int
		m := retry.Wrap(failing(&calls, nil, errRefused, errRefused, errRefused, errRefused, nil), retry.Policy{})
		for range 2 {
			if _, err := m.Generate(t.Context(), workers.Request{}); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestCancelEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var calls int
		start := time.Now()
		_, err := retry.Wrap(failing(&calls, limited(time.Minute)), retry.Policy{}).Generate(ctx, workers.Request{})
		if !errors.Is(err, context.DeadlineExceeded) || calls != 1 || time.Since(start) != time.Second {
			t.Errorf("got %v after %d calls and %v", err, calls, time.Since(start))
		}
	})
}
