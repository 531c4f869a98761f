package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/muster/muster/internal/model/retry"
	"github.com/muster/muster/internal/text"
)

const (
	// maxRetries bounds the repeats of a request after faults, and maxLimited those after rate limits.
	maxRetries = 3
	maxLimited = 8
	// The user is told of a longWait. A limit that lasts beyond maxWait is an error.
	longWait = 10 * time.Second
	maxWait  = 65 * time.Minute

	requestTimeout   = 2 * time.Minute
	maxResponseBytes = 128 << 20
)

// transport carries the requests of all three libraries. It alone has the token, waits and retries,
// and it turns a refusal into a [*statusError].
type transport struct {
	server         server
	token          token
	writes, pushes *pacer
	notify         func(string)
	base           http.RoundTripper
}

func newTransport(s server, t token, env environment, notify func(string)) *transport {
	writes, pushes := pacers(s, t, env)
	return &transport{server: s, token: t, writes: writes, pushes: pushes, notify: notify, base: http.DefaultTransport}
}

func (t *transport) client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if !sameOrigin(next.URL, t.server.api()) {
			return fmt.Errorf("the server redirects to %s://%s, where the token is not sent; if the repository has moved, correct the remote or --forge-url", next.URL.Scheme, next.URL.Host)
		}
		if next.Method != via[0].Method || len(via) > 5 { // a write that turned into a read would seem to succeed
			return errors.New("the repository has moved; correct the remote's address")
		}
		return nil
	}}
}

// RoundTrip repeats a request that met a rate limit. After a fault it repeats all but a POST, which may have taken effect.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		body, err = io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
	}
	var faults, limited int
	for {
		resp, err := t.send(req, string(body))
		var refusal *statusError
		var waitErr error
		switch {
		case errors.As(err, &refusal) && refusal.limited && limited < maxLimited && refusal.wait <= maxWait:
			waitErr = t.wait(req.Context(), cmp.Or(refusal.wait, time.Minute<<min(limited, 3)))
			limited++
		case isFault(err) && req.Method != http.MethodPost && faults < maxRetries:
			waitErr = t.backOff(req.Context(), faults, err)
			faults++
		default:
			return resp, err
		}
		if waitErr != nil {
			return nil, waitErr
		}
	}
}

// send makes one attempt, and reads the whole answer.
func (t *transport) send(req *http.Request, body string) (*http.Response, error) {
	if req.Method != http.MethodGet {
		err := t.wait(req.Context(), t.writes.reserve(time.Now()))
		if err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(req.Context(), requestTimeout)
	defer cancel()
	out := req.Clone(ctx)
	out.Close = true // requests are few and far apart, and a POST on a stale connection could not be repeated
	out.Body = nil
	if body != "" {
		out.Body = io.NopCloser(strings.NewReader(body))
	}
	out.Header.Del("Private-Token")
	if sameOrigin(out.URL, t.server.api()) {
		t.authorize(out.Header)
	}
	resp, err := t.base.RoundTrip(out)
	if err != nil {
		return nil, networkError{err}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	if err != nil {
		return nil, networkError{err}
	}
	if resp.StatusCode >= http.StatusBadRequest {
		return nil, t.refusal(resp, data)
	}
	if resp.StatusCode == http.StatusOK && !gjson.ValidBytes(data) {
		return nil, errors.New("the answer is not JSON, so this may be a sign-in page or another kind of server; check --forge and --forge-url")
	}
	answer := *resp
	answer.Request = req
	answer.Body = io.NopCloser(strings.NewReader(string(data)))
	return &answer, nil
}

func (t *transport) authorize(h http.Header) {
	scheme := "Bearer "
	if t.server.kind == Gitea {
		scheme = "token "
	}
	h.Set("Authorization", scheme+t.token.value)
}

func (t *transport) refusal(resp *http.Response, body []byte) *statusError {
	var parts []string
	for _, path := range []string{"message", "error", "error_description", "errors.#.message", "errors.#.code"} {
		for _, part := range gjson.GetBytes(body, path).Array() {
			parts = append(parts, part.String())
		}
	}
	message := strings.ReplaceAll(strings.Join(parts, ": "), t.token.value, "[token]")
	e := &statusError{status: resp.StatusCode, message: text.Clip(text.Printable(text.OneLine(message)), 400), wait: askedWait(resp.Header)}
	// GitHub's secondary limits may come with no header, and that on new content even as a 422.
	saysLimit := strings.Contains(message, "rate limit") || strings.Contains(message, "submitted too quickly")
	switch e.status {
	case http.StatusTooManyRequests:
		e.limited = true
	case http.StatusForbidden:
		e.limited = e.wait > 0 || saysLimit
	case http.StatusUnprocessableEntity:
		e.limited = saysLimit
	}
	return e
}

// askedWait returns the wait that the headers ask for, or 0. Times count from the server's clock, in case ours is off.
func askedWait(h http.Header) time.Duration {
	const least = 10 * time.Millisecond
	if wait, err := time.ParseDuration(h.Get("Retry-After") + "s"); err == nil {
		return max(wait, least)
	}
	if wait, isDate := retry.UntilDate(h); isDate {
		return max(wait, time.Second)
	}
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-"} {
		reset, err := strconv.ParseInt(h.Get(prefix+"Reset"), 10, 64)
		if err == nil && h.Get(prefix+"Remaining") == "0" {
			return retry.Until(time.Unix(reset, 0), h) + time.Second
		}
	}
	return 0
}

// wait waits for a rate limit.
func (t *transport) wait(ctx context.Context, d time.Duration) error {
	if d >= longWait && t.notify != nil {
		t.notify(fmt.Sprintf("Waiting %s to keep within the rate limits of %s.", d.Round(time.Second), t.server.web.Host))
	}
	select {
	case <-time.After(d):
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// backOff waits after a fault, for as long as the server asks, or else for longer each time.
func (t *transport) backOff(ctx context.Context, faults int, fault error) error {
	var refusal *statusError
	if errors.As(fault, &refusal) && refusal.wait > 0 {
		return t.wait(ctx, min(refusal.wait, 5*time.Minute))
	}
	return t.wait(ctx, time.Second<<faults)
}
