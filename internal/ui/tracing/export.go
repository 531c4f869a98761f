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
	collector *collector
	exporter  *exporter
	abort     context.CancelFunc // ends the exporter's requests
	maxBytes  int
}

func newProcessor(c *collector) *processor {
	ctx, abort := context.WithCancel(context.Background())
	otlp, _ := otlptrace.New(ctx, c) // starting a collector cannot fail
	e := &exporter{Exporter: otlp, ctx: ctx}
	batcher := sdktrace.NewBatchSpanProcessor(e,
		sdktrace.WithMaxQueueSize(maxQueuedBytes/spanBytes),
		sdktrace.WithMaxExportBatchSize(maxRequestBytes/spanBytes),
		sdktrace.WithBatchTimeout(exportInterval),
		sdktrace.WithExportTimeout(0), // the collector has its own time limits
	)
	return &processor{SpanProcessor: batcher, collector: c, exporter: e, abort: abort, maxBytes: maxQueuedBytes}
}

// OnEnd queues span, or drops it if the queue is full. It never waits.
func (p *processor) OnEnd(span sdktrace.ReadOnlySpan) {
	if p.exporter.admit(sizeOf(span), p.maxBytes) {
		p.SpanProcessor.OnEnd(span)
	}
}

// Shutdown exports the queued spans until ctx is done. Its error counts all spans that were ever lost.
func (p *processor) Shutdown(ctx context.Context) error {
	defer p.abort()
	p.collector.runEnded()
	// Given ctx, the SDK would return in time but go on exporting in the background.
	// Aborting the exporter empties the queue at once, so the SDK can be waited for.
	stop := context.AfterFunc(ctx, p.abort)
	defer stop()
	err := p.SpanProcessor.Shutdown(context.WithoutCancel(ctx))
	return errors.Join(err, p.exporter.loss())
}

// exporter is the SDK's OTLP exporter, with a count of what arrives. A span that ended
// and was not delivered is lost, wherever it was dropped. It is safe for concurrent use.
type exporter struct {
	*otlptrace.Exporter
	// ctx governs all requests, since nothing can cancel the context that the SDK passes.
	ctx context.Context

	mu               sync.Mutex
	ended, delivered int
	queuedBytes      int
	firstErr         error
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
		e.send(batch[:n], size)
		batch = batch[n:]
	}
	return nil
}

// send makes one request, for spans that took size bytes of the queue, and counts what the collector took.
func (e *exporter) send(spans []sdktrace.ReadOnlySpan, size int) {
	if e.ctx.Err() != nil {
		return
	}
	err := e.Exporter.ExportSpans(e.ctx, spans)

	e.mu.Lock()
	defer e.mu.Unlock()
	e.queuedBytes -= size
	if err == nil {
		e.delivered += len(spans)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		err = refused // without the SDK's words around it
		if refused.spans > 0 {
			e.delivered += max(0, len(spans)-refused.spans)
		}
	}
	if e.firstErr == nil {
		e.firstErr = err
	}
}

func sizeOf(span sdktrace.ReadOnlySpan) int {
	size := spanBytes
	for _, attr := range span.Attributes() {
		size += len(attr.Value.AsString())
	}
	return size
}

// admit counts a span that has ended, and reports whether the queue has room for it.
func (e *exporter) admit(size, maxBytes int) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ended++
	if e.queuedBytes+size > maxBytes {
		return false
	}
	e.queuedBytes += size
	return true
}

// loss says how many spans were lost and why, or is nil if all were delivered.
func (e *exporter) loss() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.delivered == e.ended {
		return nil
	}
	cause := e.firstErr
	if cause == nil {
		cause = errors.New("the collector did not keep up")
	}
	return fmt.Errorf("%d of %d spans were not exported: %w", e.ended-e.delivered, e.ended, cause)
}
