package tracing

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
	o "github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// play shows a run of n agents, which has 1+3n spans.
func play(observe func(o.Event), n int) {
	at := time.Unix(1000, 0)
	see := func(e o.Event) {
		at = at.Add(time.Second)
		e.Time = at
		observe(e)
	}
	see(o.Event{Type: o.EventRunStarted, Run: &o.RunInfo{ID: "r", Task: "task"}})
	for i := range n {
		id, call := fmt.Sprint("item-", i), workers.Call{ID: "c", Name: "read", Args: []byte(`{"path":"a"}`)}
		see(o.Event{Type: o.EventAgentStarted, Agent: id, Task: &o.TaskInfo{Type: "code", Title: "title"}})
		see(o.Event{Type: o.EventMessage, Agent: id, Message: &workers.Message{Role: workers.RoleSystem, Text: "rules"}})
		see(o.Event{Type: o.EventMessage, Agent: id, Message: &workers.Message{Role: workers.RoleUser, Text: "brief"}})
		see(o.Event{Type: o.EventMessage, Agent: id, Message: &workers.Message{Role: workers.RoleAssistant, Calls: []workers.Call{call}},
			Request: &o.RequestInfo{Model: "gemini/g", Began: at},
			Usage:   &workers.Usage{InputTokens: 10, OutputTokens: 2, CachedTokens: 4, CacheWriteTokens: 3, CostUSD: new(0.5)}})
		see(o.Event{Type: o.EventCall, Agent: id, Call: &call})
		see(o.Event{Type: o.EventMessage, Agent: id, Message: &workers.Message{Role: workers.RoleTool, CallID: "c", Text: "bad \xff", Fault: "binary"}})
		see(o.Event{Type: o.EventAgentFinished, Agent: id, Report: &o.Report{Status: workers.Stopped, Reason: "why"}})
	}
	see(o.Event{Type: o.EventRunFinished, Result: &o.Result{Status: o.StatusDone, Verify: changeset.VerifyNone, Summary: "answer"}})
}

func TestSpansFollowTheConventions(t *testing.T) {
	type attrs = []attribute.KeyValue
	agent := semconv.GenAIAgentID("item-0")
	plain := map[string]attrs{
		"invoke_workflow muster": {semconv.GenAIOperationNameInvokeWorkflow, semconv.GenAIWorkflowName("muster"),
			attribute.Bool("muster.resumed", false), keyStatus.String("done"), keyVerify.String("none"), keyFiles.Int(0)},
		"invoke_agent code": {semconv.GenAIOperationNameInvokeAgent, agent, semconv.GenAIAgentName("code"),
			semconv.GenAIProviderNameGCPGemini, semconv.GenAIRequestModel("g"), keyStatus.String("stopped"), semconv.ErrorTypeKey.String("stopped")},
		"chat g": {semconv.GenAIOperationNameChat, agent, semconv.GenAIProviderNameGCPGemini, semconv.GenAIRequestModel("g"),
			semconv.GenAIResponseFinishReasons("tool_call"), semconv.GenAIUsageInputTokens(10), semconv.GenAIUsageOutputTokens(2),
			semconv.GenAIUsageCacheReadInputTokens(4), semconv.GenAIUsageCacheCreationInputTokens(3), attribute.Float64("muster.cost_usd", 0.5)},
		"execute_tool read": {semconv.GenAIOperationNameExecuteTool, agent, semconv.GenAIToolName("read"), semconv.GenAIToolType("function"),
			semconv.GenAIToolCallID("c"), semconv.ErrorTypeKey.String("binary")},
	}
	content := map[string]attrs{
		"invoke_workflow muster": {semconv.GenAIInputMessagesKey.String(`[{"role":"user","parts":[{"type":"text","content":"task"}]}]`),
			semconv.GenAIOutputMessagesKey.String(`[{"role":"assistant","parts":[{"type":"text","content":"answer"}],"finish_reason":"stop"}]`)},
		"invoke_agent code": {semconv.GenAISystemInstructionsKey.String(`[{"type":"text","content":"rules"}]`), attribute.String("muster.title", "title")},
		"chat g": {semconv.GenAIInputMessagesKey.String(`[{"role":"user","parts":[{"type":"text","content":"brief"}]}]`),
			semconv.GenAIOutputMessagesKey.String(`[{"role":"assistant","parts":[{"type":"tool_call","id":"c","name":"read","arguments":{"path":"a"}}],"finish_reason":"tool_call"}]`)},
		"execute_tool read": {semconv.GenAIToolCallArgumentsKey.String(`{"path":"a"}`), semconv.GenAIToolCallResultKey.String("bad \uFFFD")},
	}
	byKey := func(list attrs) map[attribute.Key]any {
		m := map[attribute.Key]any{}
		for _, attr := range list {
			m[attr.Key] = attr.Value.AsInterface()
		}
		return m
	}
	for _, capture := range []bool{false, true} {
		recorder := tracetest.NewSpanRecorder()
		play(newSpans(t.Context(), sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer(scope), capture).apply, 1)
		if got := len(recorder.Ended()); got != len(plain) {
			t.Fatalf("%d spans, want %d", got, len(plain))
		}
		for _, span := range recorder.Ended() {
			want := byKey(append(plain[span.Name()], semconv.GenAIConversationID("r")))
			if capture {
				maps.Copy(want, byKey(content[span.Name()]))
			}
			if diff := cmp.Diff(want, byKey(span.Attributes())); diff != "" {
				t.Errorf("%s, content %v: %s", span.Name(), capture, diff)
			}
		}
	}
}

