package provider_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

var done = scripted.Say("done")

func TestConformanceCoversEveryPreset(t *testing.T) {
	for name := range configs.Default().Providers {
		if targets[name].preset != name {
			t.Errorf("the preset %s has no target", name)
		}
	}
}

func TestConformanceText(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		const text = "Two lines,\n\"quoted\" <é> 日本語"
		r, streamed, starts := tt.start(t), "", 0
		r.req.OnText, r.req.OnStart = func(s string) { streamed += s }, func() { starts++ }
		resp := r.turn(scripted.Reply{Text: text, Reasoning: "private"})
		got := []any{resp.Message.Role, resp.Message.Text, streamed, resp.Stop, starts, r.sent().System(), r.sent().Task(), len(r.sent().Tools)}
		want := []any{workers.RoleAssistant, text, text, workers.StopEnd, 1, r.req.Messages[0].Text, r.req.Messages[1].Text, len(r.req.Tools)}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		r.say("Go on.")
		r.turn(done)
		if sent := r.sentReplies(); len(sent) != 1 || sent[0].Text != text {
			t.Errorf("sent back %+v", sent)
		}
		r.checkPrefixes()
	})
}

func TestConformanceParallelCalls(t *testing.T) {
	calls := []scripted.Call{
		scripted.Read("é.go"),
		scripted.Tool("plan", `{"steps":[{"id":"a","const":true,"after":["b"]}]}`),
		scripted.Tool("plan", nil),
	}
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		got := r.turn(scripted.Reply{Text: "Looking.", Calls: calls}).Message.Calls
		if !slices.EqualFunc(got, calls, func(a workers.Call, b scripted.Call) bool {
			return a.Name == b.Name && string(a.Args) == b.Args && a.Malformed == ""
		}) {
			t.Fatalf("got %+v", got)
		}
		r.turn(scripted.Use(calls...))
		r.turn(done)
		if diff := cmp.Diff([]string{"result of read", "result of plan", "result of plan"}, r.sent().Results()); diff != "" {
			t.Error(diff)
		}
		r.checkPrefixes()
	})
}

func TestConformanceEmptyResultsAndReplies(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		r.turn(scripted.Reply{Text: "\n\n", Calls: []scripted.Call{scripted.Bash("true"), scripted.Bash("false"), scripted.Bash("echo")}})
		results := r.req.Messages[3:]
		results[0].Text, results[1].Text, results[1].Fault, results[2].Text = "", "", "failed", "\n"
		for _, empty := range []scripted.Reply{{}, {Reasoning: "only this", Finish: "length"}} {
			r.turn(empty, done) // an adapter may take an empty reply for a fault, and try again
			r.say("Go on.")
		}
		r.turn(done)
	})
}

func TestConformanceUserAfterResults(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		r.turn(scripted.Use(scripted.Read("a"), scripted.Read("b")))
		r.say("One turn is left.")
		r.turn(scripted.Use(scripted.Read("c")))
		if last := r.sent().Last(); last.Role != "user" || last.Text != "One turn is left." {
			t.Errorf("the last message is %+v", last)
		}
		r.turn(done)
		r.checkPrefixes()
	})
}

func TestConformanceSettings(t *testing.T) {
	for name, set := range map[string]func(*workers.Request){
		"effort":                 func(r *workers.Request) { r.Effort = "high" },
		"no effort":              func(r *workers.Request) { r.Effort = "none" },
		"temperature":            func(r *workers.Request) { r.Temperature = new(0.0) },
		"effort and temperature": func(r *workers.Request) { r.Effort, r.Temperature = "low", new(0.2) },
		"small cap":              func(r *workers.Request) { r.Effort, r.MaxOutputTokens = "medium", 8 },
		"forced call":            func(r *workers.Request) { r.Effort, r.ToolChoice = "high", workers.ChoiceRequired },
		"no call":                func(r *workers.Request) { r.ToolChoice = workers.ChoiceNone },
		"no tools":               func(r *workers.Request) { r.Tools, r.ToolChoice = nil, workers.ChoiceNone },
	} {
		t.Run(name, func(t *testing.T) {
			eachTarget(t, func(t *testing.T, tt target) {
				r := tt.start(t)
				set(&r.req)
				r.turn(done)
				if r.req.MaxOutputTokens > 0 && !bytes.Contains(r.sent().Body, []byte(`_tokens":`)) {
					t.Error("the output cap was not sent")
				}
				isClaude := strings.Contains(r.sent().Model, "claude") // which would lose its cache
				if name == "no call" && (r.sent().ToolChoice == "none") == isClaude {
					t.Errorf("the tool choice is %q", r.sent().ToolChoice)
				}
			})
		})
	}
}

func TestConformanceLengthStop(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		resp := r.turn(scripted.Reply{Reasoning: "long", Finish: "length", Calls: []scripted.Call{scripted.Tool("write", `{"path":"a","content":"ha`)}})
		if resp.Stop != workers.StopLength || slices.ContainsFunc(resp.Message.Calls, func(c workers.Call) bool { return c.Malformed == "" }) {
			t.Errorf("got %+v", resp)
		}
		r.say("Write less.")
		r.turn(done)
	})
}

func TestConformanceUsage(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		want := workers.Usage{Requests: 1, InputTokens: 3000, CachedTokens: 2000, OutputTokens: 50}
		if tt.writes {
			want.CacheWriteTokens = 700
		}
		got := tt.start(t).turn(scripted.Reply{Text: "a", Usage: &scripted.Usage{Input: 3000, Cached: 2000, Written: 700, Output: 50}}).Usage
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestConformanceCaching(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		shared := r.req.Messages[0].Text
		r.req.Shared, r.req.Messages[0].Text = len(shared), shared+"You are the first."
		first := r.turn(scripted.Reply{Reasoning: "a", Calls: []scripted.Call{scripted.Read("a")}}).Usage
		// So many calls and results put the last entry beyond the look-back of the next request's tail.
		second := r.turn(scripted.Use(slices.Repeat([]scripted.Call{scripted.Read("b")}, 15)...)).Usage
		third := r.turn(done).Usage
		r.checkPrefixes()
		if asks := bytes.Contains(r.sent().Body, []byte(`"prompt_cache_key"`)); !asks && (tt.preset == "openai" || tt.preset == "azure") {
			t.Error("there is no prompt_cache_key")
		}
		if !tt.breakpoints {
			return
		}
		if first.CacheWriteTokens != first.InputTokens || second.CachedTokens != first.InputTokens || third.CachedTokens != second.InputTokens {
			t.Errorf("each request should read all of the one before:\n%+v\n%+v\n%+v", first, second, third)
		}
		r.req.Memo, r.req.Messages = new(any), []workers.Message{
			{Role: workers.RoleSystem, Text: shared + "You are the second."},
			{Role: workers.RoleUser, Text: strings.ToUpper(r.req.Messages[1].Text)},
		}
		if sibling := r.turn(done).Usage; sibling.CachedTokens < first.InputTokens*9/10 {
			t.Errorf("a sibling read %d of %d tokens", sibling.CachedTokens, sibling.InputTokens)
		}
	})
}
