package acpclient

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

func TestTurn(t *testing.T) {
	r := newTrial(t, playing(steps{
		{Say: "First. "},
		{Write: "sub/a.txt", Content: "a"},
		{Run: "echo no; exit 1"},
		{Update: `{"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"Hm."}}`},
		{Update: `{"sessionUpdate":"a_later_kind","content":7}`},
		{Stdout: `{"jsonrpc":"2.0","id":9,"method":"fs/read_text_file","params":{"path":"/x"}}` + "\n"},
		{Say: "You said "}, {Say: "$PROMPT"},
		{Update: `{"sessionUpdate":"agent_message_chunk","messageId":"2","content":{"type":"text","text":"Bye."}}`},
		{Result: `{"stopReason":"end_turn","usage":{"inputTokens":10,"cachedReadTokens":100,"outputTokens":5,"thoughtTokens":2,"totalTokens":117}}`},
	}))
	got := r.ask("go")
	want := orchestrator.OutsideAnswer{Text: "You said go\n\nBye.", Usage: workers.Usage{InputTokens: 110, CachedTokens: 100, OutputTokens: 7}}
	if !reflect.DeepEqual(got, want) || r.said.String() != "First. "+want.Text {
		t.Errorf("got %+v after %q", got, r.said.String())
	}
	wantCalls := []orchestrator.OutsideCall{
		{ID: "call-1", Kind: "edit", Title: "Write sub/a.txt", Paths: []string{"sub/a.txt"}},
		{ID: "call-1", Kind: "edit", Title: "Write sub/a.txt", Paths: []string{"sub/a.txt"}, Ended: true},
		{ID: "call-2", Kind: "execute", Title: "echo no; exit 1"},
		{ID: "call-2", Kind: "execute", Title: "echo no; exit 1", Ended: true, Failed: true, Output: "no\nexit status 1"},
	}
	if !reflect.DeepEqual(r.calls, wantCalls) {
		t.Errorf("got the calls %+v", r.calls)
	}
	_, err := os.Stat(filepath.Join(r.dir, "sub", "a.txt"))
	check(t, err)

	r.ask("again")
	wantText(t, r.sent(), `"id":9,"error":{"code":-32601`, `"mcpServers":[]`)
	initialize, _, _ := strings.Cut(r.sent(), "\n")
	if strings.Contains(initialize, "true") {
		t.Errorf("muster offered something: %s", initialize)
	}
}

func TestStopReasons(t *testing.T) {
	r := newTrial(t, playing(steps{{Stop: "max_tokens"}}, steps{{Stop: "max_turn_requests"}}, steps{{Stop: "refusal"}}, steps{{Stop: "cancelled"}}, steps{{Stop: "tired"}}, steps{{Result: "null"}}))
	for _, want := range []string{"limit of tokens", "limit of requests", "refused", "cancelled", `"tired"`, "did not say"} {
		wantText(t, r.ask("go").Stopped, want)
	}
}

func TestEarlierSession(t *testing.T) {
	replay := steps{{Say: "Old words."}, {Run: "true"}}
	tests := map[string]struct {
		script script
		method string
		kept   bool
	}{
		"load":    {script{Load: true, Before: map[string]steps{"session/load": replay}}, "session/load", true},
		"resume":  {script{Load: true, Resume: true}, "session/resume", true},
		"neither": {script{}, "session/new", false},
		"lost":    {script{Load: true, Before: map[string]steps{"session/load": {{Error: -32002, Message: "gone"}}}}, "session/new", false},
		"crashes": {script{Load: true, Before: map[string]steps{"session/load": {{Exit: 1}}}}, "session/new", false},
		"replays after its answer": {script{Load: true, Before: map[string]steps{"session/load": {{Stdout: `{"jsonrpc":"2.0","id":2,"result":null}
{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"old","update":{"sessionUpdate":"agent_message_chunk","content":{"text":"Old."}}}}
`}}}}, "session/load", true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, test.script)
			id := r.open("old")
			r.ask("go")
			if (id == "old") != test.kept || r.said.String() != "Done." || len(r.calls) != 0 {
				t.Errorf("the session %q showed %q and %v", id, r.said.String(), r.calls)
			}
			if len(r.notices) != r.starts-1 {
				t.Errorf("got the notices %q after %d starts", r.notices, r.starts)
			}
			wantText(t, r.sent(), test.method)
		})
	}
}

