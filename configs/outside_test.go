package configs_test

import (
	"fmt"
	"testing"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAProjectsProgramNeedsTrust(t *testing.T) {
	src := sources(t, `agents:
  guest: {command: [x, acp], hosts: [example.com], env: [KEY], sign_in: [~/.x]}
  heir: {extends: guest}
  explore: {command: [x]}
  code: {escalate: [{agent: heir}]}`)
	fixture.Write(t, src.Dir, fixture.Files{".agents/agents/file.md": "---\ndescription: d\ncommand: [x]\n---\nWork."})
	c := mustLoad(t, src)
	want := "agents.explore.command agents.guest.command agents.guest.hosts agents.guest.env agents.guest.sign_in"
	if got := ignoredKeys(c); got != want {
		t.Errorf("ignored %q, want %q", got, want)
	}
	for _, typ := range resolveAll(t, c).All() {
		if typ.Outside() || typ.Escalate != nil || typ.Name == "heir" {
			t.Errorf("without trust, there is %+v", typ)
		}
	}
	src.Trust = true
	c = mustLoad(t, src)
	code, _ := resolveAll(t, c).Get("code")
	if got := fmt.Sprint(code.AtRung(1).Command, code.AtRung(1).SignIn, c.Agents["file"].Command); got != "[x acp] [~/.x] []" {
		t.Errorf("with trust, got %s", got)
	}
	fixture.Contains(t, fmt.Sprint(c.Agents["file"].Warnings), "ignored command")
}

func TestAProjectStillWorksWithoutItsUntrustedPrograms(t *testing.T) {
	set := resolveAll(t, mustLoad(t, sources(t, `agents:
  guest: {command: [x]}
  planner: {delegates: [guest, code]}
  lead: {extends: planner, delegates: [guest]}
  code: {command: [x], model: theirs, effort: max}`)))
	planner, _ := set.Get("planner")
	lead, _ := set.Get("lead")
	code, _ := set.Get("code")
	if got := fmt.Sprint(planner.Delegates, lead.Delegates, code.Model+code.Effort); got != "[code] [code]" {
		t.Errorf("got %s", got)
	}
}

func TestAnotherFilesProgramInheritsNoSignIn(t *testing.T) {
	c := configs.Default()
	for file, source := range map[string]string{
		"user":    "agents: {mine: {command: [x], env: [KEY]}, variant: {extends: mine, command: [x, fast]}}",
		"project": "agents: {same: {extends: mine}, other: {extends: mine, command: [y]}}",
	} {
		if err := c.Merge(file, source); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]int{"variant": 1, "same": 1, "other": 0} {
		if typ, _ := resolveAll(t, c).Get(name); len(typ.Env) != want {
			t.Errorf("%s has the variables %v", name, typ.Env)
		}
	}
	fixture.Contains(t, fmt.Sprint(c.Merge("f", "agents: {mine: {hosts: ['https://x/y']}}")), "agents.mine.hosts")
}

func resolveAll(t *testing.T, c *configs.Config) *agenttypes.Set {
	t.Helper()
	set, err := agenttypes.Resolve(c.Agents, agenttypes.Known{Tools: []string{"read", "write", "edit", "glob", "grep", "bash", "todo", "task", "ask"}})
	if err != nil {
		t.Fatal(err)
	}
	return set
}
