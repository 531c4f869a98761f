package adapter

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// chatBody returns what a chat model sends for req.
func chatBody(t *testing.T, cfg Config, req workers.Request) string {
	t.Helper()
	var body []byte
	generate(t, offline(cfg, func(r *http.Request) io.Reader {
		body, _ = io.ReadAll(r.Body)
		return strings.NewReader(deltas())
	}), req)
	return string(body)
}

// exchangeOf returns an assistant message with a call for each ID, and their results.
func exchangeOf(o *workers.Opaque, ids ...string) []workers.Message {
	messages := []workers.Message{{Role: workers.RoleAssistant, Opaque: o}}
	for _, id := range ids {
		messages[0].Calls = append(messages[0].Calls, workers.Call{ID: id, Name: "read"})
		messages = append(messages, workers.Message{Role: workers.RoleTool, CallID: id, Text: "ok"})
	}
	return messages
}

func TestChatQuirks(t *testing.T) {
	own := func(data string, stale bool) []workers.Message {
		return exchangeOf(&workers.Opaque{Model: "m", Data: []byte(data), Stale: stale}, "a", "b")
	}
	const claude = `{"reasoning":"hmm","reasoning_details":[{"type":"reasoning.text","signature":"s"}]}`
	for name, tt := range map[string]struct {
		quirks        configs.Quirks
		effort        string
		history       []workers.Message
		want, without string
	}{
		"cap":             {quirks: configs.Quirks{MaxTokensField: "max_tokens"}, want: `"max_tokens":9`, without: "max_completion"},
		"no temperature":  {quirks: configs.Quirks{NoTemperature: true}, without: "temperature"},
		"effort off":      {quirks: configs.Quirks{Effort: "off"}, effort: "low", without: "low"},
		"effort object":   {quirks: configs.Quirks{Effort: "reasoning"}, effort: "low", want: `"reasoning":{"effort":"low"}`},
		"thinking on":     {quirks: configs.Quirks{Effort: "thinking"}, effort: "low", want: `"thinking":{"keep":1,"type":"enabled"}`},
		"thinking off":    {quirks: configs.Quirks{Effort: "thinking"}, effort: "none", want: `"thinking":{"keep":1,"type":"disabled"}`},
		"thinking unset":  {quirks: configs.Quirks{Effort: "thinking"}, want: `"thinking":{"keep":1}`},
		"thinking flag":   {quirks: configs.Quirks{Effort: "enable_thinking"}, effort: "none", want: `"enable_thinking":false`},
		"always, foreign": {quirks: configs.Quirks{Reasoning: "always"}, history: exchangeOf(nil, "a"), want: `"reasoning_content":""`},
		"always, renamed": {quirks: configs.Quirks{Reasoning: "always"}, history: own(`{"reasoning":"hmm"}`, false), want: `"reasoning_content":"hmm"}`},
		"never":           {quirks: configs.Quirks{Reasoning: "never"}, history: own(claude, false), without: "reasoning"},
		"stale Claude":    {history: own(claude, true), without: "reasoning"},
		"stale Gemini":    {history: own(`{"reasoning_details":[{"format":"google-gemini-v1","signature":"s"}]}`, true), want: `"signature":"s"`},
		"unsigned": {
			quirks: configs.Quirks{ForeignSignature: "skip"}, history: exchangeOf(nil, "a", "b"),
			want: `"extra_content":{"google":{"thought_signature":"skip"}}},{"id":"b","type":"function","function":{"name":"read","arguments":"{}"}}]`,
		},
		"signed":      {quirks: configs.Quirks{ForeignSignature: "skip"}, history: own(`{"call_extras":[{"google":{"thought_signature":"s"}}]}`, false), without: "skip"},
		"after tool":  {quirks: configs.Quirks{ReplyAfterTool: true}, history: append(exchangeOf(nil, "a"), workers.Message{Role: workers.RoleAssistant}), want: `"Noted."},{"role":"user"`},
		"foreign IDs": {history: exchangeOf(nil, "functions.read:0", strings.Repeat("0.", 30)), without: "0."},
	} {
		t.Run(name, func(t *testing.T) {
			req := workers.Request{Settings: workers.Settings{Effort: tt.effort, MaxOutputTokens: 9, Temperature: new(1.0)}, Messages: append(tt.history, hello.Messages...)}
			body := chatBody(t, Config{Model: "m", Quirks: tt.quirks, Body: map[string]any{"thinking": map[string]any{"keep": 1}}}, req)
			if !strings.Contains(body, tt.want) || tt.without != "" && strings.Contains(body, tt.without) {
				t.Errorf("want %s without %s in\n%s", tt.want, tt.without, body)
			}
		})
	}
}