func TestRecalledAgentsKeepTheirPlaces(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	tracer := &Tracer{spans: newSpans(t.Context(), sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer(scope), false)}
	tracer.Recall([]*o.AgentState{{ID: "main", Task: o.TaskInfo{Type: "planner"}}, {ID: "code-1-1", Task: o.TaskInfo{Type: "code", Parent: "main"}}})
	tracer.Observe(o.Event{Type: o.EventRunResumed, Run: &o.RunInfo{}})
	tracer.Observe(o.Event{Type: o.EventCall, Agent: "code-1-1", Call: &workers.Call{Name: "bash"}})
	var names []string
	started := recorder.Started()
	for i, span := range started {
		if names = append(names, span.Name()); i > 0 && !span.Parent().Equal(started[i-1].SpanContext()) {
			t.Errorf("%s is not under %s", span.Name(), names[i-1])
		}
	}
	if diff := cmp.Diff([]string{"invoke_workflow muster", "invoke_agent planner", "invoke_agent code", "execute_tool bash"}, names); diff != "" {
		t.Error(diff)
	}
}

func start(t *testing.T, collector http.HandlerFunc, env ...string) *Tracer {
	server := httptest.NewServer(collector)
	t.Cleanup(server.Close)
	return Start(append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL), func(notice string) { t.Error(notice) })
}

func countSpans(t *testing.T, r *http.Request) int64 {
	var data tracepb.TracesData
	body, _ := io.ReadAll(r.Body)
	if err := proto.Unmarshal(body, &data); err != nil {
		t.Error(err)
		return 0
	}
	return int64(len(data.ResourceSpans[0].ScopeSpans[0].Spans))
}

func TestALargeBatchOutlastsAStalledCollector(t *testing.T) {
	const items = 10_000
	var got atomic.Int64
	release := make(chan struct{})
	tracer := start(t, func(_ http.ResponseWriter, r *http.Request) { <-release; got.Add(countSpans(t, r)) }, "OTEL_EXPORTER_OTLP_TIMEOUT=0")
	play(tracer.Observe, items)
	if s := tracer.spans; len(s.agents)+len(s.admitted) > 0 {
		t.Errorf("%d agents and %d admissions are remembered", len(s.agents), len(s.admitted))
	}
	close(release)
	if err := tracer.processor.Shutdown(t.Context()); err != nil || got.Load() != 1+3*items {
		t.Errorf("%d spans arrived: %v", got.Load(), err)
	}
}

