package proc

import (
	"testing"

	"github.com/muster/muster/internal/shell/sandbox"
)

func TestAGroupIsIdleOnlyIfNothingOfItsCanBeRunning(t *testing.T) {
	if !sandbox.Probe().Mounts {
		t.Skip("there is no process namespace here")
	}
	confined := &sandbox.Policy{Home: t.TempDir()}
	for _, c := range []struct {
		command Command
		idle    bool
	}{
		{Command{Line: "true", Sandbox: confined}, true},
		{Command{Line: "(env -i sleep 60 &) &", Sandbox: confined}, false},
		{Command{Line: "true"}, false},
	} {
		var g Group
		for _, command := range []Command{{Line: "true", Sandbox: confined}, c.command} {
			if _, err := g.Run(t.Context(), command); err != nil {
				t.Fatal(err)
			}
		}
		if idle := g.isIdle(); idle != c.idle {
			t.Errorf("after %+v, idle is %t", c.command, idle)
		}
		if err := g.Close(); err != nil {
			t.Error(err)
		}
	}
}
