package app_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

var oneItem = app.Batch{Spec: batch.Spec{Prompt: "Look at {item}", Items: []batch.Item{{Name: "a"}}}}

func TestAnEstimateLeavesNoModelForTheNextRunToStart(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{"m.gguf": "GGUF", "server.exe": "not a program"})
	server := filepath.Join(dir, "server.exe")
	if err := os.Chmod(server, 0o700); err != nil {
		t.Fatal(err)
	}
	tr := &trial{
		yaml:  "agents: {code: {model: 'local/" + filepath.Join(dir, "m.gguf") + "'}}",
		opts:  app.Options{Agent: "plan", Env: []string{"MUSTER_LLAMA_SERVER=" + server}},
		parts: s.Parts{"GO": {s.Say("ok")}},
	}
	m := tr.setUp(t)
	if e, err := m.Estimate(t.Context(), "code", oneItem); err != nil || e.Usage.Requests != 3 {
		t.Fatalf("%+v, %v", e, err)
	}
	tr.result = m.Run(t.Context(), "GO")
	tr.want("done none [] []")
}

func TestAnEstimateThatIsInterruptedSaysSo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := new(trial).setUp(t).Estimate(ctx, "code", oneItem); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
