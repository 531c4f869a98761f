package adapter

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

func TestFreshIDsDoNotSplitACall(t *testing.T) {
	// Each fragment is its name and its arguments, and has a new ID.
	for want, fragments := range map[string][][2]string{
		`0 x {"a":{"b":1}}`:     {{"x", ""}, {"", `{"a":`}, {"", `{"b":1}}`}, {"", ""}},
		`0 x {"a":1}`:           {{"x", ""}, {"x", `{"a"`}, {"x", `:1}`}},
		`0 x {"a":1}|2 x {}`:    {{"x", `{"a"`}, {"", `:1}`}, {"x", "{"}, {"", "}"}},
		`0 x |1 x |2 y {"a":1}`: {{"x", ""}, {"x", ""}, {"y", `{"a":1}`}},
		`0 x {"a":|1 y {}`:      {{"x", `{"a":`}, {"y", "{}"}},
	} {
		for _, index := range []*int{new(0), nil} {
			var a callAssembler
			for i, f := range fragments {
				a.add(callDelta{Index: index, ID: loose(fmt.Sprint(i)), Function: functionDelta{Name: loose(f[0]), Arguments: loose(f[1])}})
			}
			calls, _ := a.result()
			var got []string
			for _, c := range calls {
				got = append(got, fmt.Sprintf("%s %s %s", c.ID, c.Name, c.Args))
			}
			if strings.Join(got, "|") != want {
				t.Errorf("got %q, want %s", got, want)
			}
		}
	}
}

func TestAReplyFailsOnlyIfItsFinishReasonSaysSo(t *testing.T) {
	for reason, says := range map[string]string{
		"content_filter: RECITATION": "content filter",
		"SAFETY":                     "content filter",
		"MALFORMED_FUNCTION_CALL":    "could not use",
		"OTHER":                      "early (OTHER)",
		"MALFORMED_RESPONSE":         "early",
	} {
		chat, _ := serve(t, Config{}, always(scripted.Reply{Text: "half", Finish: reason}))
		_ = wantFailure(t, chat, workers.KindRefused, says)
	}
	for _, reason := range []string{"STOP", "eos", "end_turn", "normal", "stop_word", "FINISH_REASON_STOP", "unknown", "null"} {
		chat, _ := serve(t, Config{}, always(scripted.Reply{Text: "all", Finish: reason}))
		if got := generate(t, chat, hello); got.Message.Text != "all" || got.Stop != workers.StopEnd {
			t.Errorf("%s: got %+v", reason, got)
		}
	}
}

func TestTheOldFormOfACallIsRead(t *testing.T) {
	stream := deltas(`"function_call":{"name":"read","arguments":"{"}`, `"function_call":{"arguments":"}"}`)
	chat, _ := serve(t, Config{}, always(scripted.Reply{Raw: stream}))
	if calls := generate(t, chat, hello).Message.Calls; len(calls) != 1 || calls[0].Name != "read" || string(calls[0].Args) != "{}" {
		t.Errorf("got %+v", calls)
	}
}

func TestAFlexRequestMayWaitLonger(t *testing.T) {
	start, _ := NewResponses(Config{Flex: true}).silences(hello)
	configured, _ := NewResponses(Config{Flex: true, IdleTimeout: time.Minute}).silences(hello)
	if start < 15*time.Minute || configured != time.Minute {
		t.Errorf("it waits %v, and %v with a timeout", start, configured)
	}
}
