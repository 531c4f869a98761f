//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// traceCollector returns the variable that points at it, and a function that takes the spans which have come.
func traceCollector(t *testing.T) (variable string, take func() []*tracepb.Span) {
	var mu sync.Mutex
	var spans []*tracepb.Span
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var data tracepb.TracesData
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("%s: %v", r.URL, err)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		spans = append(spans, data.ResourceSpans[0].ScopeSpans[0].Spans...)
	}))
	t.Cleanup(server.Close)
	return "OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, func() (taken []*tracepb.Span) {
		mu.Lock()
		defer mu.Unlock()
		taken, spans = spans, nil
		return taken
	}
}

// spanPaths names each span with those above it, and checks that it lies within its parent.
func spanPaths(t *testing.T, spans []*tracepb.Span) (paths []string) {
	byID := map[string]*tracepb.Span{}
	for _, span := range spans {
		byID[string(span.SpanId)] = span
	}
	for _, span := range spans {
		path := span.Name
		if span.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR {
			path += " !" + span.Status.Message
		}
		for above := byID[string(span.ParentSpanId)]; above != nil; above = byID[string(above.ParentSpanId)] {
			if span.StartTimeUnixNano < above.StartTimeUnixNano || span.EndTimeUnixNano > above.EndTimeUnixNano {
				t.Errorf("%s is not within %s", span.Name, above.Name)
			}
			path = above.Name + " > " + path
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths
}

func TestTracesOfARun(t *testing.T) {
	server := fixture.Server(t, s.Parts{
		"PRIVATE task":  {s.Use(s.Task("explore", "PRIVATE brief")), s.Say("PRIVATE answer")},
		"PRIVATE brief": {s.Use(s.Read("PRIVATE.txt"), s.Tool("PRIVATE", s.Args{})), s.Say("PRIVATE report")},
	}.Play)
	endpoint, take := traceCollector(t)
	p := command(t, server, nil, "run", "PRIVATE task")
	p.Env = append(p.Env, endpoint, "TRACEPARENT=00-0123456789abcdef0123456789abcdef-00000000000000aa-01")
	p.exits(0)
	spans := take()
	const run, planner = "invoke_workflow muster", "invoke_workflow muster > invoke_agent planner"
	const worker = planner + " > execute_tool task > invoke_agent explore"
	want := []string{run, planner, planner + " > chat m", planner + " > chat m", planner + " > execute_tool task",
		worker, worker + " > chat m", worker + " > chat m", worker + " > execute_tool read !not_found"}
	if diff := cmp.Diff(want, spanPaths(t, spans)); diff != "" {
		t.Fatal(diff)
	}
	if top := spans[len(spans)-1]; fmt.Sprintf("%x %x", top.TraceId, top.ParentSpanId) != "0123456789abcdef0123456789abcdef 00000000000000aa" {
		t.Errorf("the run is not under TRACEPARENT: %v", top)
	}
	fixture.Lacks(t, fmt.Sprint(spans), "PRIVATE", p.Dir)

	p = command(t, server, nil, "run", "PRIVATE task")
	p.Env = append(p.Env, endpoint, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	p.exits(0)
	fixture.Contains(t, fmt.Sprint(take()), "PRIVATE task", "PRIVATE brief", "PRIVATE.txt", "PRIVATE report", "PRIVATE answer")
}

func TestTracesOfAResume(t *testing.T) {
	replies := make(chan s.Reply, 4)
	for _, reply := range []s.Reply{s.Use(s.Task("explore", "FIND")), {Status: http.StatusUnauthorized}, s.Say("found"), s.Say("ok")} {
		replies <- reply
	}
	server := fixture.Server(t, func(*s.Request) s.Reply { return <-replies })
	endpoint, take := traceCollector(t)
	p := command(t, server, nil, "run", "GO")
	p.Env = append(p.Env, endpoint)
	p.exits(4)
	if paths := spanPaths(t, take()); !slices.Contains(paths, "invoke_workflow muster !failed") {
		t.Errorf("the run did not fail in %q", paths)
	}
	sibling(p, server, "resume").exits(0)
	const run, planner = "invoke_workflow muster", "invoke_workflow muster > invoke_agent planner"
	want := []string{run, planner, planner + " > chat m", planner + " > execute_tool task", planner + " > invoke_agent explore", planner + " > invoke_agent explore > chat m"}
	if diff := cmp.Diff(want, spanPaths(t, take())); diff != "" {
		t.Error(diff)
	}
}

func TestTracesThatAreLostDoNotFailTheRun(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	server := fixture.Server(t, s.Parts{"GO": {s.Say("ok")}}.Play)
	for protocol, want := range map[string]string{"grpc": "use http/protobuf", "http/json": "3 of 3 spans were not exported"} {
		p := command(t, server, nil, "run", "GO")
		p.Env = append(p.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol)
		p.exits(0)
		fixture.Contains(t, p.stdout.String()+p.stderr.String(), want)
	}
}
