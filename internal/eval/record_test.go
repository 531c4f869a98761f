package eval

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/internal/state/runs"
)

func TestTheLatestEvaluationIsFoundWithinOneSecond(t *testing.T) {
	state, project := t.TempDir(), t.TempDir()
	for i, id := range []string{"20260101-115959-zzzzzz", "20260101-120000-zzzzzz", "20260101-120000-aaaaaa", "20260101-120000-mmmmmm"} {
		r := &Record{Project: project, Started: time.UnixMilli(int64(i)), Tasks: []string{"t"}, Variants: []*Variant{{}}}
		r.folder.Dir = filepath.Join(state, "evals", id)
		if err := os.MkdirAll(r.folder.Dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := r.save(); err != nil {
			t.Fatal(err)
		}
		if got, err := Find(runs.State(state), project, ""); err != nil || got.folder.ID != id {
			t.Errorf("after %s: %+v, %v", id, got, err)
		}
	}
}
