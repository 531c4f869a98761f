package landing

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/verify"
)

// TestLoad simulates a batch: 16 writers of 3 s a task, room for 80 to wait, a verifier of 2 s,
// and 2% bad changes, which may come back twice and still be bad.
func TestLoad(t *testing.T) {
	const tasks = 1000
	for _, attempts := range []int{1, 3} {
		for seed := range uint64(5) {
			synctest.Test(t, func(t *testing.T) {
				runs, began := 0, time.Now()
				q := New(Config{
					Start: "start", Each: true, Moved: func(State, []Change) error { return nil },
					Merge: func(_ context.Context, onto string, c Change) (string, []string, error) {
						return onto + c.Commit, nil, nil
					},
					Verify: func(_ context.Context, trial Trial) (verify.Result, error) {
						time.Sleep(2 * time.Second)
						if runs++; strings.Contains(trial.Commit, "!") {
							return verify.Result{Verdict: changeset.VerifyFailed, Failure: "no", Worse: true}, nil
						}
						return verify.Result{Verdict: changeset.VerifyPassed}, nil
					},
				})
				var group sync.WaitGroup
				writers, begun := make(chan bool, 16), make(chan bool, 16+80)
				for _, n := range rand.New(rand.NewPCG(seed, 0)).Perm(tasks) {
					commit, bad := ".", n < tasks/50
					if bad {
						commit = "!"
					}
					begun <- true
					group.Go(func() {
						defer func() { <-begun }()
						for range attempts {
							writers <- true
							time.Sleep(3 * time.Second)
							<-writers
							v, err := q.Submit(t.Context(), Change{Commit: commit, Agent: fmt.Sprint(n)})
							if err != nil || v.Landed == bad {
								t.Errorf("%s: %+v, %v", commit, v, err)
							}
							if v.Landed {
								return
							}
						}
					})
				}
				group.Wait()
				t.Logf("%d attempts: %d runs in %v", attempts, runs, time.Since(began))
				if runs > tasks/4 {
					t.Errorf("%d runs for %d tasks", runs, tasks)
				}
			})
		}
	}
}
