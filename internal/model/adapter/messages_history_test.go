package adapter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// sketchTurns renders turns briefly: > is a call, < a result, ! an error and * a breakpoint.
func sketchTurns(t *testing.T, messages []byte) string {
	t.Helper()
	var turns []struct {
		Role    string
		Content []struct {
			Text, Signature, Data, ID string
			Result                    string `json:"tool_use_id"`
			Failed                    bool   `json:"is_error"`
			Cache                     any    `json:"cache_control"`
		}
	}
	if err := json.Unmarshal(messages, &turns); err != nil {
		t.Fatal(err)
	}
	mark := func(sign string, on bool) string { return map[bool]string{true: sign}[on] }
	var out strings.Builder
	for _, turn := range turns {
		var blocks []string
		for _, b := range turn.Content {
			blocks = append(blocks, fmt.Sprintf("%s%s%.9s%s%s", mark(">", b.ID != ""), mark("<", b.Result != ""),
				cmp.Or(b.Text, b.Signature, b.Data, b.ID, b.Result), mark("!", b.Failed), mark("*", b.Cache != nil)))
		}
		fmt.Fprint(&out, turn.Role[:1], blocks)
	}
	return out.String()
}

func TestMessagesForeignHistory(t *testing.T) {
	m, stub := stubMessages(Config{Quirks: configs.Quirks{Cache: configs.CacheBreakpoints}}, thoughtfulReply)
	history := []workers.Message{
		{Role: workers.RoleSystem, Text: "shéred"},
		{Role: workers.RoleUser, Text: "one"},
		{Role: workers.RoleAssistant, Text: " "},
		{Role: workers.RoleUser, Text: "two"},
		{Role: workers.RoleAssistant, Calls: []workers.Call{{ID: "f.read:0"}, {ID: "b"}, {ID: "c"}}},
		{Role: workers.RoleTool, CallID: "b", Fault: "x"},
		{Role: workers.RoleUser, Text: "note"},
		{Role: workers.RoleTool, CallID: "f.read:0"},
		{Role: workers.RoleTool, CallID: "none", Text: "stray"},
		{Role: workers.RoleAssistant, Text: "so"},
		{Role: workers.RoleAssistant, Text: "done"},
	}
	var memo any
	for n := range history {
		req := workers.Request{Messages: history[:n+1], Shared: 3}
		askMessages(t, m, req)
		fresh := string(stub.body["messages"])
		req.Memo = &memo
		if askMessages(t, m, req); string(stub.body["messages"]) != fresh {
			t.Errorf("with a memo %s, without %s", stub.body["messages"], fresh)
		}
	}
	id := (&messagesHistory{usedIDs: map[string]bool{}}).callID("f.read:0")[:9]
	want := "u[one two]a[>" + id + " >b >c]u[<" + id + " <b! <c! note stray]a[so]u[Continue.*]a[done]u[Continue.*]"
	if got := sketchTurns(t, stub.body["messages"]); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := sketchTurns(t, fmt.Appendf(nil, `[{"role":"system","content":%s}]`, stub.body["system"])); got != "s[sh* éred]" {
		t.Errorf("system: %s", got)
	}
}

func TestMessagesThinkingReplay(t *testing.T) {
	const whole, bare = "sig One. xyz Two. >a", "One.Two. >a"
	for name, c := range map[string]struct {
		model  string
		change func(*workers.Message, *workers.Request)
		want   string
		thinks bool
	}{
		"as it came":  {"claude-haiku-4-5", func(*workers.Message, *workers.Request) {}, whole, true},
		"stale":       {"claude-haiku-4-5", func(m *workers.Message, _ *workers.Request) { m.Opaque.Stale = true }, bare, false},
		"other model": {"claude-opus-5", func(m *workers.Message, _ *workers.Request) { m.Opaque.Model = "x" }, bare, true},
		"other API":   {"claude-opus-5", func(m *workers.Message, _ *workers.Request) { m.Opaque.Data = []byte(`{"reasoning":"x"}`) }, bare, true},
		"other tools": {"claude-opus-5", func(_ *workers.Message, r *workers.Request) { r.Tools = []workers.ToolSpec{readTool} }, bare, true},
		"repaired": {"claude-opus-5", func(m *workers.Message, _ *workers.Request) {
			m.Text, m.Calls = "", []workers.Call{{ID: "x"}, {ID: "y"}}
		}, "sig xyz >x >y", true},
	} {
		m, stub := stubMessages(Config{Model: c.model}, thoughtfulReply)
		reply, req := askMessages(t, m, hello).Message, workers.Request{Settings: workers.Settings{Effort: "low"}}
		c.change(&reply, &req)
		req.Messages = []workers.Message{hello.Messages[0], reply}
		askMessages(t, m, req)
		if got := sketchTurns(t, stub.body["messages"]); !strings.Contains(got, "a["+c.want+"]") || (stub.body["thinking"] != nil) != c.thinks {
			t.Errorf("%s: got %s with thinking %s", name, got, stub.body["thinking"])
		}
	}
}

func TestMessagesEncodeOnlyWhatIsNew(t *testing.T) {
	m, _ := stubMessages(Config{}, "")
	req := workers.Request{Memo: new(any)}
	turn := func() {
		req.Messages = append(req.Messages, hello.Messages[0], workers.Message{Role: workers.RoleAssistant, Text: "yes"})
		encodeHistory(m.endpoint, req, newMessagesHistory).tail(m.breakpoint(req))
	}
	early := testing.AllocsPerRun(1000, turn)
	if late := testing.AllocsPerRun(10, turn); late > 1.5*early {
		t.Errorf("%v allocations a turn grew to %v", early, late)
	}
}
