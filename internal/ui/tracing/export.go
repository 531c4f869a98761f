package tracing

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	// spanBytes is about what a span takes in memory, besides the text of its attributes.
	spanBytes = 1000
	// maxQueuedBytes holds some 60,000 spans, which is a batch of 10,000 items while the collector is away.
	maxQueuedBytes = 64 << 20
	// maxRequestBytes stays well below the 4 MiB at which collectors begin to refuse a request.
	maxRequestBytes = 1 << 20
	// exportInterval lets a viewer follow a run closely, at about one request a second.
	exportInterval = time.Second
)

// processor is the SDK's batch span processor, with the two things that it lacks: a limit in
// bytes, since a span with content can be large, and a count of the spans that are lost.
type processor struct {
	sdktrace.SpanProcessor
	exporter *exporter
	maxBytes int
}

func newProcessor(c *collector) *processor {
	ctx, abort := context.WithCancel(context.Background())
	e := &exporter{collector: c, otlp: otlptrace.NewUnstarted(c), ctx: ctx, abort: abort}
	batcher := sdktrace.NewBatchSpanProcessor(e,
		sdktrace.WithMaxQueueSize(maxQueuedBytes/spanBytes),
		sdktrace.WithMaxExportBatchSize(maxRequestBytes/spanBytes),
		sdktrace.WithBatchTimeout(exportInterval),
		sdktrace.WithExportTimeout(0), // the collector has its own time limits
	)
	return &processor{SpanProcessor: batcher, exporter: e, maxBytes: maxQueuedBytes}
}

// OnEnd queues span, or drops it if the queue is full. It never waits.
func (p *processor) OnEnd(span sdktrace.ReadOnlySpan) {
	if p.exporter.counts.admit(sizeOf(span), p.maxBytes) {
		p.SpanProcessor.OnEnd(span)
	}
}

// Shutdown exports the queued spans until ctx is done. Its error counts all spans that were ever lost.
func (p *processor) Shutdown(ctx context.Context) error {
	p.exporter.collector.runEnded()
	// Given ctx, the SDK would return in time but go on exporting in the background.
	// Aborting the exporter empties the queue at once, so the SDK can be waited for.
	stop := context.AfterFunc(ctx, p.exporter.abort)
	defer stop()
	err := p.SpanProcessor.Shutdown(context.WithoutCancel(ctx))
	return errors.Join(err, p.exporter.counts.loss())
}

// exporter sends the SDK's batches to the collector, and counts what arrives.
type exporter struct {
	collector *collector
	otlp      *otlptrace.Exporter
	counts    counts
	// ctx governs all requests, since nothing can cancel the context that the SDK passes.
	ctx   context.Context
	abort context.CancelFunc
}

// ExportSpans sends a batch in requests of about maxRequestBytes. It records errors and
// returns none, because the SDK would pass them to its process-wide error handler.
func (e *exporter) ExportSpans(_ context.Context, batch []sdktrace.ReadOnlySpan) error {
	for len(batch) > 0 {
		n, size := 0, 0
		for n < len(batch) && size < maxRequestBytes {
			size += sizeOf(batch[n])
			n++
		}
		delivered, err := e.send(batch[:n])
		e.counts.record(size, delivered, err)
		batch = batch[n:]
	}
	return nil
}

// send returns how many spans the collector took and, if that is known, why it did not take all.
func (e *exporter) send(spans []sdktrace.ReadOnlySpan) (delivered int, err error) {
	if e.ctx.Err() != nil {
		return 0, nil
	}
	err = e.otlp.ExportSpans(e.ctx, spans)
	if err == nil {
		return len(spans), nil
	}
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return 0, err
	}
	if refused.spans > 0 {
		return max(0, len(spans)-refused.spans), refused
	}
	return 0, refused
}

// Shutdown is called by the SDK after the last export.
func (e *exporter) Shutdown(context.Context) error {
	e.abort()
	e.collector.client.CloseIdleConnections()
	return nil
}

func sizeOf(span sdktrace.ReadOnlySpan) int {
	size := spanBytes
	for _, attr := range span.Attributes() {
		size += len(attr.Value.AsString())
	}
	return size
}

// counts follows spans from their end to the collector. A span that ended and was not
// delivered is lost, wherever it was dropped. It is safe for concurrent use.
type counts struct {
	mu               sync.Mutex
	ended, delivered int
	queuedBytes      int
	firstErr         error
}

// admit counts a span that has ended, and reports whether the queue has room for it.
func (c *counts) admit(size, maxBytes int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended++
	if c.queuedBytes+size > maxBytes {
		return false
	}
	c.queuedBytes += size
	return true
}

// record counts a request that took size bytes from the queue.
func (c *counts) record(size, delivered int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queuedBytes -= size
	c.delivered += delivered
	if c.firstErr == nil {
		c.firstErr = err
	}
}

// loss says how many spans were lost and why, or is nil if all were delivered.
func (c *counts) loss() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.delivered == c.ended {
		return nil
	}
	cause := c.firstErr
	if cause == nil {
		cause = errors.New("the collector did not keep up")
	}
	return fmt.Errorf("%d of %d spans were not exported: %w", c.ended-c.delivered, c.ended, cause)
}
