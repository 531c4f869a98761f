package adapter

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

const testKey = "sk-test-12345"

func modelError(t *testing.T, err error) *workers.ModelError {
	t.Helper()
	fault, ok := errors.AsType[*workers.ModelError](err)
	if !ok {
		t.Fatalf("got %v, want a ModelError", err)
	}
	return fault
}

func wantFailure(t *testing.T, chat *Chat, kind workers.ErrorKind, says string) error {
	t.Helper()
	defer chat.HTTPClient.CloseIdleConnections()
	_, err := chat.Generate(t.Context(), hello)
	got := modelError(t, err)
	if text := err.Error(); got.Kind != kind || !strings.Contains(text, says) || strings.Contains(text, testKey) || len(text) > 1000 {
		t.Errorf("got %s: %v\nwant %s: …%s…", got.Kind, err, kind, says)
	}
	return err
}

func TestRefusals(t *testing.T) {
	for _, tt := range []struct {
		status int
		body   string
		kind   workers.ErrorKind
		says   string
	}{
		{401, `{"error":{"message":"Incorrect key ` + testKey + `"}}`, workers.KindAuth, "check TEST_KEY"},
		{400, `[{"error":{"code":400,"message":"API key not valid."}}]`, workers.KindAuth, "said: API key not valid."},
		{402, `no balance`, workers.KindQuota, "credit"},
		{429, `{"error":{"type":"insufficient_quota","code":null}}`, workers.KindQuota, "credit"},
		{429, `{"error":{"code":"project_spend_limit_exceeded"}}`, workers.KindQuota, "credit"},
		{429, `{"error":{"message":"Too many tokens; reduce the length of the messages"}}`, workers.KindRateLimit, "HTTP 429"},
		{400, `{"error":{"message":"You have reached your specified API usage limits."}}`, workers.KindQuota, "credit"},
		{400, `{"error":{"message":"max_tokens exceed context limit: 8000 + 900 > 8192"}}`, workers.KindOverflow, "window"},
		{413, `{"error":{"code":"rate_limit_exceeded"}}`, workers.KindRefused, "per-minute"},
		{400, `{"error":{"code":"context_length_exceeded"}}`, workers.KindOverflow, "window"},
		{400, `{"object":"error","message":"maximum context length is 8192 tokens"}`, workers.KindOverflow, "8192"},
		{400, `{"error":{"code":"1261"}}`, workers.KindOverflow, "window"},
		{400, `{"error":{"message":"Provider failed","metadata":{"raw":"prompt is too long"}}}`, workers.KindOverflow, "too long"},
		{500, `{"error":{"type":"exceed_context_size_error"}}`, workers.KindOverflow, "window"},
		{500, `{"error":{"message":"Context size has been exceeded."}}`, workers.KindUnavailable, "--parallel"},
		{500, `{"error":{"message":"tools param requires --jinja flag"}}`, workers.KindRefused, "cannot call tools"},
		{404, `{"error":"model 'gpt-5' not found"}`, workers.KindRefused, `the model "gpt-5"`},
		{404, `{"detail":"Not Found"}`, workers.KindRefused, "check the base URL"},
		{422, `{"message":{"detail":"extra field"}}`, workers.KindRefused, "extra field"},
		{400, strings.Repeat("long ", 1<<16), workers.KindRefused, "…"},
		{502, `<html>Bad gateway</html>`, workers.KindUnavailable, "down"},
		{200, "\n<!doctype html>", workers.KindRefused, "web page"},
		{200, `{"error":"Unexpected endpoint or method."}`, workers.KindRefused, "no model API"},
	} {
		chat, _ := serve(t, Config{Key: testKey, KeyEnv: "TEST_KEY"}, always(scripted.Reply{Status: tt.status, Body: tt.body}))
		_ = wantFailure(t, chat, tt.kind, tt.says)
	}
}

