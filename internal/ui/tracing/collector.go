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
	// closing is closed when the run has ended.
	closing chan struct{}
}

// refusal says why a collector did not take spans.
type refusal struct {
	collector, reason string
	// spans is how many it rejected, if that was not all.
	spans int
	// retry says that the fault may pass, and down that there was no answer. wait is what the collector asked for.
	retry, down bool
	wait        time.Duration
}

func (r *refusal) Error() string { return "the collector at " + r.collector + " " + r.reason }

func newCollector(s *settings) *collector {
	return &collector{settings: s, closing: make(chan struct{}), client: &http.Client{
		Timeout:   s.timeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.tls, ForceAttemptHTTP2: true},
		// The headers hold keys, which are for this endpoint alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (*collector) Start(context.Context) error { return nil }
func (*collector) Stop(context.Context) error  { return nil }

// UploadTraces sends spans, again and again while the fault is one that may pass.
func (c *collector) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	body, err := encodeRequest(spans, c.json)
	if err != nil {
		return err
	}
	if c.gzip {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(body) // a buffer takes all
		_ = w.Close()
		body = packed.Bytes()
	}
	deadline := time.Now().Add(retryTime)
	for wait := firstWait; ; wait *= 2 {
		refused := c.post(ctx, body)
		if refused == nil {
			return nil
		}
		refused.collector = c.endpoint.Host // the rest of a URL may hold a key
		pause := max(wait+rand.N(wait/2), refused.wait)
		if !refused.retry || time.Until(deadline) < pause {
			return refused
		}
		var giveUp <-chan struct{}
		if refused.down { // nobody should wait at the end of every run for a collector that is not there
			giveUp = c.closing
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

func (c *collector) post(ctx context.Context, body []byte) *refusal {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return &refusal{reason: "has no valid URL"}
	}
	req.Header.Set("User-Agent", "muster")
	for _, h := range c.headers {
		req.Header.Set(h.key, h.value)
	}
	if req.Header.Set("Content-Type", "application/x-protobuf"); c.json {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	resp, err := c.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok && ctx.Err() == nil {
		return &refusal{reason: "cannot be reached: " + failed.Err.Error(), retry: true, down: true}
	} else if err != nil {
		return &refusal{reason: "did not answer in time"}
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(resp.Body, maxReply)) // the status says what matters most
	if resp.StatusCode/100 == 2 {
		if n, why := decodeRejected(reply, c.json); n > 0 {
			return &refusal{reason: fmt.Sprintf("rejected some: %.200q", why), spans: n}
		}
		return nil
	}
	refused := &refusal{reason: fmt.Sprintf("answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		refused.retry, refused.wait = true, retryAfter(resp.Header.Get("Retry-After"))
	case http.StatusUnauthorized, http.StatusForbidden:
		refused.reason += "; check OTEL_EXPORTER_OTLP_HEADERS"
	case http.StatusNotFound:
		refused.reason += "; OTEL_EXPORTER_OTLP_ENDPOINT gets /v1/traces added, and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT does not"
	}
	return refused
}

func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(header, 10, 31) // anything else asks for no wait
	return time.Duration(seconds) * time.Second
}