func TestLossesAreCounted(t *testing.T) {
	reply := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	for _, tc := range []struct {
		collector      http.HandlerFunc
		protocol, want string
	}{
		{reply(401, ""), "", "4 of 4 spans .* 401 Unauthorized; check OTEL_EXPORTER_OTLP_HEADERS"},
		{reply(307, ""), "", "4 of 4 spans .* 307"},
		{reply(200, "\x0a\x07\x08\x01\x12\x03old"), "", `1 of 4 spans .* rejected some: "old"`},
		{reply(200, `{"partialSuccess":{"rejectedSpans":"2","errorMessage":"old"}}`), "http/json", `2 of 4 spans .* "old"`},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "", "4 of 4 spans .* cannot be reached"},
	} {
		tracer := start(t, tc.collector, "OTEL_EXPORTER_OTLP_PROTOCOL="+tc.protocol)
		play(tracer.Observe, 1)
		if err := tracer.Close(); !regexp.MustCompile(tc.want).MatchString(fmt.Sprint(err)) {
			t.Errorf("got %v, want %s", err, tc.want)
		}
	}
}

func TestAFullQueueAndACollectorThatHangs(t *testing.T) {
	ctx, timeUp := context.WithCancel(t.Context())
	defer timeUp()
	tracer := start(t, func(_ http.ResponseWriter, r *http.Request) { countSpans(t, r); timeUp(); <-r.Context().Done() })
	tracer.processor.maxBytes = 5 * spanBytes
	play(tracer.Observe, 100)
	counts := tracer.processor.exporter
	counts.mu.Lock()
	queued := counts.queuedBytes
	counts.mu.Unlock()
	if queued > 5*spanBytes {
		t.Errorf("%d bytes wait", queued)
	}
	fixture.Contains(t, fmt.Sprint(tracer.processor.Shutdown(ctx)), "301 of 301 spans", "did not answer in time")
}

func TestSpansThatAFullQueueDropsAreCounted(t *testing.T) {
	var got atomic.Int64
	tracer := start(t, func(_ http.ResponseWriter, r *http.Request) { got.Add(countSpans(t, r)) })
	tracer.processor.maxBytes = 5 * spanBytes
	play(tracer.Observe, 100)
	err := tracer.Close()
	fixture.Contains(t, fmt.Sprint(err), fmt.Sprintf("%d of 301 spans were not exported: the collector did not keep up", 301-got.Load()))
}

func TestSpansWithContentGoInSmallRequests(t *testing.T) {
	const calls = 300
	var got atomic.Int64
	tracer := start(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 2*maxRequestBytes {
			t.Errorf("a request has %d bytes", r.ContentLength)
		}
		got.Add(countSpans(t, r))
	}, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	tracer.Observe(o.Event{Type: o.EventRunStarted, Run: &o.RunInfo{}})
	args := []byte(strings.Repeat("x", maxContent))
	for i := range calls {
		tracer.Observe(o.Event{Type: o.EventCall, Agent: "a", Call: &workers.Call{ID: fmt.Sprint(i), Name: "write", Args: args}})
	}
	tracer.Observe(o.Event{Type: o.EventRunFinished, Result: &o.Result{}})
	if err := tracer.processor.Shutdown(t.Context()); err != nil || got.Load() != 2+calls {
		t.Errorf("%d spans arrived: %v", got.Load(), err)
	}
}

func TestABusyCollectorIsAskedAgainAndCloseEndsOpenSpans(t *testing.T) {
	var attempts, got atomic.Int64
	tracer := start(t, func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			got.Add(countSpans(t, r))
		}
	})
	tracer.Observe(o.Event{Type: o.EventRunResumed, Run: &o.RunInfo{}})
	tracer.Observe(o.Event{Type: o.EventCall, Agent: "unannounced", Call: &workers.Call{Name: "bash"}})
	if err := tracer.Close(); err != nil || got.Load() != 3 {
		t.Errorf("%d spans arrived: %v", got.Load(), err)
	}
}

