//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/acptest"
	"github.com/muster/muster/internal/testkit/fixture"
)

func init() { acptest.ServeIfAsked() }

func TestAnOutsideAgentRepairsItsItemOnAWorkerWithoutAModel(t *testing.T) {
	if !sandbox.Probe().Hosts {
		t.Skip("this system cannot confine an outside agent")
	}
	t.Parallel()
	command, err := json.Marshal(acptest.Script{Turns: []acptest.Turn{
		{When: "Fix the cause", Steps: []acptest.Step{{Run: "grep BAD a.txt && echo good > a.txt"}}},
		{Steps: []acptest.Step{{Write: "a.txt", Content: "BAD\n"}}},
	}}.Command())
	if err != nil {
		t.Fatal(err)
	}
	settings := fmt.Sprintf("verify: {command: '! grep BAD a.txt'}\nagents: {guest: {command: %s}}\n", command)
	r := newRig(t, fixture.Files{"a.txt": "old\n", "muster.yaml": settings}, updater)
	home := t.TempDir()
	r.start("muster-cluster", home, fixture.Env(home), "worker", "--queue", r.queue, "--trust")
	result := r.do("batch", prompt, "--files", "a.txt", "--agent", "guest", "--trust").exits(0).result()
	if got := fixture.Read(r.project, "a.txt"); got != "good\n" || result.Usage.Requests != 2 || !result.Usage.Unreported {
		t.Errorf("a.txt is %q after %+v", got, result.Usage)
	}
}
