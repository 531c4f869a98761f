package agenttypes_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

func resolve(t *testing.T, agents string) (*agenttypes.Set, error) {
	t.Helper()
	c := configs.Default()
	if err := c.Merge("f", "agents:\n"+agents); err != nil {
		t.Fatal(err)
	}
	return agenttypes.Resolve(c.Agents, agenttypes.Known{Tools: []string{"read", "write", "edit", "glob", "grep", "bash", "todo", "task", "ask"}})
}

func TestExtends(t *testing.T) {
	set, err := resolve(t, `
  explore: {model: small}
  a: {extends: explore, max_turns: 3, timeout: 0s}
  b: {extends: a, tools: []}
  lead: {extends: plan, delegates: [a]}
  solo: {extends: planner, tools: [read]}
  script: {prompt: p, tools: [bash], writes: true}`)
	if err != nil {
		t.Fatal(err)
	}
	get := func(name string) agenttypes.Type { t, _ := set.Get(name); return t }
	b := get("b")
	got := []any{b.Model, b.MaxTurns, b.Timeout.String(), b.Tools, b.Origins["max_turns"], get("lead").Tools, get("solo").Tools, get("script").Writer(), len(set.Reachable(get("lead"), 5))}
	want := []any{"small", 3, "0s", []string{}, "f:4", []string{"read", "glob", "grep", "ask", "task"}, []string{"read"}, true, 2}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFaultIsReported(t *testing.T) {
	_, err := resolve(t, `  a: {extends: b}
  b: {extends: a}
  c: {extends: cod}
  explor: {max_turns: 3}
  d: {prompt: p, delegates: [nobody]}
  "../e": {prompt: p}`)
	if err == nil {
		t.Fatal("no error")
	}
	fixture.Contains(t, err.Error(), `f:3: agent type "b": extends forms a cycle (a -> b -> a)`, `f:4: agent type "c": it extends the unknown type "cod"`,
		`f:5: agent type "explor": it has no prompt`, `did you mean "explore"`, `f:6: agent type "d": unknown delegate "nobody"`, `f:7: agent type "../e": a name is`)
}
