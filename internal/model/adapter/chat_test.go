package adapter

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	hello    = workers.Request{Messages: []workers.Message{{Role: workers.RoleUser, Text: "hello"}}}
	readTool = workers.ToolSpec{Name: "read", Description: "Reads.", Schema: json.RawMessage(`{"type":"object","properties":{"z":{},"a":{}}}`)}
)

func serve(t *testing.T, cfg Config, script scripted.Script) (*Chat, *scripted.Server) {
	t.Helper()
	server := scripted.Config{Fields: []string{"top_k"}}.Start(script)
	cfg.BaseURL, cfg.Model = server.URL()+cfg.BaseURL, "gpt-5"
	chat := NewChat(cfg)
	t.Cleanup(func() {
		chat.HTTPClient.CloseIdleConnections()
		server.Close()
		if v := server.Violations(); len(v) > 0 {
			t.Errorf("violations: %q", v)
		}
	})
	return chat, server
}

func always(r scripted.Reply) scripted.Script {
	return func(*scripted.Request) scripted.Reply { return r }
}

func generate(t *testing.T, chat *Chat, req workers.Request) workers.Response {
	t.Helper()
	resp, err := chat.Generate(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

// deltas returns a stream with one chunk for each delta, and a normal end.
func deltas(list ...string) string {
	var b strings.Builder
	for _, d := range list {
		fmt.Fprintf(&b, "data: {\"choices\":[{\"delta\":{%s}}]}\n\n", d)
	}
	return b.String() + finish("stop")
}

func finish(reason string) string {
	return `data: {"choices":[{"finish_reason":"` + reason + `"}]}` + "\n\ndata: [DONE]\n\n"
}

// roundTrip answers every request without a network.
type roundTrip func(*http.Request) io.Reader

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(f(r))}, nil
}

func offline(cfg Config, f roundTrip) *Chat {
	cfg.HTTPClient = &http.Client{Transport: f}
	return NewChat(cfg)
}

func TestRequestAndReply(t *testing.T) {
	reply := scripted.Reply{
		Text:  "Reading both.",
		Calls: []scripted.Call{{ID: "x", Name: "read", Args: `{"path":"é"}`}, {ID: "y", Name: "read", Args: `{broken`}},
		Usage: &scripted.Usage{Input: 30, Cached: 20, Output: 10},
	}
	chat, server := serve(t, Config{
		BaseURL: "/chat/completions/?version=1", Key: "secret\n", Headers: map[string]string{"x-team": "blue"},
		Body: map[string]any{"top_k": 5, "temperature": 1, "stream_options": nil},
	}, always(reply))
	var streamed strings.Builder
	got := generate(t, chat, workers.Request{
		Settings: workers.Settings{Temperature: new(0.0), Effort: "low", MaxOutputTokens: 99},
		Messages: []workers.Message{
			{Role: workers.RoleSystem, Text: "a < b"},
			{Role: workers.RoleUser, Text: "go"},
			{Role: workers.RoleAssistant, Calls: []workers.Call{{ID: "1", Name: "read"}}},
			{Role: workers.RoleTool, CallID: "1"},
			{Role: workers.RoleAssistant, Text: "\n"},
		},
		Tools:      []workers.ToolSpec{readTool, {Name: "ping"}},
		ToolChoice: workers.ChoiceRequired,
		OnText:     func(s string) { streamed.WriteString(s) },
	})
	want := workers.Response{
		Message: workers.Message{Role: workers.RoleAssistant, Text: streamed.String(), Calls: []workers.Call{
			{ID: "x", Name: "read", Args: []byte(`{"path":"é"}`)}, {ID: "y", Name: "read", Args: []byte(`{broken`)},
		}},
		Usage: workers.Usage{Requests: 1, InputTokens: 30, CachedTokens: 20, OutputTokens: 10},
	}
	if diff := cmp.Diff(want, got); diff != "" || got.Message.Text != reply.Text {
		t.Errorf("text %q\n%s", got.Message.Text, diff)
	}
	sent := server.Requests()[0]
	wantBody := `{"max_tokens":99,"model":"gpt-5","reasoning_effort":"low","stream":true,"temperature":0,"tool_choice":"required","tools":[` +
		`{"function":{"name":"read","description":"Reads.","parameters":{"type":"object","properties":{"z":{},"a":{}}}},"type":"function"},` +
		`{"function":{"name":"ping","parameters":{"type":"object","properties":{}}},"type":"function"}],"top_k":5,` +
		`"messages":[{"role":"system","content":"a < b"},{"role":"user","content":"go"},` +
		`{"role":"assistant","content":null,"tool_calls":[{"id":"1","type":"function","function":{"name":"read","arguments":"{}"}}]},` +
		`{"role":"tool","content":"(empty)","tool_call_id":"1"}]}`
	if diff := cmp.Diff(wantBody, string(sent.Body)); diff != "" {
		t.Error(diff)
	}
	if sent.Header.Get("Authorization") != "Bearer secret" || sent.Header.Get("X-Team") != "blue" {
		t.Errorf("headers: %v", sent.Header)
	}
}

