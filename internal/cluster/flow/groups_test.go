package flow

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/orchestrator"
)

// landAll is the report of a group whose items all reached the lander.
func landAll(a cluster.Attempt, fits int) cluster.Report {
	r := cluster.Report{Outcome: cluster.Outcome{Step: cluster.StepLand}, Fits: fits}
	for range a.More {
		r.More = append(r.More, r.Outcome)
	}
	return r
}

func TestGroups(t *testing.T) {
	e := dial(t)
	e.maxEvents = 0
	t.Run("pace", func(t *testing.T) {
		t.Parallel()
		// The items are quick at first, and slow from the 300th on.
		var attempts, largest, lateFollowers atomic.Int64
		p := &pretend{turns: 340, group: func(_ context.Context, a cluster.Attempt, _ func(cluster.Report)) cluster.Report {
			attempts.Add(1)
			largest.Store(max(largest.Load(), int64(len(a.More))))
			if a.Index >= 320 {
				lateFollowers.Add(int64(len(a.More)))
			}
			if a.Index >= 300 {
				a.More = nil
				return landAll(a, 1)
			}
			return landAll(a, 100)
		}}
		end, _ := e.run(t, p, cluster.Order{Window: 2})
		if end.Ended != p.turns || len(p.ended) != p.turns || attempts.Load() > 100 || largest.Load() < 20 || lateFollowers.Load() > 0 {
			t.Errorf("%+v after %d attempts, of up to %d more items", end, attempts.Load(), largest.Load())
		}
	})
	t.Run("faults", func(t *testing.T) {
		t.Parallel()
		// One group is refused, one is lost, and one is lost after it has let go of all but its second item.
		var groups atomic.Int64
		p := &pretend{turns: 60, group: func(_ context.Context, a cluster.Attempt, ahead func(cluster.Report)) cluster.Report {
			if len(a.More) < 2 {
				return landAll(a, 8)
			}
			switch groups.Add(1) {
			case 1:
				return cluster.Report{Outcome: cluster.Outcome{Step: cluster.StepSkipped}, Refusal: &cluster.Refusal{Worker: "w", Problem: "no key"}}
			case 2:
				ahead(cluster.Report{Outcome: cluster.Outcome{Step: cluster.StepLand}, More: []cluster.Outcome{{Step: cluster.StepWorking}}})
				panic("the machine is lost")
			case 3:
				panic("the machine is lost")
			}
			return landAll(a, 8)
		}}
		const slice = 1000
		end, histories := e.run(t, p, cluster.Order{Window: 2, Budget: cluster.Amount{Tokens: slice * 2 * slicesPerPlace}})
		if end.Status != orchestrator.StatusDone || len(p.ended) != p.turns || end.Lost.Tokens != 2*slice || len(end.Left) != 1 {
			t.Errorf("%+v, and %d ended", end, len(p.ended))
		}
		store(t, "groups", histories[0])
	})
	t.Run("failure-limit", func(t *testing.T) {
		t.Parallel()
		var failed atomic.Int64
		p := &pretend{turns: 200, group: func(_ context.Context, a cluster.Attempt, _ func(cluster.Report)) cluster.Report {
			if a.Index < 40 || !a.UntilFailure {
				return landAll(a, 8)
			}
			failed.Add(1)
			return cluster.Report{Outcome: cluster.Outcome{Step: cluster.StepLand, Failed: true}}
		}}
		if end, _ := e.run(t, p, cluster.Order{Window: 2, MaxFailures: 2}); end.Failed < 2 || failed.Load() > 3 {
			t.Errorf("%+v after %d failures", end, failed.Load())
		}
	})
	t.Run("wide", func(t *testing.T) {
		t.Parallel()
		// No item ends until more than the first places are at work.
		const slots = minPlaces + 4
		var begun atomic.Int64
		full := make(chan struct{})
		p := &pretend{turns: slots, slots: slots, group: func(ctx context.Context, a cluster.Attempt, _ func(cluster.Report)) cluster.Report {
			if begun.Add(1) == slots {
				close(full)
			}
			select {
			case <-full:
			case <-ctx.Done():
			}
			return landAll(a, 1)
		}}
		end, histories := e.run(t, p, cluster.Order{Window: 200})
		if err := replayer().ReplayWorkflowHistory(logger{zerolog.Nop()}, histories[0]); err != nil || end.Ended != slots {
			t.Errorf("%+v: %v", end, err)
		}
	})
}

func TestEnoughItemsMayWaitForAllOfTheLandersVerifications(t *testing.T) {
	for verifications, waiting := range map[int]int{0: 128, 4: 512, 64: 2 * maxRound} {
		b := batchRun{state: state{Order: cluster.Order{Window: 8, Verifications: verifications}, Places: minPlaces}}
		if got := b.room() - b.Window; got != waiting {
			t.Errorf("%d items may wait for %d verifications, want %d", got, verifications, waiting)
		}
	}
}
