package retry_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/model/retry"
	"github.com/muster/muster/workers"
)

var (
	errDown    = &workers.ModelError{Kind: workers.KindUnavailable, Message: "down"}
	errRefused = errors.Join(errDown, &net.OpError{Op: "dial", Err: errors.New("connection refused")})
	patient    = retry.Policy{Patience: 100 * time.Second, MaxRetryAfter: 10 * time.Minute}
)

func limited(wait time.Duration) error {
	return &workers.ModelError{Kind: workers.KindRateLimit, RetryAfter: wait}
}

// failing returns each outcome in turn, and the last one from then on.
func failing(calls *int, outcomes ...error) func() error {
	return func() error {
		*calls++
		return outcomes[min(*calls, len(outcomes))-1]
	}
}

func TestSchedule(t *testing.T) {
	for name, tt := range map[string]struct {
		outcomes []error
		least    time.Duration // the waits before jitter
		down     bool
	}{
		"success":             {outcomes: []error{nil}},
		"recovery":            {outcomes: []error{errDown, limited(0), nil}, least: 750 * time.Millisecond},
		"outage":              {outcomes: []error{errDown}, least: 100 * time.Second, down: true},
		"wrong address":       {outcomes: []error{errRefused}, least: 3 * time.Second, down: true},
		"server went away":    {outcomes: []error{errDown, errRefused}, least: 100 * time.Second, down: true},
		"retry after":         {outcomes: []error{limited(5 * time.Minute), errDown, nil}, least: 5 * time.Minute},
		"retry after a blink": {outcomes: []error{limited(time.Millisecond), nil}, least: 250 * time.Millisecond},
		"retry after hours":   {outcomes: []error{limited(3 * time.Hour)}, down: true},
		"wrong key":           {outcomes: []error{&workers.ModelError{Kind: workers.KindAuth}}},
		"overflow":            {outcomes: []error{&workers.ModelError{Kind: workers.KindOverflow}}},
		"not the model's":     {outcomes: []error{errors.New("disk full")}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls int
				var told time.Duration
				policy := patient
				policy.OnRetry = func(err error, attempt int, wait time.Duration) {
					if err == nil || attempt != calls {
						t.Errorf("told of attempt %d (%v) after %d", attempt, err, calls)
					}
					told += wait
				}
				start := time.Now()
				err := new(retry.Retrier).Do(t.Context(), policy, failing(&calls, tt.outcomes...))
				gaveUp, ok := errors.AsType[*retry.GaveUp](err)
				if want := tt.outcomes[len(tt.outcomes)-1]; !errors.Is(err, want) || tt.down != (ok && gaveUp.Down) {
					t.Errorf("got %#v after %d calls, want %v", err, calls, want)
				}
				if took := time.Since(start); took != told || took < tt.least || took > tt.least*5/4 {
					t.Errorf("waited %v and announced %v, want %v plus jitter", took, told, tt.least)
				}
			})
		})
	}
}

func TestAModelThatAnswersOthersIsNotDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r retry.Retrier
		err := r.Do(t.Context(), retry.Policy{Patience: time.Second}, func() error {
			_ = r.Do(t.Context(), patient, func() error { return nil })
			return errRefused
		})
		if gaveUp, ok := errors.AsType[*retry.GaveUp](err); !ok || gaveUp.Down || gaveUp.Attempts != 20 {
			t.Errorf("got %#v", err)
		}
	})
}

func TestLongStallsLeaveRoomForMoreAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := new(retry.Retrier).Do(t.Context(), patient, func() error {
			<-time.After(5 * time.Minute)
			return errDown
		})
		if gaveUp, ok := errors.AsType[*retry.GaveUp](err); !ok || gaveUp.Attempts != 5 {
			t.Errorf("got %v", err)
		}
	})
}

func TestCancelEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var calls int
		start := time.Now()
		err := new(retry.Retrier).Do(ctx, patient, failing(&calls, limited(time.Minute)))
		if !errors.Is(err, context.DeadlineExceeded) || calls != 1 || time.Since(start) != time.Second {
			t.Errorf("got %v after %d calls and %v", err, calls, time.Since(start))
		}
	})
}