func TestRequestToOpenAI(t *testing.T) {
	chat := offline(Config{Model: "m"}, func(r *http.Request) io.Reader {
		body, _ := io.ReadAll(r.Body)
		want := `{"max_completion_tokens":9,"model":"m",` +
			`"stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"hello"}]}`
		if string(body) != want || r.Header["Authorization"] != nil || r.URL.String() != "https://api.openai.com/v1/chat/completions" {
			t.Errorf("sent %s to %s with %v", body, r.URL, r.Header)
		}
		return strings.NewReader(deltas())
	})
	req := hello
	req.MaxOutputTokens, req.ToolChoice = 9, workers.ChoiceNone
	generate(t, chat, req)
}

var streamCases = map[string]struct{ stream, want string }{
	"keep-alives":    {strings.Repeat(": ping\n\n", 400) + "data:\n\nevent: chunk\nid: 1\n" + deltas(`"content":"hi"`), "hi"},
	"CRLF and a BOM": {"\uFEFF" + strings.NewReplacer("\n", "\r\n", "data: ", "data:").Replace(deltas(`"content":"hi"`)), "hi"},
	"multi-line":     {"data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\n\n" + finish("stop"), "hi"},
	"no blank lines": {strings.ReplaceAll(deltas(`"content":"h"`, `"content":"i"`), "\n\n", "\n"), "hi"},
	"no last newline": {
		`data: {"error":null,"created":1.5,"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}`, "hi",
	},
	"not streamed": {"{\n\n\"choices\":[{\"message\":{\"content\":\"hi\"},\n\"finish_reason\":\"stop\"}]}", "hi"},
	"parts":        {deltas(`"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"hi"}]`), "hi"},
	"interleaved calls": {deltas(
		`"tool_calls":[{"index":0,"id":"a","function":{"name":"x","arguments":"{"}},{"index":1,"id":"a","function":{"name":"y"}}]`,
		`"tool_calls":[{"index":1,"function":{"arguments":"{}"}},{"index":0,"function":{"arguments":"}"}}]`,
	), "|a x {}|a y {}"},
	"every index 0": {deltas(
		`"tool_calls":[{"index":0,"id":"a","function":{"name":"x","arguments":{"n":1}}}]`,
		`"tool_calls":[{"index":0,"id":"b","function":{"name":"x","arguments":"{"}}]`,
		`"tool_calls":[{"index":0,"function":{"arguments":"}"}}]`,
	), `|a x {"n":1}|b x {}`},
	"no index or id": {deltas(
		`"tool_calls":[{"function":{"name":"x","arguments":"{\"s\":\"\\\"}"}}]`,
		`"tool_calls":[{"function":{"name":"x","arguments":"{\"}"}}]`,
		`"tool_calls":[{"function":{"name":"x","arguments":"{}"}}]`,
	), `| x {"s":"\"}{"}| x {}`},
	"name in pieces": {deltas(`"tool_calls":[{"id":7,"function":{"name":"re"}}]`, `"tool_calls":[{"function":{"name":"ad"}}]`), "|7 read "},
}

