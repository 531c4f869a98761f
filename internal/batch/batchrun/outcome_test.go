package batchrun

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

func TestAConflictComesWithoutItsAdvice(t *testing.T) {
	task := orchestrator.Report{Status: workers.Failed, Warnings: []string{"no skill"}}
	task.Landing = changeset.Landing{Outcome: changeset.Rejected, Feedback: "It conflicts." + changeset.Advice + "Read the files again."}
	r := new(Batch).resultOf(batch.Item{Name: "a"}, task)
	if r.Failure != orchestrator.FailureConflict || r.Reason != "It conflicts." || len(r.Warnings) != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestAnItemOwnsItsFilesAndFolders(t *testing.T) {
	got := otherFiles(batch.Item{Paths: []string{"a.py", "pkg/"}}, []string{"a.py", "pkg/x/b.py", "pkg2/c.py", "setup.cfg"})
	if diff := cmp.Diff([]string{"pkg2/c.py", "setup.cfg"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWarningsInASummary(t *testing.T) {
	for _, c := range []struct {
		summary      string
		others, want []string
	}{
		{summary: "Hoisted the imports."},
		{summary: "Done.\n\n**Warning:** a cycle may follow.", want: []string{"**Warning:** a cycle may follow."}},
		{"Done. I relaxed setup.cfg. It was strict.\nTests pass.", []string{"x/setup.cfg"}, []string{"I relaxed setup.cfg. It was strict."}},
		{"Done.\nI relaxed the linter.", []string{"setup.cfg"}, []string{"Done. I relaxed the linter."}},
	} {
		if diff := cmp.Diff(c.want, warningsIn(c.summary, c.others)); diff != "" {
			t.Errorf("%q: %s", c.summary, diff)
		}
	}
}