func TestChatReplyExtras(t *testing.T) {
	const id = "functions.read:0"
	cfg := Config{Model: "m", Key: "secret", Quirks: configs.Quirks{KeyHeader: "api-key"}}
	req, starts := hello, 0
	req.OnStart = func() { starts++ }
	got := generate(t, offline(cfg, func(r *http.Request) io.Reader {
		if r.Header.Get("Api-Key") != "secret" || r.Header["Authorization"] != nil {
			t.Errorf("headers: %v", r.Header)
		}
		return strings.NewReader(`data: {"usage":{"prompt_tokens":9,"prompt_tokens_details":{"cached_tokens":2,"cache_write_tokens":5}}}` + "\n\n" +
			deltas(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"hmm"}]}]`, `"tool_calls":[{"id":"`+id+`","function":{"name":"read"}}]`))
	}), req)
	if starts != 1 || got.Message.Text != "" || got.Usage != (workers.Usage{Requests: 1, InputTokens: 9, CachedTokens: 2, CacheWriteTokens: 5}) {
		t.Errorf("%d starts, %+v", starts, got)
	}
	if body := chatBody(t, cfg, workers.Request{Messages: exchangeOf(got.Message.Opaque, id)}); strings.Count(body, id) != 2 {
		t.Errorf("the server's own ID should go back as it is: %s", body)
	}
}

func TestCallIDsNeverCollide(t *testing.T) {
	ids, seen := idTable{exact: 2}, map[string]bool{}
	for i := range 1000 {
		id := fmt.Sprint(999 - i) // those that fit come last, when some are taken
		sent := ids.wire(id, true)
		if seen[sent] || !ids.fits(sent) || ids.wire(id, false) != sent {
			t.Fatalf("%s became %s", id, sent)
		}
		seen[sent] = true
	}
}

func TestChatBreakpointsMove(t *testing.T) {
	const mark = `,"cache_control":{"type":"ephemeral"}`
	var body []byte
	chat := offline(Config{Quirks: configs.Quirks{Cache: configs.CacheBreakpoints}}, func(r *http.Request) io.Reader {
		body, _ = io.ReadAll(r.Body)
		return strings.NewReader(deltas())
	})
	req := workers.Request{Messages: []workers.Message{{Role: workers.RoleSystem, Text: "allé"}, hello.Messages[0]}, Shared: 4, Memo: new(any)}
	prefix := ""
	for turn, marked := range [][]string{
		{`"hello"` + mark},
		{`"hello"` + mark, mark + `}],"tool_call_id":"b0"`},
		{mark + `}],"tool_call_id":"b0"`, mark + `}],"tool_call_id":"b1"`},
	} {
		generate(t, chat, req)
		sent := string(body)
		for _, want := range append(marked, `"all"`+mark+`},{"type":"text","text":"é"}`) {
			if !strings.Contains(sent, want) || strings.Count(sent, mark) != len(marked)+1 || !json.Valid(body) {
				t.Errorf("turn %d lacks %s, or has other marks: %s", turn, want, sent)
			}
		}
		if sent = strings.ReplaceAll(sent, mark, ""); !strings.HasPrefix(sent, prefix) {
			t.Errorf("turn %d changed the prefix: %s", turn, sent)
		}
		prefix = strings.TrimSuffix(sent, "]}")
		req.Messages = append(req.Messages, exchangeOf(nil, fmt.Sprint("a", turn), fmt.Sprint("b", turn))...)
	}
}

func TestSiblingsShareACacheKey(t *testing.T) {
	key := func(system string, shared int, tools ...workers.ToolSpec) string {
		return promptCacheKey(workers.Request{Messages: []workers.Message{{Role: workers.RoleSystem, Text: system}}, Shared: shared, Tools: tools})
	}
	if k := key("all a", 3); k != key("all b", 3) || k != key("all", 99) || k == key("all a", 0) || k == key("all a", 3, readTool) || len(k) > 64 {
		t.Errorf("key %s", k)
	}
}

func TestPlainSchema(t *testing.T) {
	for in, want := range map[string]string{
		`{"$schema":"x","type":"object","additionalProperties":false,"required":["z","gone"],"properties":{"z":{"const":"c"},"const":true}}`: `{"type":"object","properties":{"z":{"type":"string","enum":["c"]},"const":{}},"required":["z"]}`,

		`{"type":["null","array"],"items":{"type":"integer","enum":[1,2]}}`: `{"type":"array","items":{"type":"integer","description":"One of [1,2]."}}`,
		`{"type":["string","array"]}`:                                       `{"anyOf":[{"type":"string"},{"type":"array","items":{"type":"string"}}]}`,
		`{"oneOf":[{"type":"null"},{"type":"number","minimum":1}]}`:         `{"anyOf":[{"type":"number","minimum":1}]}`,

		`{"$ref":"#/$defs/n","$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}}}}}`: `{"type":"object","properties":{"next":{}}}`,
	} {
		if got := string(plainSchema([]byte(in))); got != want {
			t.Errorf("%s\nbecame %s\nwant   %s", in, got, want)
		}
	}
}