func TestJSONWithGzipOverTLS(t *testing.T) {
	bodies := make(chan []byte, 10)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		unpacked, err := gzip.NewReader(r.Body)
		if err != nil || r.URL.Path != "/own" || r.Header.Get("Authorization") != "Basic a+b=" || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s %v: %v", r.URL, r.Header, err)
			return
		}
		body, _ := io.ReadAll(unpacked)
		bodies <- body
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	tracer := Start([]string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + server.URL + "/own", "OTEL_EXPORTER_OTLP_CERTIFICATE=" + ca,
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/json", "OTEL_EXPORTER_OTLP_COMPRESSION=gzip",
		"OTEL_EXPORTER_OTLP_HEADERS=x=1, Authorization=Basic%20a+b=", "OTEL_SERVICE_NAME=shop", "OTEL_RESOURCE_ATTRIBUTES=service.name=lost,team=blue",
		"TRACEPARENT=00-0123456789abcdef0123456789abcdef-00000000000000aa-01"}, func(notice string) { t.Fatal(notice) })
	play(tracer.Observe, 0)
	if err := tracer.Close(); err != nil || len(bodies) != 1 {
		t.Fatalf("%d requests: %v", len(bodies), err)
	}
	compact, _ := json.Marshal(json.RawMessage(<-bodies))
	fixture.Contains(t, string(compact), `"traceId":"0123456789abcdef0123456789abcdef"`, `"parentSpanId":"00000000000000aa"`, `"kind":1`, `"shop"`, `"blue"`)
	fixture.Lacks(t, string(compact), "lost")
}

func TestSettings(t *testing.T) {
	const on, otlp = "OTEL_TRACES_EXPORTER=otlp ", "OTEL_EXPORTER_OTLP_"
	for env, want := range map[string]string{
		"OTEL_SERVICE_NAME=x":                                "off",
		on + "OTEL_SDK_DISABLED=TRUE":                        "off",
		otlp + "ENDPOINT=http://c OTEL_TRACES_EXPORTER=none": "off",
		on:                                    "http://localhost:4318/v1/traces",
		otlp + "ENDPOINT=https://c/otlp/":     "https://c/otlp/v1/traces",
		otlp + "ENDPOINT=c:4317":              "must be a URL",
		"OTEL_TRACES_EXPORTER=zipkin":         "use otlp or none",
		on + otlp + "PROTOCOL=grpc":           "use http/protobuf or http/json",
		on + otlp + "COMPRESSION=zstd":        "use gzip or none",
		on + otlp + "TIMEOUT=5s":              "milliseconds",
		on + otlp + "HEADERS=a=b,SECRET":      "entry 2 of OTEL_EXPORTER_OTLP_HEADERS",
		on + otlp + "HEADERS=a=SECRET%0Ab":    "on one line",
		on + otlp + "CERTIFICATE=settings.go": "no PEM certificate",
		on + otlp + "CLIENT_KEY=settings.go":  "certificate and its key",
	} {
		got := "off"
		if s, err := readSettings(strings.Fields(env)); err != nil {
			got = err.Error()
		} else if s != nil {
			got = s.endpoint.String()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"a=b%20c, d=", "\x0a\x07\x08\x01\x12\x03old", `{"partialSuccess":{"rejectedSpans":-1}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		pairs, _ := parsePairs("X", input)
		for _, p := range pairs {
			if p.Key == "" || strings.ContainsAny(string(p.Key)+p.Value.AsString(), "\r\n") {
				t.Errorf("accepted %q=%q", p.Key, p.Value.AsString())
			}
		}
		for _, asJSON := range []bool{false, true} {
			if n, _ := decodeRejected([]byte(input), asJSON); n < 0 {
				t.Errorf("%d spans rejected", n)
			}
		}
	})
}
