package app_test

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

func TestBuiltInTypesAreSmallAndRestricted(t *testing.T) {
	for agent, want := range map[string]struct {
		tools string
		bytes int
	}{
		"planner": {"task todo ask read glob grep", 7000},
		"explore": {map[bool]string{true: "read glob grep bash ask", false: "read glob grep ask"}[sandbox.Probe().Files], 5500},
		"plan":    {"read glob grep ask", 5500},
		"lead":    {"read write edit glob grep bash task todo ask", 8500},
		"code":    {"read write edit glob grep bash ask", 5500},
	} {
		tr := (&trial{opts: app.Options{Agent: agent}, parts: s.Parts{"GO": says("UNCHANGED")}}).run(t)
		first := tr.server.Requests()[0]
		t.Logf("%s: %d bytes", agent, len(first.Body))
		if tools := strings.Join(first.Tools, " "); tools != want.tools || len(first.Body) > want.bytes {
			t.Errorf("%s sends %d bytes with the tools %q, want %+v", agent, len(first.Body), tools, want)
		}
	}
}

func TestToolsOutsideTheTypeAreRefused(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO": {s.Use(s.Write("a", "x"), s.Task("plan", "A")), s.Say("ok")},
		"A":  {s.Use(s.Write("a", "x"), s.Bash("touch a"), s.Task("code", "B")), s.Say("could not")},
	}}).run(t).want("done none [1:done] []")
	tr.wantFile("a", "<missing>")
	if n := strings.Count(tr.heard("A"), "is not available to you"); n != 3 {
		t.Errorf("%d refusals in %s", n, tr.heard("A"))
	}
}

func TestInstructionsAndTheCatalogReachEveryAgent(t *testing.T) {
	home := fixture.Dir(t, fixture.Files{".claude/skills/ship/SKILL.md": "---\nname: ship\ndescription: How to release.\n---\nTag it first.\n"})
	path := filepath.Join(home, ".claude/skills/ship/SKILL.md")
	tr := (&trial{
		home:  home,
		files: fixture.Files{"AGENTS.md": "Use tabs.\n", "CLAUDE.md": "@AGENTS.md\n"},
		parts: s.Parts{"GO": {s.Use(s.Task("explore", "A")), s.Say("ok")}, "A": {s.Use(s.Read(path)), s.Say("a")}},
	}).run(t).want("done none [1:done] []")
	for _, r := range tr.server.Requests() {
		fixture.Contains(t, r.System(), "How to release.", path)
		fixture.Lacks(t, r.System(), "Tag it first.", "@AGENTS.md", tr.dir)
		if n := strings.Count(r.System(), "Use tabs."); n != 1 {
			t.Errorf("the instructions stand %d times", n)
		}
	}
	fixture.Contains(t, tr.heard("A"), "Tag it first.")
	fixture.Lacks(t, tr.heard("GO"), "Tag it first.")
}

func TestTypesChooseTheirModelAndSettings(t *testing.T) {
	other := fixture.Server(t, s.Parts{"A": {{Text: "a", Usage: &s.Usage{Input: 3e6, Cached: 1e6, Output: 1e6}}}}.Play)
	tr := (&trial{
		opts: app.Options{Env: []string{"CORP_KEY=k\n"}},
		yaml: `
providers: {corp: {base_url: "` + other.URL() + `", key_env: CORP_KEY}}
models: {corp/org/coder: {force_first_call: true, price: {input: 1, cached: 0.5, output: 4}}}
agents: {reviewer: {extends: explore, description: Finds bugs., model: corp/org/coder, temperature: 0, tools: [grep]}}`,
		parts: s.Parts{"GO": {s.Use(s.Task("reviewer", "A")), s.Say("ok")}},
	}).run(t).want("done none [1:done] []")
	fixture.Contains(t, tr.server.Requests()[0].System(), "- reviewer: Finds bugs.")
	r := other.Requests()[0]
	fixture.Contains(t, string(r.Body), `"model":"org/coder"`, `"temperature":0`, `"tool_choice":"required"`)
	if got := r.Header.Get("Authorization"); got != "Bearer k" {
		t.Errorf("Authorization: %q", got)
	}
	if cost := tr.result.Agents[1].Usage.CostUSD; cost == nil || *cost != 6.5 || tr.result.Usage.CostUSD != nil {
		t.Errorf("the worker cost %v, want 6.5; the run %v, want unknown", cost, tr.result.Usage.CostUSD)
	}
}

func TestAPanicCostsOnlyItsWorker(t *testing.T) {
	tools := map[string]func(orchestrator.Seat) workers.Tool{
		"late": func(orchestrator.Seat) workers.Tool {
			return workers.NewTool(workers.ToolSpec{Name: "late"}, func(context.Context, struct{}) (workers.Result, error) { panic("in a call") })
		},
		"early": func(orchestrator.Seat) workers.Tool { panic("in a constructor") },
	}
	tr := (&trial{
		opts: app.Options{Tools: tools},
		yaml: "agents: {a: {prompt: p, tools: [late]}, b: {prompt: p, tools: [early]}}",
		parts: s.Parts{
			"GO": stubborn(s.Use(s.Task("a", "A"), s.Task("b", "B"), s.Task("explore", "C"))),
			"A":  {s.Use(s.Tool("late", nil))}, "C": says("c"),
		},
	}).run(t).want("incomplete none [1:failed 2:failed 3:done] []")
	fixture.Contains(t, tr.heard("GO"), "in a call", "in a constructor")
}

func TestTheJournalAddsUpToTheResult(t *testing.T) {
	tr := (&trial{yaml: noBad, parts: one(writes("a", "a")...)}).run(t).want("done passed [1:done] [a]")
	file, err := os.Open(filepath.Join(tr.home, ".local/state/muster/runs", tr.result.Run, "journal.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if info, _ := file.Stat(); info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	var state orchestrator.State
	var story []string
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var e orchestrator.Event
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil || e.Seq != state.Seq+1 {
			t.Fatalf("after %d: %s: %v", state.Seq, lines.Text(), err)
		}
		if state.Apply(e); e.Type != orchestrator.EventMessage && e.Type != orchestrator.EventRequest {
			story = append(story, strings.TrimSpace(e.Agent+" "+string(e.Type)))
		}
	}
	want := []string{
		"run_started", "main agent_started", "main call", "main todos", "main todos", "code-1-1 agent_started", "code-1-1 call",
		"code-1-1 submitted", "code-1-1 landing", "code-1-1 agent_finished", "main todos", "settled", "main agent_finished", "run_finished",
	}
	replayed := state.Summarize(orchestrator.StatusDone, "")
	replayed.Files, replayed.Changes, replayed.Delivery = state.Result.Files, state.Result.Changes, state.Result.Delivery
	if diff := cmp.Diff(want, story) + cmp.Diff(tr.result, replayed); diff != "" {
		t.Error(diff)
	}
}

func TestCancellingEndsEveryAgent(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	parts := s.Parts{"GO": {s.Use(s.Task("code", "A"), s.Task("code", "B"))}, "A": writes("a", "a")}
	tr := &trial{yaml: inPlace, script: func(r *s.Request) s.Reply {
		if r.Turn() == 1 {
			cancel()
			await(r, nil)
		}
		return parts.Play(r)
	}}
	tr.result = tr.setUp(t).Run(ctx, "GO")
	tr.want("interrupted none [1:in_progress 2:pending] [a]").wantAgents("main:interrupted code-1-1:interrupted")
}
