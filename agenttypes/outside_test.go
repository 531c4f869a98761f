package agenttypes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestOutsideTypes(t *testing.T) {
	set, err := resolve(t, `
  explore: {model: openai/small}
  plain: {command: [x], model: own, escalate: [{model: larger}, {agent: code, model: openai/big}]}
  silent: {command: [x], writes: false}
  reader: {command: [x], extends: explore}
  promoted: {command: [x], extends: explore, writes: true}
  heir: {extends: plain}
  idle: {command: [x], temperature: 1, delegates: [code]}
  native: {extends: code, hosts: [example.com]}`)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"plain":    "true own [openai/big]",
		"silent":   "false  []",
		"reader":   "false  []",
		"promoted": "true  []",
		"heir":     "true own [openai/big]",
	} {
		typ, _ := set.Get(name)
		if got := fmt.Sprintf("%t %s %v", typ.Writer(), typ.Model, typ.RungModels()); got != want || !typ.Outside() || len(typ.Warnings) > 0 {
			t.Errorf("%s is %q with the warnings %q, want %q", name, got, typ.Warnings, want)
		}
	}
	idle, _ := set.Get("idle")
	native, _ := set.Get("native")
	fixture.Contains(t, strings.Join(append(idle.Warnings, native.Warnings...), "\n"), "idle ignores temperature", "idle ignores delegates", "native ignores hosts")
	if idle.Has("task") {
		t.Error("an outside type has the task tool")
	}
}

func TestFaultsOfOutsideTypes(t *testing.T) {
	for agents, want := range map[string]string{
		`  a: {command: [""]}`:                                                  "no program",
		`  a: {command: []}`:                                                    "command is empty",
		`  code: {escalate: [{agent: nobody}]}`:                                 `unknown type "nobody"`,
		`  code: {escalate: [{agent: explore}]}`:                                "which does not",
		"  a: {command: [x], scope: [docs/]}\n  code: {escalate: [{agent: a}]}": "another scope",
		"  a: {command: [x]}\n  planner: {escalate: [{agent: a}]}":              "cannot start any",
	} {
		_, err := resolve(t, agents)
		fixture.Contains(t, fmt.Sprint(err), want)
	}
}
