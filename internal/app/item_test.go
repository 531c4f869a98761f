package app_test

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/workspace/inplace"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// pendingSlot leaves every verdict to another process.
type pendingSlot struct{ changeset.Slot }

func (pendingSlot) Submit(context.Context, changeset.Submission) (changeset.Landing, error) {
	return changeset.Landing{}, changeset.ErrPending
}

func TestAnItemPausesForItsVerdictAndEndsWithoutAnotherRequest(t *testing.T) {
	tr := &trial{files: fixture.Files{"a": "old\n"}, parts: s.Parts{"EDIT": writes("b", "new\n")}, opts: app.Options{Agent: "code"}}
	spec := &runs.Batch{Spec: batch.Spec{Prompt: "EDIT {item}", Items: []batch.Item{{Name: "b"}}}}
	runner, err := tr.setUp(t).NewItemRunner(t.Context(), runs.Run{ID: "run", Dir: t.TempDir()}, spec, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	workspace := inplace.InCopy(tr.dir, t.TempDir())
	defer workspace.Close()

	var events []orchestrator.Event
	run := app.ItemRun{Turn: batchrun.Turn{Agent: "item-1"}}
	run.Observe = func(e orchestrator.Event) {
		if e.Agent != "" && e.Seq > 0 {
			events = append(events, e)
		}
	}
	item, result := runner.Work(t.Context(), run, app.ItemBudget{}, func(c changeset.Claim) changeset.Slot {
		return pendingSlot{workspace.Claim(c)}
	})
	got := []any{item.Status, result.Status, result.Agents[0].Status}
	if diff := cmp.Diff([]any{orchestrator.ItemPending, orchestrator.StatusInterrupted, workers.Interrupted}, got); diff != "" {
		t.Fatal(diff)
	}

	run.Earlier = events
	events = nil
	landed := changeset.Landing{Outcome: changeset.Landed, Files: []changeset.FileChange{{Path: "b", Kind: "added"}}}
	item, err = runner.Finish(t.Context(), run, landed)
	got = []any{err, item.Status, item.Summary, item.Files, len(tr.server.Requests())}
	for _, e := range events {
		got = append(got, e.Type)
	}
	want := []any{nil, orchestrator.ItemDone, "wrote b", []string{"b"}, 2, orchestrator.EventLanding, orchestrator.EventAgentFinished}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
