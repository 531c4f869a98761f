package landing

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/verify"
)

// world stands in for git: a commit is the words of its changes. A word that starts
// with "!" fails verification until "fix" is there, and two that start with "=" conflict.
type world struct {
	*Queue
	verified, notices []string
	flake             string
}

func newWorld(t *testing.T, start string) *world {
	w := new(world)
	w.Queue = New(Config{
		Start: start, Each: true,
		Merge: func(_ context.Context, onto string, c Change) (string, []string, error) {
			if strings.HasPrefix(c.Commit, "=") && strings.Contains(onto, "=") {
				return onto + " <<<", []string{"f"}, nil
			}
			return onto + " " + c.Commit, nil, nil
		},
		Verify: func(ctx context.Context, trial Trial) (verify.Result, error) {
			commit := trial.Commit
			select {
			case <-time.After(time.Minute):
			case <-ctx.Done():
				return verify.Result{}, ctx.Err()
			}
			w.verified = append(w.verified, commit)
			if commit == w.flake {
				w.flake = ""
			} else if passes(commit) {
				return verify.Result{Verdict: changeset.VerifyPassed}, nil
			}
			return verify.Result{Verdict: changeset.VerifyFailed, Failure: "no", Worse: passes(trial.Base)}, nil
		},
		Moved: func(s State, _ []Change) error {
			if s.Result.Failed() && w.State().Result.Verdict == changeset.VerifyPassed {
				t.Errorf("the tip went from passing to %+v", s)
			}
			return nil
		},
		Notify: func(text string) { w.notices = append(w.notices, text) },
	})
	return w
}

func passes(commit string) bool {
	before, after, _ := strings.Cut(commit, "fix")
	return !strings.Contains(after, "!") && (before != commit || !strings.Contains(commit, "!"))
}

// submit queues the changes in order, while the baseline runs, and returns those that were turned away.
func (w *world) submit(t *testing.T, changes ...string) (refused []string) {
	var group sync.WaitGroup
	var mu sync.Mutex
	for _, change := range changes {
		group.Go(func() {
			v, err := w.Submit(t.Context(), Change{Commit: change})
			mu.Lock()
			defer mu.Unlock()
			if err != nil || !v.Landed {
				refused = append(refused, change)
			}
		})
		synctest.Wait()
	}
	group.Wait()
	return refused
}

func TestQueue(t *testing.T) {
	for name, tc := range map[string]struct {
		start, changes, flake string
		tip, refused          string
		runs, notices         int
	}{
		"one batch":                       {start: "0", changes: "a b c d", tip: "0 a b c d", runs: 2},
		"a culprit":                       {start: "0", changes: "a b !c d", tip: "0 a b d", refused: "!c", runs: 6},
		"a flake":                         {start: "0", changes: "a", flake: "0 a", tip: "0 a", runs: 3, notices: 1},
		"a conflict":                      {start: "0", changes: "=a =b c", tip: "0 =a c", refused: "=b", runs: 2},
		"a conflict with a failed change": {start: "0", changes: "=!a =b", tip: "0 =b", refused: "=!a", runs: 4},
		"a failing baseline":              {start: "!0", changes: "a b", tip: "!0 a b", runs: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, tc.start)
				w.flake = tc.flake
				refused := strings.Join(w.submit(t, strings.Fields(tc.changes)...), " ")
				if diff := cmp.Diff([]any{tc.tip, tc.refused, tc.runs, tc.notices}, []any{w.State().Tip, refused, len(w.verified), len(w.notices)}); diff != "" {
					t.Errorf("%s\nverified: %q", diff, w.verified)
				}
			})
		})
	}
}

func TestGatingBeginsWithTheFirstTipThatPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "!0")
		if w.submit(t, "a"); w.State().Good != "!0" {
			t.Errorf("%+v", w.State())
		}
		w.submit(t, "fix")
		if refused := w.submit(t, "!b"); len(refused) != 1 || w.State().Good != "!0 a fix" {
			t.Errorf("refused %q, %+v", refused, w.State())
		}
	})
}

func TestBatchingSavesRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var changes []string
		for i := range 500 {
			changes = append(changes, fmt.Sprint(map[bool]string{true: "!"}[i%50 == 25], i))
		}
		w := newWorld(t, "0")
		if refused := w.submit(t, changes...); len(refused) != 10 || len(w.verified) > len(changes)/4 {
			t.Errorf("%d refused in %d runs", len(refused), len(w.verified))
		}
	})
}

func TestOneWhoLeavesStrandsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "0")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		left := make(chan error)
		go func() { _, err := w.Submit(ctx, Change{Commit: "a"}); left <- err }()
		synctest.Wait()
		if w.submit(t, "b"); !errors.Is(<-left, context.DeadlineExceeded) || w.State().Tip != "0 b" {
			t.Errorf("%+v", w.State())
		}
	})
}
