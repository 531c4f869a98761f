package cluster

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

var firstTurn = batchrun.Turn{Agent: "item-1"}

// must unwraps the result of a step that a test relies on.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newLink(t *testing.T) link {
	store := must(gitstore.Open(t.Context(), gitstore.Options{Project: t.TempDir(), Dir: t.TempDir(), Env: fixture.Env(t.TempDir())}))
	t.Cleanup(store.Close)
	return link{store: store}
}

// commitOf stores data as it is.
func (l link) commitOf(data []byte) string { return must(l.store.CommitData(data)) }

func TestAVersion1StageWaitsForItsVerdict(t *testing.T) {
	l := newLink(t)
	s := must(l.readStage(t.Context(), firstTurn, l.commitOf(must(os.ReadFile("testdata/v1-stage.json")))))
	last := s.Events[len(s.Events)-1]
	got := []any{last.Type, s.Submission.Seq, s.Item == nil, s.Seconds, s.Notices, s.used()}
	want := []any{orchestrator.EventSubmitted, 1, true, 0.016, []notice{{Text: "a notice"}}, Amount{Tokens: 2357}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAVersion1StageThatGoesBackKeepsNothingOfItsLanding(t *testing.T) {
	l := newLink(t)
	s := must(l.readStage(t.Context(), firstTurn, l.commitOf(must(os.ReadFile("testdata/v1-stage.json")))))
	s.Submission = nil
	again := must(l.readStage(t.Context(), firstTurn, must(l.write(s))))
	got := []any{again.forLander(), len(again.TailV1), again.Events, again.Notices}
	if diff := cmp.Diff([]any{false, 0, s.Events, s.Notices}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAVersion1RoundGivesItsStagesTheRealVerdict(t *testing.T) {
	l := newLink(t)
	r := must(read[round](t.Context(), l, l.commitOf(must(os.ReadFile("testdata/v1-round.json")))))
	ended := r.Ended[0]
	ended.Stage = l.commitOf(must(os.ReadFile("testdata/v1-stage.json")))
	s := must(l.readEnded(t.Context(), r, ended))

	verdict := changeset.Landing{
		Outcome: changeset.Landed,
		Files:   []changeset.FileChange{{Path: "a.txt", Kind: "modified", Added: 1}},
		Verify:  changeset.VerifyPassed,
	}
	report := orchestrator.Report{Status: "done", Landing: verdict, Summary: "updated a.txt"}
	want := []orchestrator.Event{
		{Seq: 10, Time: r.Time, Type: orchestrator.EventLanding, Agent: "item-1", Landing: &verdict},
		{Seq: 11, Time: r.Time, Type: orchestrator.EventAgentFinished, Agent: "item-1", Report: &report},
	}
	if diff := cmp.Diff([]any{want, orchestrator.ItemDone}, []any{s.Events[8:], s.Item.Status}); diff != "" {
		t.Error(diff)
	}
}

func TestANewerOrDamagedStageIsRefused(t *testing.T) {
	l := newLink(t)
	for data, want := range map[string]string{
		`{"version":5,"data":"of another type"}`: "a newer muster-cluster",
		`{"version":2,"data":"of another type"}`: "is damaged",
		`{"version":1,"data":{"tail":1}}`:        "is damaged",
		`{"version":2`:                           "is damaged",
	} {
		_, err := l.readStage(t.Context(), firstTurn, l.commitOf([]byte(data)))
		if err == nil {
			t.Fatalf("%s was read", data)
		}
		fixture.Contains(t, err.Error(), want)
	}
}

func TestAStageKeepsEachNoticeOnceAndWhetherItLasts(t *testing.T) {
	l := newLink(t)
	s := &stage{Turn: firstTurn}
	for _, n := range []notice{{Text: "a"}, {Text: "b"}, {Text: "b", Lasting: true}, {Text: "b"}} {
		s.observe(orchestrator.Event{Type: orchestrator.EventNotice, Text: n.Text, Lasting: n.Lasting})
	}
	got := must(l.readStage(t.Context(), firstTurn, must(l.writeStage(t.Context(), *s))))
	if diff := cmp.Diff([]notice{{Text: "a"}, {Text: "b", Lasting: true}}, got.Notices); diff != "" {
		t.Error(diff)
	}
}
