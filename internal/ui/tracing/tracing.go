// Package tracing turns a run's events into OpenTelemetry spans with the GenAI conventions, and
// exports them over OTLP/HTTP. The standard OTEL_* variables are its only settings.
package tracing

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/muster/muster/orchestrator"
)

const (
	scope = "github.com/muster/muster/internal/app"
	// flushTime is how long a collector may hold up the end of a run.
	flushTime = 3 * time.Second
)

// Tracer traces the part of a run that one process executes. It is safe for concurrent use,
// and a nil Tracer does nothing.
type Tracer struct {
	processor *processor

	mu    sync.Mutex
	spans *spans // nil once closed
}

// Start returns a Tracer, which must be closed, or nil if env does not ask for traces. A nil env is the process's.
// It tells notify of settings that it cannot follow, and never calls it after returning.
func Start(env []string, notify func(string)) *Tracer {
	s, err := readSettings(env)
	if err != nil {
		notify("no traces are exported: " + err.Error())
	}
	if s == nil {
		return nil
	}
	p := newProcessor(newCollector(s))
	// The provider owns nothing but the processor, so it needs no shutdown of its own.
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(s.resource),
		sdktrace.WithSampler(s.sampler),
		sdktrace.WithSpanProcessor(p),
	)
	parent := propagation.TraceContext{}.Extract(context.Background(), s.parent)
	return &Tracer{processor: p, spans: newSpans(parent, provider.Tracer(scope), s.content)}
}

// Recall tells t of the agents that earlier processes started, since a resume does not announce them again.
// Without it, their spans have no type and are children of the run's span.
func (t *Tracer) Recall(agents []*orchestrator.AgentState) {
	t.with(func(s *spans) {
		for _, a := range agents {
			if a.Report == nil || a.Paused {
				s.earlier[a.ID] = a.Task
			}
		}
	})
}

// Observe takes the run's next event. It never waits for the collector.
func (t *Tracer) Observe(e orchestrator.Event) {
	if e.Type != orchestrator.EventText && e.Whole() {
		t.with(func(s *spans) { s.apply(e) })
	}
}

// Close ends the spans that are open, and exports what is left for a few seconds at most.
// Its error counts the spans that were lost, and says why.
func (t *Tracer) Close() error {
	if t == nil {
		return nil
	}
	t.with(func(s *spans) {
		s.endRun(time.Now(), interrupted, "")
		t.spans = nil
	})
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	return t.processor.Shutdown(ctx)
}

// with calls do under the lock, unless t is nil or closed.
func (t *Tracer) with(do func(*spans)) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.spans != nil {
		do(t.spans)
	}
}
