package tracing

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/muster/muster/internal/model/retry"
)

const (
	// The waits between attempts double from firstWait, and add up to retryTime at most: enough for a collector's restart.
	firstWait = 250 * time.Millisecond
	retryTime = time.Minute
	// maxReply is far more than any reply needs.
	maxReply = 64 << 10
)

// collector is an OTLP/HTTP client. The SDK's own would link all of gRPC into the program.
type collector struct {
	*settings
	client *http.Client
	// running is done once runEnded has been called.
	running  context.Context
	runEnded context.CancelFunc
}

// refusal says why a collector did not take spans.
type refusal struct {
	collector, reason string
	// spans is how many it rejected, if that was not all.
	spans int
	// temporary says that a retry may succeed, and unreachable that there was no answer at all.
	temporary, unreachable bool
	// retryAfter is the wait that the collector asked for.
	retryAfter time.Duration
}

func (r *refusal) Error() string { return "the collector at " + r.collector + " " + r.reason }

func newCollector(s *settings) *collector {
	client := &http.Client{
		Timeout:   s.timeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.tls, ForceAttemptHTTP2: true},
		// The headers hold keys, which are for this endpoint alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	running, runEnded := context.WithCancel(context.Background())
	return &collector{settings: s, client: client, running: running, runEnded: runEnded}
}

func (*collector) Start(context.Context) error { return nil }

// Stop is called by the SDK after the last upload.
func (c *collector) Stop(context.Context) error {
	c.client.CloseIdleConnections()
	return nil
}

// UploadTraces sends spans, and retries after a temporary failure.
func (c *collector) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	body, err := encodeRequest(spans, c.json)
	if err != nil {
		return err
	}
	if c.gzip {
		body = compress(body)
	}
	deadline := time.Now().Add(retryTime)
	for wait := firstWait; ; wait *= 2 {
		refused := c.post(ctx, body)
		if refused == nil {
			return nil
		}
		refused.collector = c.endpoint.Host // the rest of a URL may hold a key
		pause := max(wait+rand.N(wait/2), refused.retryAfter)
		if !refused.temporary || time.Until(deadline) < pause {
			return refused
		}
		var giveUp <-chan struct{}
		if refused.unreachable { // nobody should wait at the end of every run for a collector that is not there
			giveUp = c.running.Done()
		}
		select {
		case <-time.After(pause):
		case <-giveUp:
			return refused
		case <-ctx.Done():
			return refused
		}
	}
}

func compress(body []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write(body) // writing to a buffer cannot fail
	_ = w.Close()
	return compressed.Bytes()
}

// post makes one request. It returns nil if the collector took all spans.
func (c *collector) post(ctx context.Context, body []byte) *refusal {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return &refusal{reason: "has no valid URL"}
	}
	c.setHeaders(req.Header)
	resp, err := c.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok && ctx.Err() == nil {
		return &refusal{reason: "cannot be reached: " + failed.Err.Error(), temporary: true, unreachable: true}
	}
	if err != nil {
		return &refusal{reason: "did not answer in time"}
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(resp.Body, maxReply)) // the status says what matters most
	if resp.StatusCode/100 != 2 {
		return statusRefusal(resp)
	}
	if n, why := decodeRejected(reply, c.json); n > 0 {
		return &refusal{reason: fmt.Sprintf("rejected some: %.200q", why), spans: n}
	}
	return nil
}

func (c *collector) setHeaders(header http.Header) {
	header.Set("User-Agent", "muster")
	for _, h := range c.headers {
		header.Set(string(h.Key), h.Value.AsString())
	}
	if c.json {
		header.Set("Content-Type", "application/json")
	} else {
		header.Set("Content-Type", "application/x-protobuf")
	}
	if c.gzip {
		header.Set("Content-Encoding", "gzip")
	}
}

// statusRefusal explains a response whose status is not one of success.
func statusRefusal(resp *http.Response) *refusal {
	refused := &refusal{reason: fmt.Sprintf("answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		refused.temporary = true
		refused.retryAfter = parseRetryAfter(resp.Header)
	case http.StatusUnauthorized, http.StatusForbidden:
		refused.reason += "; check OTEL_EXPORTER_OTLP_HEADERS"
	case http.StatusNotFound:
		refused.reason += "; OTEL_EXPORTER_OTLP_ENDPOINT gets /v1/traces added, and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT does not"
	}
	return refused
}

func parseRetryAfter(header http.Header) time.Duration {
	if wait, isDate := retry.UntilDate(header); isDate {
		return wait
	}
	seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 31) // anything else asks for no wait
	return time.Duration(seconds) * time.Second
}
