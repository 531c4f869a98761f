package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	// spanSize is about what a span takes in memory, besides the text of its attributes.
	spanSize = 1000
	// maxQueued bytes hold some 60,000 spans, which is a batch of 10,000 items while the collector is away.
	maxQueued = 64 << 20
	// maxBatch bytes stay well below the 4 MiB at which collectors begin to refuse a request.
	maxBatch = 1 << 20
	// interval lets a viewer follow a run closely, at a request or so a second.
	interval = time.Second
)

// queue is a span processor that exports in batches. Unlike the SDK's, it is bounded in bytes and owns up to what it loses.
type queue struct {
	exporter sdktrace.SpanExporter
	limit    int
	wake     chan struct{}
	stop     chan struct{} // closed to have the rest exported
	done     chan struct{}
	abort    context.CancelFunc

	mu          sync.Mutex
	waiting     []sdktrace.ReadOnlySpan
	size        int
	total, lost int
	cause       error // of the first failed export
}

func newQueue(c *collector, limit int) *queue {
	ctx, abort := context.WithCancel(context.Background())
	q := &queue{exporter: otlptrace.NewUnstarted(c), limit: limit, abort: abort, wake: make(chan struct{}, 1), stop: c.closing, done: make(chan struct{})}
	go func() {
		defer close(q.done)
		defer c.client.CloseIdleConnections()
		q.work(ctx)
	}()
	return q
}

func sizeOf(span sdktrace.ReadOnlySpan) int {
	size := spanSize
	for _, attr := range span.Attributes() {
		size += len(attr.Value.AsString())
	}
	return size
}

func (q *queue) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

func (q *queue) OnEnd(span sdktrace.ReadOnlySpan) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total++
	size := sizeOf(span)
	if q.size+size > q.limit {
		q.lost++
		return
	}
	if q.waiting, q.size = append(q.waiting, span), q.size+size; q.size >= maxBatch {
		q.hurry()
	}
}

func (q *queue) hurry() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// ForceFlush starts an export without waiting for it. Only Shutdown waits.
func (q *queue) ForceFlush(context.Context) error {
	q.hurry()
	return nil
}

func (q *queue) work(ctx context.Context) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-q.wake:
		case <-q.stop:
			last = true
		}
		for batch := q.take(); len(batch) > 0; batch = q.take() {
			q.export(ctx, batch)
		}
	}
}

func (q *queue) take() []sdktrace.ReadOnlySpan {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, size := 0, 0
	for ; n < len(q.waiting) && size < maxBatch; n++ {
		size += sizeOf(q.waiting[n])
	}
	batch := q.waiting[:n]
	q.waiting, q.size = q.waiting[n:], q.size-size
	return batch
}

func (q *queue) export(ctx context.Context, batch []sdktrace.ReadOnlySpan) {
	defer clear(batch) // it shares its array with those that wait
	err := ctx.Err()
	if err == nil {
		err = q.exporter.ExportSpans(ctx, batch)
	}
	if err == nil {
		return
	}
	lost := len(batch)
	if refused, ok := errors.AsType[*refusal](err); ok {
		err, lost = refused, min(cmp.Or(refused.spans, lost), lost)
	} else if ctx.Err() != nil {
		err = nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lost, q.cause = q.lost+lost, cmp.Or(q.cause, err)
}

// Shutdown exports what waits until ctx is done, and reports all that was ever lost.
func (q *queue) Shutdown(ctx context.Context) error {
	q.mu.Lock()
	select {
	case <-q.stop:
	default:
		close(q.stop)
	}
	q.mu.Unlock()
	select {
	case <-q.done:
	case <-ctx.Done():
	}
	q.abort()
	<-q.done
	if q.lost == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d spans were not exported: %w", q.lost, q.total, cmp.Or(q.cause, errors.New("the collector did not keep up")))
}
