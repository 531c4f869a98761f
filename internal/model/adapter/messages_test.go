package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// messagesStub answers every request alike, without a network, and keeps the last.
type messagesStub struct {
	status   int
	reply    string
	requests int
	last     *http.Request
	body     map[string]json.RawMessage
}

func (s *messagesStub) RoundTrip(r *http.Request) (*http.Response, error) {
	s.requests, s.last, s.body = s.requests+1, r, nil
	if r.Body != nil {
		data, _ := io.ReadAll(r.Body)
		if err := json.Unmarshal(data, &s.body); err != nil || int64(len(data)) != r.ContentLength {
			return nil, fmt.Errorf("bad body %s", data)
		}
	}
	header := http.Header{"Content-Type": {"application/json"}, "Retry-After": {"7"}}
	return &http.Response{StatusCode: s.status, Header: header, Body: io.NopCloser(strings.NewReader(s.reply))}, nil
}

func stubMessages(cfg Config, reply string) (*Messages, *messagesStub) {
	stub := &messagesStub{status: http.StatusOK, reply: reply}
	cfg.HTTPClient = &http.Client{Transport: stub}
	if cfg.Model == "" {
		cfg.Model = "claude-sonnet-5-5"
	}
	return NewMessages(cfg), stub
}

func askMessages(t *testing.T, m *Messages, req workers.Request) workers.Response {
	t.Helper()
	resp, err := m.Generate(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

const messageStart = `data: {"type":"message_start","message":{"usage":{"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300}}}` + "\n\n"

func blockEvents(index int, start string, deltas ...string) string {
	var s strings.Builder
	fmt.Fprintf(&s, "data: {\"type\":\"content_block_start\",\"index\":%d,\"content_block\":{%s}}\n\n", index, start)
	for _, d := range deltas {
		fmt.Fprintf(&s, "data: {\"type\":\"content_block_delta\",\"index\":%d,\"delta\":{%s}}\n\n", index, d)
	}
	fmt.Fprintf(&s, "data: {\"type\":\"content_block_stop\",\"index\":%d}\n\n", index)
	return s.String()
}

func messageEnd(reason string) string {
	return `data: {"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":5}}` + "\n\n" + `data: {"type":"message_stop"}` + "\n\n"
}

var thoughtfulReply = messageStart +
	blockEvents(0, `"type":"thinking","thinking":""`, `"type":"thinking_delta","thinking":"hm"`, `"type":"signature_delta","signature":"sig"`) +
	blockEvents(1, `"type":"text","text":""`, `"type":"text_delta","text":"One."`) +
	blockEvents(2, `"type":"redacted_thinking","data":"xyz"`) +
	blockEvents(3, `"type":"text","text":"Two."`) +
	blockEvents(4, `"type":"tool_use","id":"a","name":"read","input":{}`, `"type":"input_json_delta","partial_json":""`, `"type":"input_json_delta","partial_json":"{\"z\":"`, `"type":"input_json_delta","partial_json":"1}"`) +
	messageEnd("tool_use")

func TestMessagesReply(t *testing.T) {
	m, _ := stubMessages(Config{Model: "claude-haiku-4-5"}, thoughtfulReply)
	req, seen := hello, ""
	req.OnStart, req.OnText = func() { seen += "start " }, func(s string) { seen += s }
	const kept = `{"anthropic_blocks":[{"type":"thinking","thinking":"hm","signature":"sig"},{"type":"text","bytes":4},` +
		`{"type":"redacted_thinking","data":"xyz"},{"type":"text","bytes":4},{"type":"tool_use"}]}`
	want := workers.Response{
		Message: workers.Message{
			Role: workers.RoleAssistant, Text: "One.Two.", Calls: []workers.Call{{ID: "a", Name: "read", Args: json.RawMessage(`{"z":1}`)}},
			Opaque: &workers.Opaque{Model: "claude-haiku-4-5", Data: json.RawMessage(kept)},
		},
		Usage: workers.Usage{Requests: 1, InputTokens: 321, CachedTokens: 20, CacheWriteTokens: 300, OutputTokens: 5},
	}
	if diff := cmp.Diff(want, askMessages(t, m, req)); diff != "" || seen != "start One.Two." {
		t.Errorf("saw %q\n%s", seen, diff)
	}
	m, _ = stubMessages(Config{}, `{"type":"message","content":[{"type":"text","text":"hi"}],"stop_reason":"max_tokens"}`)
	if resp := askMessages(t, m, hello); resp.Message.Text != "hi" || resp.Stop != workers.StopLength {
		t.Errorf("unstreamed: %+v", resp)
	}
}

func TestMessagesFailures(t *testing.T) {
	body := func(kind, message, code string) string {
		return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%q,"details":{"error_code":%q}}}`, kind, message, code)
	}
	openCall, _, _ := strings.Cut(blockEvents(0, `"type":"tool_use","id":"a","name":"read","input":{}`), "\n\n")
	for _, c := range []struct {
		status int
		reply  string
		kind   workers.ErrorKind
		window int
	}{
		{529, body("overloaded_error", "Overloaded", ""), workers.KindUnavailable, 0},
		{429, body("rate_limit_error", "Slower", "ramp_limit_exceeded"), workers.KindRateLimit, 0},
		{429, body("rate_limit_error", "No more", "enforced_spend_limit_reached"), workers.KindQuota, 0},
		{400, body("invalid_request_error", "You have reached your specified workspace API usage limits.", ""), workers.KindQuota, 0},
		{400, body("invalid_request_error", "prompt is too long: 200001 tokens > 200000 maximum", ""), workers.KindOverflow, 200000},
		{400, body("invalid_request_error", "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000", ""), workers.KindOverflow, 200000},
		{200, messageStart + "event: error\ndata: " + body("overloaded_error", "Overloaded", "") + "\n\n", workers.KindUnavailable, 0},
		{200, messageStart + "data: " + body("billing_error", "Pay", "") + "\n\n", workers.KindQuota, 0},
		{200, strings.TrimSuffix(thoughtfulReply, `data: {"type":"message_stop"}`+"\n\n"), workers.KindUnavailable, 0},
		{200, messageStart + openCall + "\n\n" + messageEnd("tool_use"), workers.KindUnavailable, 0},
		{200, messageStart + blockEvents(0, `"type":"tool_use"`, `"type":"input_json_delta"`) + messageEnd("tool_use"), workers.KindUnavailable, 0},
		{200, messageStart + "data: {broken\n\n" + messageEnd("end_turn"), workers.KindUnavailable, 0},
		{200, messageStart + messageEnd("schema_enforcement_failed"), workers.KindUnavailable, 0},
		{200, messageStart + messageEnd("refusal"), workers.KindRefused, 0},
		{200, messageStart + messageEnd("model_context_window_exceeded"), workers.KindOverflow, 0},
	} {
		m, stub := stubMessages(Config{}, c.reply)
		stub.status = c.status
		_, err := m.Generate(t.Context(), hello)
		fault, ok := errors.AsType[*workers.ModelError](err)
		if !ok || fault.Kind != c.kind || fault.Window != c.window || fault.Billed != (c.status == 200) || stub.requests != 1 ||
			c.kind == workers.KindRateLimit && fault.RetryAfter.Seconds() != 7 {
			t.Errorf("%s\ngot %#v", c.reply, fault)
		}
	}
}

func TestMessagesAddressAndKey(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "from-the-environment")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "Anthropic-Beta: from-the-environment")
	for want, cfg := range map[string]Config{
		"https://api.anthropic.com/v1/messages|Bearer k||": {Key: "k"},
		"http://a.test/v1/messages|||":                     {BaseURL: "http://a.test/v1/"},
		"http://a.test/x/v1/messages?q=1|Bearer k|k|":      {BaseURL: "http://a.test/x/v1/messages?q=1", Key: "k"},
		"http://a.test/v1/messages||k|":                    {BaseURL: "http://a.test", Key: "k", Quirks: configs.Quirks{KeyHeader: "x-api-key"}},
		"http://a.test/v1/messages|||a,b":                  {BaseURL: "http://a.test", Headers: map[string]string{"anthropic-beta": "b, a", betaHeader: "a"}},
	} {
		m, stub := stubMessages(cfg, thoughtfulReply)
		askMessages(t, m, hello)
		h := stub.last.Header
		if got := strings.Join([]string{stub.last.URL.String(), h.Get("Authorization"), h.Get("X-Api-Key"), h.Get(betaHeader)}, "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMessagesSettings(t *testing.T) {
	budget := map[string]any{"thinking": map[string]any{"type": "enabled", "budget_tokens": uint64(4096)}}
	for _, c := range []struct {
		model, effort string
		limit         int
		body          map[string]any
		want          string // max_tokens, thinking, output_config, tool_choice, temperature
	}{
		{"claude-opus-5-5", "", 0, nil, `128000||||`},
		{"claude-fable-5", "none", 99, nil, `99||{"effort":"low"}||`},
		{"anthropic/claude-opus-4.6", "xhigh", 0, nil, `32000|{"type":"adaptive"}|{"effort":"high"}||`},
		{"claude-sonnet-4-20250514", "medium", 0, nil, `32000|{"budget_tokens":8192,"type":"enabled"}|||`},
		{"claude-haiku-4-5", "high", 1500, nil, `1500|||{"type":"any"}|`},
		{"claude-haiku-4-5", "", 4096, budget, `4096|||{"type":"any"}|`},
		{"claude-haiku-4-5", "", 999999, budget, `64000|{"budget_tokens":4096,"type":"enabled"}|||`},
		{"qwen", "", 0, map[string]any{"max_tokens": 77, "tool_choice": nil}, `77||||0`},
	} {
		m, stub := stubMessages(Config{BaseURL: "http://a.test", Model: c.model, Body: c.body}, thoughtfulReply)
		askMessages(t, m, workers.Request{
			Settings: workers.Settings{Effort: c.effort, MaxOutputTokens: c.limit, Temperature: new(0.0)},
			Messages: hello.Messages, Tools: []workers.ToolSpec{readTool}, ToolChoice: workers.ChoiceRequired,
		})
		b := stub.body
		if got := fmt.Sprintf("%s|%s|%s|%s|%s", b["max_tokens"], b["thinking"], b["output_config"], b["tool_choice"], b["temperature"]); got != c.want {
			t.Errorf("%s: got %s, want %s", c.model, got, c.want)
		}
	}
}

func TestMessagesDescribe(t *testing.T) {
	m, stub := stubMessages(Config{}, `{"max_input_tokens":9000,"max_tokens":800}`)
	if got := m.Describe(t.Context()); got.Window != 9000 || got.MaxOutputTokens != 800 || stub.last.URL.Path != "/v1/models/claude-sonnet-5-5" {
		t.Errorf("got %+v from %s", got, stub.last.URL)
	}
	m, _ = stubMessages(Config{BaseURL: "http://localhost"}, `{"data":[{"max_model_len":4096}]}`)
	if got := m.Describe(t.Context()); got.Window != 4096 {
		t.Errorf("nearby: got %+v", got)
	}
}

func FuzzMessagesStream(f *testing.F) {
	f.Add(thoughtfulReply)
	f.Add(`{"type":"message","content":[{"type":"tool_use","input":[]}],"stop_reason":"tool_use"}`)
	f.Add("event: error\ndata: no\n\ndata: null\n\ndata: [DONE]\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		m, stub := stubMessages(Config{}, stream)
		resp, err := m.Generate(t.Context(), hello)
		if _, ok := errors.AsType[*workers.ModelError](err); err != nil && !ok {
			t.Fatalf("unclassified: %v", err)
		}
		if err == nil {
			stub.reply = thoughtfulReply
			askMessages(t, m, workers.Request{Messages: []workers.Message{hello.Messages[0], resp.Message}})
		}
	})
}

func TestMessagesJoinsSignaturesAndTakesZeroUsage(t *testing.T) {
	m, _ := stubMessages(Config{}, messageStart+
		blockEvents(0, `"type":"thinking"`, `"type":"signature_delta","signature":"ab"`, `"type":"signature_delta","signature":"cd"`)+
		blockEvents(1, `"type":"text","text":"hi"`)+
		strings.Replace(messageEnd("end_turn"), `"output_tokens"`, `"cache_creation_input_tokens":0,"input_tokens":null,"output_tokens"`, 1))
	resp := askMessages(t, m, workers.Request{})
	if data := string(resp.Message.Opaque.Data); !strings.Contains(data, `"abcd"`) || resp.Usage.InputTokens != 21 {
		t.Errorf("got %s and %+v", data, resp.Usage)
	}
}
