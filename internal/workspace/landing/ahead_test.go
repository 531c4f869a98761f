package landing

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/verify"
)

// minutesFor lands 500 changes of which some are bad, with a verifier of a minute that begins the trials which are foreseen.
func minutesFor(t *testing.T, parallel, bad int) (minutes float64) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ends := map[Step]time.Time{}
		q := New(Config{
			Start: "start", Each: true, Parallel: parallel,
			Moved: func(State, []Change) error { return nil },
			Merge: func(_ context.Context, onto string, c Change) (string, []string, error) {
				return onto + c.Commit, nil, nil
			},
			Verify: func(_ context.Context, trial Trial) (verify.Result, error) {
				if len(trial.Next) >= parallel {
					t.Errorf("%d trials are foreseen", len(trial.Next))
				}
				own := Step{Base: trial.Base, Commit: trial.Commit}
				running := map[Step]time.Time{}
				for _, step := range append(slices.Clone(trial.Next), own) {
					end, begun := ends[step]
					if !begun {
						end = time.Now().Add(time.Minute)
					}
					running[step] = end
				}
				time.Sleep(time.Until(running[own]))
				delete(running, own)
				ends = running
				if strings.Contains(trial.Commit, "!") {
					return verify.Result{Verdict: changeset.VerifyFailed, Failure: "no", Worse: true}, nil
				}
				return verify.Result{Verdict: changeset.VerifyPassed}, nil
			},
		})
		var group sync.WaitGroup
		for _, n := range rand.New(rand.NewPCG(1, 0)).Perm(500) {
			commit := fmt.Sprint(" ", n)
			if n < bad {
				commit += "!"
			}
			group.Go(func() {
				v, err := q.Submit(t.Context(), Change{Commit: commit, Agent: commit})
				if err != nil || v.Landed == (n < bad) {
					t.Errorf("%s: %+v, %v", commit, v, err)
				}
			})
			synctest.Wait()
		}
		group.Wait()
		minutes = time.Since(began).Minutes()
	})
	return minutes
}

func TestForeseenTrialsShortenTheWaitAndChangeNoVerdict(t *testing.T) {
	for _, bad := range []int{0, 10} {
		alone, four := minutesFor(t, 1, bad), minutesFor(t, 4, bad)
		t.Logf("%d bad: %v minutes alone, and %v with four", bad, alone, four)
		if four > alone*0.7 {
			t.Errorf("%d bad: %v minutes alone, and %v with four", bad, alone, four)
		}
	}
}
