package muster_test

import (
	"testing"

	"github.com/muster/muster"
	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/batch"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/acptest"
	"github.com/muster/muster/internal/testkit/fixture"
)

func init() { acptest.ServeIfAsked() }

func TestAnOutsideAgentDoesABatchWithoutAModel(t *testing.T) {
	if !sandbox.Probe().Hosts {
		t.Skip("this system cannot confine an outside agent")
	}
	script := acptest.Script{Turns: []acptest.Turn{{Steps: []acptest.Step{{Write: "a", Content: "made"}}}}}
	config := configs.Default()
	config.Agents["guest"] = agenttypes.Type{Command: script.Command()}
	dir := fixture.Dir(t, nil)
	m, err := muster.New(muster.Options{Dir: dir, Env: fixture.Env(t.TempDir()), Config: config, Agent: "guest"})
	if err != nil {
		t.Fatal(err)
	}
	closeAtEnd(t, m)
	spec := batch.Spec{Prompt: "Make {item}", Items: []batch.Item{{Name: "a"}}}
	result := m.Batch(t.Context(), muster.Batch{Spec: spec, Check: "test -f {item}"})
	if fixture.Read(dir, "a") != "made" {
		t.Errorf("the batch ended as %s, with the items %+v", result.Status, result.Items)
	}
}