func TestCost(t *testing.T) {
	const unknown = -1
	tests := map[string]struct {
		session string
		loading steps
		turns   []steps
		want    []float64
		notices int
	}{
		"a running total":       {turns: []steps{{{Cost: 1}, {Cost: 2}}, {}, {{Cost: 2.5}}, {{Cost: 2.5}}}, want: []float64{2, unknown, 0.5, 0}},
		"a total that restarts": {turns: []steps{{{Cost: 2}}, {{Cost: 0.5}}}, want: []float64{2, 0.5}},
		"another currency":      {turns: []steps{{{Cost: 1, Currency: "EUR"}}, {{Cost: 2, Currency: "EUR"}}}, want: []float64{unknown, unknown}, notices: 1},
		"loaded with a total":   {session: "old", loading: steps{{Cost: 5}}, turns: []steps{{{Cost: 6}}}, want: []float64{1}},
		"loaded without":        {session: "old", turns: []steps{{{Cost: 6}}, {{Cost: 8}}}, want: []float64{unknown, 2}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := playing(test.turns...)
			s.Load = true
			s.Before = map[string]steps{"session/load": test.loading}
			r := newTrial(t, s)
			r.open(test.session)
			for i, want := range test.want {
				got := r.ask("go").Cost
				if got == nil {
					got = new(float64(unknown))
				}
				if *got != want {
					t.Errorf("turn %d cost %v, want %v", i, *got, want)
				}
			}
			if len(r.notices) != test.notices {
				t.Errorf("got the notices %q", r.notices)
			}
		})
	}
}

func TestModelAndEffort(t *testing.T) {
	s := playing(steps{{Say: "$MODEL $EFFORT"}})
	s.Models = []string{"small", "large"}
	s.Efforts = []string{"low", "high"}
	s.Resume = true
	r := newTrial(t, s)
	r.config.Model = "large"
	r.config.Effort = "high"
	for _, session := range []string{"", "old"} {
		r.open(session)
		wantText(t, r.ask("go").Text, "large high")
	}

	r.config.Effort = "max"
	r.open("")
	wantText(t, strings.Join(r.notices, "\n"), `effort "max"`, "low, high")

	r.config.Model = "larg"
	_, err := r.Open(t.Context(), "")
	r.wantFailure(err, workers.KindUnavailable, `model "larg"`, "large, small")

	r.command = script{}.Command()
	_, err = r.Open(t.Context(), "")
	r.wantFailure(err, workers.KindUnavailable, "no choice of model")
}

func TestGroupedModelByName(t *testing.T) {
	r := newTrial(t, script{Before: map[string]steps{"session/new": {{Result: `{"sessionId":"s","configOptions":[{"type":"select","id":"m","name":"M",
		"category":"model","currentValue":"a/1","options":[{"group":"a","name":"A","options":[{"value":"a/1","name":"One"},{"value":"a/2","name":"Two"}]}]}]}`}}}})
	r.config.Model = "two"
	r.open("")
	wantText(t, r.sent(), `"configId":"m"`, `"value":"a/2"`)
}

func TestMedia(t *testing.T) {
	for _, images := range []bool{true, false} {
		r := newTrial(t, script{Images: images})
		r.open("")
		media := []workers.Media{{Type: "image/png", Name: "a.png", Data: []byte("png")}, {Type: workers.TypePDF, Name: "b.pdf", Text: "The terms."}}
		_, err := r.Prompt(t.Context(), orchestrator.OutsidePrompt{Text: "go", Media: media})
		check(t, err)
		wantText(t, r.sent(), "The terms.")
		if strings.Contains(r.sent(), `"data":"cG5n"`) != images || strings.Contains(r.notices[0], "a.png") == images {
			t.Errorf("with images %v, it got %s and the user %q", images, r.sent(), r.notices)
		}
	}
}