func TestFailedStreams(t *testing.T) {
	const start = ": ping\n\ndata: {\"choices\":[{\"delta\":{\"content\":\"so\"}}]}\n\n"
	for _, tt := range []struct {
		rest string
		kind workers.ErrorKind
		says string
	}{
		{"", workers.KindUnavailable, "before it was complete"},
		{"data: [DONE]\n\n", workers.KindUnavailable, "before it was complete"},
		{"data: {\"choices\":[{\"del\n\n" + finish("stop"), workers.KindUnavailable, "unreadable"},
		{`data: {"error":{"message":"boom"}}`, workers.KindUnavailable, "boom"},
		{`data: {"id":"1","error":{"code":429},"choices":[{"finish_reason":"error"}]}`, workers.KindRateLimit, "rate"},
		{`data: {"choices":[{"error":{"code":402}}]}`, workers.KindQuota, "credit"},
		{`error: {"code":400,"type":"exceed_context_size_error"}`, workers.KindOverflow, "window"},
		{"event: error\ndata: over\x1bloaded\n\n", workers.KindUnavailable, "over loaded"},
		{`{"error":{"type":"invalid_request_error"}}`, workers.KindRefused, "refused"},
		{finish("content_filter"), workers.KindRefused, "content filter"},
		{finish("model_context_window_exceeded"), workers.KindOverflow, "window"},
		{finish("error"), workers.KindUnavailable, "broke off"},
		{"data: " + strings.Repeat("x", maxReply), workers.KindRefused, "too large"},
	} {
		chat, _ := serve(t, Config{}, always(scripted.Reply{Raw: start + tt.rest}))
		_ = wantFailure(t, chat, tt.kind, tt.says)
	}
	chat, _ := serve(t, Config{}, always(scripted.Reply{Calls: []scripted.Call{scripted.Tool("read", nil)}, Cut: true}))
	_ = wantFailure(t, chat, workers.KindUnavailable, "before it was complete")
	chat, _ = serve(t, Config{}, always(scripted.Say(strings.Repeat("x", maxReply+1))))
	_ = wantFailure(t, chat, workers.KindRefused, "too large")
}

func TestRetryAfter(t *testing.T) {
	for _, tt := range []struct {
		header http.Header
		body   string
		want   time.Duration
	}{
		{http.Header{"Retry-After": {"7"}}, "", 7 * time.Second},
		{http.Header{"Retry-After": {"7"}, "Retry-After-Ms": {"6500.5"}}, "", 6500500 * time.Microsecond},
		{http.Header{"Retry-After": {"Mon, 02 Jan 2006 15:05:05 GMT"}, "Date": {"Mon, 02 Jan 2006 15:04:05 GMT"}}, "", time.Minute},
		{http.Header{"Retry-After": {"soon"}}, "", 0},
		{http.Header{"Retry-After": {"-1"}}, "", 0},
		{nil, "Please try again in 1m2.5s.", 62500 * time.Millisecond},
		{nil, "Please retry after 6 seconds.", 6 * time.Second},
		{nil, `[{"error":{"details":[{"retryDelay": "12s"}]}}]`, 12 * time.Second},
	} {
		chat, _ := serve(t, Config{}, always(scripted.Reply{Status: http.StatusTooManyRequests, Header: tt.header, Body: tt.body}))
		if got := modelError(t, wantFailure(t, chat, workers.KindRateLimit, "rate")).RetryAfter; got != tt.want {
			t.Errorf("%v %s: got %v, want %v", tt.header, tt.body, got, tt.want)
		}
	}
}

func TestWrongAddresses(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/old/", http.RedirectHandler("/new", http.StatusMovedPermanently))
	plain, secure := httptest.NewServer(mux), httptest.NewUnstartedServer(mux)
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	for base, says := range map[string]string{
		plain.URL + "?key=" + testKey:                  "should be " + plain.URL + "/v1",
		plain.URL + "/old":                             "redirects",
		strings.Replace(plain.URL, "http", "https", 1): "http://",
		strings.TrimPrefix(plain.URL, "http://"):       "not valid",
		secure.URL:                                     "cannot trust",
	} {
		_ = wantFailure(t, NewChat(Config{BaseURL: base}), workers.KindRefused, says)
	}
	_ = wantFailure(t, NewChat(Config{BaseURL: plain.URL, Key: testKey + "\nmore"}), workers.KindAuth, "line break")

	refusing := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}}}
	err := wantFailure(t, NewChat(Config{BaseURL: plain.URL, HTTPClient: refusing}), workers.KindUnavailable, "server is running")
	if _, ok := errors.AsType[*net.OpError](err); !ok {
		t.Error("the error hides its cause from the retry layer")
	}
}

func TestSilence(t *testing.T) {
	// stalling sends a keep-alive a minute for five minutes, then last, and never closes.
	stalling := func(last string) *Chat {
		return offline(Config{IdleTimeout: 2 * time.Minute}, func(r *http.Request) io.Reader {
			body, w := io.Pipe()
			go func() {
				for range 5 {
					<-time.After(time.Minute)
					_, _ = io.WriteString(w, ": ping\n\n")
				}
				_, _ = io.WriteString(w, last)
				<-r.Context().Done()
				w.CloseWithError(r.Context().Err())
			}()
			return body
		})
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_ = wantFailure(t, stalling("\n"), workers.KindUnavailable, "sent nothing for 2m")
		if took := time.Since(start); took != 7*time.Minute {
			t.Errorf("gave up after %v", took)
		}
		start = time.Now()
		generate(t, stalling(deltas()), hello)
		if took := time.Since(start); took != 5*time.Minute+drainTime {
			t.Errorf("a finished reply returned after %v", took)
		}
	})
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	chat, _ := serve(t, Config{}, func(r *scripted.Request) scripted.Reply {
		cancel()
		<-r.Context().Done()
		return scripted.Reply{Cut: true}
	})
	if _, err := chat.Generate(ctx, hello); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
