package hub

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"
)

// limited answers 429 with headers, given as names and values in turn.
func limited(headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

func TestARateLimitSetsThePause(t *testing.T) {
	for want, headers := range map[time.Duration][]string{
		56 * time.Second:  {"RateLimit", `"resolvers";r=0;t=55`},
		31 * time.Second:  {"Retry-After", "30"},
		91 * time.Second:  {"Retry-After", "30", "RateLimit", `"day";r=7;t=80000, "api";r=0;t=90`},
		121 * time.Second: {"Date", "Mon, 01 Jan 2001 00:00:00 GMT", "Retry-After", "Mon, 01 Jan 2001 00:02:00 GMT"},
		5 * time.Second:   {"Retry-After", "-3", "RateLimit", "t=soon"},
	} {
		h, c := newFakeHub(t, limited(headers...))
		ctx, cancel := context.WithCancel(t.Context())
		var got time.Duration
		c.RetryDelay = time.Second
		c.Progress = func(p Progress) {
			if p.Pause > 0 {
				got = p.Pause
				cancel()
			}
		}
		_, err := c.Fetch(ctx, testRef)
		cancel()
		if got != want || !errors.Is(err, context.Canceled) {
			t.Errorf("%q: paused for %v, and then %v; want %v", headers, got, err, want)
		}
		h.wantRanges(t, "")
	}
}

func TestADownloadGoesOnAfterARateLimit(t *testing.T) {
	h, c := newFakeHub(t, cut(0, 5), limited("Retry-After", "1"))
	mustFetch(t, c, testRef, weights)
	h.wantRanges(t, "", "bytes=5-", "bytes=5-")
}

func TestALastingRateLimitIsExplained(t *testing.T) {
	h, c := newFakeHub(t, limited("Retry-After", "3600"))
	_, err := c.Fetch(t.Context(), testRef)
	wantError(t, err, "429", "run again in 1h0m0s", "HF_TOKEN")
	h.wantRanges(t, "")

	_, c = newFakeHub(t, slices.Repeat([]http.HandlerFunc{limited()}, maxFailures)...)
	_, err = c.Fetch(t.Context(), testRef)
	wantError(t, err, "429", "run again later")
}

func FuzzAskedWait(f *testing.F) {
	f.Add("99999999999999999999", `"api";r=0;t=99999999999999999999`)
	f.Fuzz(func(t *testing.T, after, limit string) {
		if wait := askedWait(http.Header{"Retry-After": {after}, "Ratelimit": {limit}}); wait < 0 {
			t.Errorf("the wait is %v", wait)
		}
	})
}
