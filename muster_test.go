package muster_test

import (
	"context"
	"slices"
	"testing"

	"github.com/muster/muster"
	"github.com/muster/muster/batch"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func options(t *testing.T, parts s.Parts) muster.Options {
	t.Helper()
	config := configs.Default()
	config.Model = "m"
	config.BaseURL = fixture.Server(t, parts.Play).URL()
	return muster.Options{Dir: fixture.Dir(t, nil), Env: fixture.Env(t.TempDir()), Config: config, Agent: "code"}
}

func closeAtEnd(t *testing.T, m *muster.Muster) {
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestARunIsApprovedReopenedAndFollowedUp(t *testing.T) {
	opts := options(t, s.Parts{"GO": {s.Use(s.Bash("touch a")), s.Say("made a"), s.Use(s.Write("b", "b")), s.Say("made b")}})
	opts.Config.Permissions.Ask = []string{"bash(touch *)"}
	var asked []string
	opts.Approve = func(_ context.Context, a muster.Approval) bool {
		asked = append(asked, a.Command)
		return true
	}
	first, err := muster.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	closeAtEnd(t, first)
	result := first.Run(t.Context(), "GO")
	if !slices.Equal(result.Files, []string{"a"}) || !slices.Equal(asked, []string{"touch a"}) {
		t.Errorf("the run changed %v, and asked about %q", result.Files, asked)
	}

	second, err := muster.Reopen(opts, result.Run)
	if err != nil {
		t.Fatal(err)
	}
	closeAtEnd(t, second)
	result = second.Resume(t.Context(), "Now b.")
	if result.Summary != "made b" || fixture.Read(opts.Dir, "b") != "b" {
		t.Errorf("the follow-up ended as %s: %s", result.Status, result.Summary)
	}
}

func TestABatchIsHeldToItsCheck(t *testing.T) {
	m, err := muster.New(options(t, s.Parts{
		"Make a": {s.Use(s.Write("a", "a")), s.Say("made a")},
		"Make b": {s.Use(s.Write("c", "c")), s.Say("made c"), s.Say("c will do")},
	}))
	if err != nil {
		t.Fatal(err)
	}
	closeAtEnd(t, m)
	spec := batch.Spec{Prompt: "Make {item}", Items: []batch.Item{{Name: "a"}, {Name: "b"}}}
	items := m.Batch(t.Context(), muster.Batch{Spec: spec, Check: "test -f {item}"}).Items
	if len(items) != 2 || items[0].Status != orchestrator.ItemDone || items[1].Status != orchestrator.ItemFailed {
		t.Errorf("the items are %+v", items)
	}
}