func TestStreams(t *testing.T) {
	for name, tt := range streamCases {
		t.Run(name, func(t *testing.T) {
			chat, _ := serve(t, Config{}, always(scripted.Reply{Raw: tt.stream}))
			m := generate(t, chat, hello).Message
			got := []string{m.Text}
			for _, c := range m.Calls {
				got = append(got, fmt.Sprintf("%s %s %s", c.ID, c.Name, c.Args))
			}
			if got := strings.Join(got, "|"); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func TestUsageAndLength(t *testing.T) {
	for _, chunk := range []string{
		`{"choices":[{"finish_reason":"length"}],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_cache_hit_tokens":5}}`,
		`{"choices":[{"finish_reason":"length","usage":{"prompt_tokens":9,"completion_tokens":2,"cached_tokens":5}}]}`,
	} {
		// A connection that breaks after the finish reason has lost nothing.
		chat, _ := serve(t, Config{}, always(scripted.Reply{Raw: "data: " + chunk + "\n\n", Cut: true}))
		got := generate(t, chat, hello)
		if want := (workers.Usage{Requests: 1, InputTokens: 9, CachedTokens: 5, OutputTokens: 2}); got.Usage != want || got.Stop != workers.StopLength {
			t.Errorf("%s gave %+v", chunk, got)
		}
	}
}

func TestReasoningIsReplayed(t *testing.T) {
	const call = `"tool_calls":[{"index":0,"id":"a","function":{"name":"read","arguments":"{}"}}]`
	for want, stream := range map[string]string{
		`}],"reasoning_content":"hmm"}`: deltas(`"reasoning_content":"h","reasoning":"h"`, `"reasoning_content":"mm"`, call),
		`}],"reasoning":"hmm"}`:         deltas(`"reasoning_content":"","reasoning":"hmm"`, call),
		`"extra_content":{"sig":"hmm"}}]}`: deltas(
			call, `"tool_calls":[{"index":1,"extra_content":{"sig":"hmm"}}]`),
		`"reasoning_details":[{"signature":"s","text":"hmm","type":"reasoning.text"},{"data":"x","type":"reasoning.encrypted"}]}`: deltas(
			`"reasoning_details":[{"type":"reasoning.text","text":"h","signature":null}]`,
			`"reasoning_details":[{"type":"reasoning.text","text":"mm","signature":"s"},{"type":"reasoning.encrypted","data":"x"}]`, call),
	} {
		chat, server := serve(t, Config{}, always(scripted.Reply{Raw: stream}))
		reply := generate(t, chat, hello).Message
		next := workers.Request{Messages: []workers.Message{hello.Messages[0], reply, {Role: workers.RoleTool, CallID: "a"}}}
		generate(t, chat, next)
		reply.Opaque.Model = "another"
		generate(t, chat, next)
		sent := server.Requests()
		if own, foreign := string(sent[1].Body), string(sent[2].Body); !strings.Contains(own, want) || strings.Contains(foreign, "hmm") {
			t.Errorf("want %s only in the first of\n%s%s", want, own, foreign)
		}
	}
}

func TestHistoryOnlyGrows(t *testing.T) {
	chat, server := serve(t, Config{}, func(r *scripted.Request) scripted.Reply {
		return scripted.Reply{Text: "so", Reasoning: []string{"", "hmm", "", ""}[r.Turn()]}
	})
	req := workers.Request{Messages: []workers.Message{hello.Messages[0]}, Tools: []workers.ToolSpec{readTool}}
	for range 4 {
		req.Messages = append(req.Messages, generate(t, chat, req).Message, hello.Messages[0])
	}
	if err := scripted.CheckPrefixes(server.Requests()); err != nil {
		t.Error(err)
	}
	if last := string(server.Requests()[3].Body); strings.Count(last, `"reasoning_content":""`) != 1 {
		t.Errorf("only the turn after the reasoning should carry an empty one: %s", last)
	}
}

func TestConnectionsAreReused(t *testing.T) {
	const width = 64
	var arrived, done sync.WaitGroup
	chat, _ := serve(t, Config{}, func(*scripted.Request) scripted.Reply {
		arrived.Done()
		arrived.Wait()
		return scripted.Say("hi")
	})
	var dials atomic.Int32
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{ConnectStart: func(_, _ string) { dials.Add(1) }})
	for range 3 {
		arrived.Add(width)
		for range width {
			done.Go(func() {
				if _, err := chat.Generate(ctx, hello); err != nil {
					t.Error(err)
				}
			})
		}
		done.Wait()
	}
	// net/http drops a connection now and then on a busy machine.
	if n := dials.Load(); n >= 2*width {
		t.Errorf("%d workers made %d connections in three turns", width, n)
	}
}

func FuzzStream(f *testing.F) {
	for _, tt := range streamCases {
		f.Add(tt.stream)
	}
	f.Add("event: error\ndata: oops\n\nerror: {}\n")
	f.Add(deltas(`"reasoning_details":[null,{"type":"reasoning.text","text":1}],"extra_content":{}`))
	f.Fuzz(func(t *testing.T, stream string) {
		chat := offline(Config{}, func(*http.Request) io.Reader { return strings.NewReader(stream) })
		if _, err := chat.Generate(t.Context(), hello); err != nil {
			_ = modelError(t, err)
		}
	})
}

// BenchmarkTurn measures the adapter alone, on a history of 50 reads of 4 KB.
func BenchmarkTurn(b *testing.B) {
	req := workers.Request{Messages: []workers.Message{hello.Messages[0]}, Tools: []workers.ToolSpec{readTool}}
	file := strings.Repeat("  12\tif a < b { return \"less\", nil } //\n", 100)
	for i := range 50 {
		id := fmt.Sprint("call", i)
		req.Messages = append(req.Messages,
			workers.Message{Role: workers.RoleAssistant, Calls: []workers.Call{{ID: id, Name: "read", Args: []byte(`{"path":"a.go"}`)}}},
			workers.Message{Role: workers.RoleTool, CallID: id, Text: file})
	}
	stream := streamCases["interleaved calls"].stream
	chat := offline(Config{}, func(*http.Request) io.Reader { return strings.NewReader(stream) })
	b.ReportAllocs()
	for b.Loop() {
		if _, err := chat.Generate(b.Context(), req); err != nil {
			b.Fatal(err)
		}
	}
}
