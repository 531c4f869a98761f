// Package batchrun carries out a batch. It is an [orchestrator.Leader], so each item gets
// a clean worker on the run's own workspace, budget and journal, and no model plans the fan-out.
package batchrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/orchestrator"
)

// maxWaiting is how many finished items may wait for verification while others start. It fills two of the largest batches.
const maxWaiting = 128

// Check judges one item's work before it is handed in, and returns what is wrong with it, or "".
type Check func(ctx context.Context, item batch.Item, work orchestrator.Work) (problem string, err error)

// Batch leads one [orchestrator.Resume].
type Batch struct {
	spec    batch.Spec
	control batch.Control
	check   Check
	answers *validator

	// results go by the index of the item. One goroutine at a time has each.
	results  []orchestrator.ItemResult
	failures atomic.Int64
	// skipped are the pending items past the limit.
	skipped map[int]bool
}

// New checks spec. check may be nil.
func New(spec batch.Spec, control batch.Control, check Check) (*Batch, error) {
	if strings.TrimSpace(spec.Prompt) == "" {
		return nil, errors.New("the prompt is empty; say what to do with each {item}")
	}
	b := &Batch{spec: spec, control: control, check: check, skipped: map[int]bool{}}
	names := map[string]bool{}
	for _, item := range spec.Items {
		if names[item.Name] {
			return nil, fmt.Errorf("two items have the name %q", item.Name)
		}
		names[item.Name] = true
		b.results = append(b.results, orchestrator.ItemResult{Item: item.Name, Status: orchestrator.ItemPending, Files: []string{}, Paths: item.Paths})
	}
	var err error
	b.answers, err = newValidator(spec.Schema)
	return b, err
}

// agentID names the worker of an item's attempt, from 1.
func agentID(index, attempt int) string {
	if attempt == 1 {
		return fmt.Sprint("item-", index+1)
	}
	return fmt.Sprintf("item-%d-try%d", index+1, attempt)
}

// Turn is one attempt at the item with that index, by the worker with that id.
type Turn struct {
	Index int    `json:"index"`
	Agent string `json:"agent"`
}

// Plan takes over what earlier processes did, announces the batch, and returns what is left, begun attempts first.
// only, unless nil, is what an earlier call returned, and stands in for the control's Limit and RetryFailed.
// [Batch.Lead] calls it. Another leader may call it, [Batch.Attempt] and [Batch.Record] itself.
func (b *Batch) Plan(dispatcher *orchestrator.Dispatcher, only []Turn) ([]Turn, error) {
	var turns, fresh []Turn
	chosen := map[Turn]bool{}
	for _, t := range only {
		chosen[t] = true
	}
	clear(b.skipped)
	for i, item := range b.spec.Items {
		attempt := 1
		last, ended := dispatcher.Item(item.Name)
		if ended {
			for b.results[i] = last; agentID(i, attempt) != last.Agent && attempt < 1000; {
				attempt++
			}
			attempt++
		}
		next := Turn{i, agentID(i, attempt)}
		switch _, begun := dispatcher.Agent(next.Agent); {
		case only != nil && !chosen[next]:
			if !ended {
				b.skipped[i] = true
			}
		case begun:
			turns = append(turns, next)
		case !ended || chosen[next] || last.Status == orchestrator.ItemFailed && b.control.RetryFailed:
			fresh = append(fresh, next)
		}
	}
	turns = append(turns, fresh...)
	if limit := b.control.Limit; limit > 0 && len(turns) > limit && only == nil {
		for _, t := range turns[limit:] {
			if b.results[t.Index].Status == orchestrator.ItemPending {
				b.skipped[t.Index] = true
			}
		}
		turns = turns[:limit]
	}
	n := count(b.results)
	for _, t := range turns {
		n[b.results[t.Index].Status]--
	}
	info := orchestrator.BatchInfo{Total: len(b.results) - len(b.skipped), Done: n[orchestrator.ItemDone], Unchanged: n[orchestrator.ItemUnchanged], Failed: n[orchestrator.ItemFailed]}
	return turns, dispatcher.Emit(orchestrator.Event{Type: orchestrator.EventBatch, Batch: &info})
}

// Lead implements [orchestrator.Leader]. Items are admitted as places come free, so that a repair
// does not wait behind the whole batch, and memory does not grow with it.
func (b *Batch) Lead(ctx context.Context, dispatcher *orchestrator.Dispatcher) error {
	turns, err := b.Plan(dispatcher, nil)
	if err != nil {
		return err
	}
	var (
		running sync.WaitGroup
		stopped atomic.Pointer[error]
		// Filling a slot takes a while, so as many may be starting as may work.
		starting, open = make(chan struct{}, dispatcher.Parallel()), make(chan struct{}, dispatcher.Parallel()+maxWaiting)
	)
	// A batch that may be going wrong earns its room with each success, or all would be paid for before the first verdict.
	var withheld atomic.Int64
	for ; b.control.MaxFailures > 0 && withheld.Load() < maxWaiting; withheld.Add(1) {
		open <- struct{}{}
	}
	// Items that have a file in common would only conflict, so each waits for the one before.
	latest := map[string]chan struct{}{}
	for _, t := range turns {
		open <- struct{}{}
		starting <- struct{}{}
		if stopped.Load() != nil || ctx.Err() != nil || b.goingWrong() {
			break
		}
		ended, after := make(chan struct{}), []chan struct{}{}
		for _, path := range b.spec.Items[t.Index].Paths {
			if earlier := latest[path]; earlier != nil && earlier != ended {
				after = append(after, earlier)
			}
			latest[path] = ended
		}
		running.Go(func() {
			started := sync.OnceFunc(func() { <-starting })
			defer func() { started(); close(ended); <-open }()
			for _, earlier := range after {
				started()
				<-earlier
			}
			if len(after) > 0 && (stopped.Load() != nil || b.goingWrong()) {
				return
			}
			if err := b.do(ctx, dispatcher, t, started); err != nil {
				stopped.CompareAndSwap(nil, &err)
			} else if b.results[t.Index].Status != orchestrator.ItemFailed && withheld.Add(-1) >= 0 {
				<-open
			}
		})
	}
	running.Wait()
	if err := stopped.Load(); err != nil {
		return *err
	}
	return ctx.Err()
}

func (b *Batch) goingWrong() bool {
	return b.control.MaxFailures > 0 && b.failures.Load() >= int64(b.control.MaxFailures)
}

func (b *Batch) do(ctx context.Context, dispatcher *orchestrator.Dispatcher, t Turn, started func()) error {
	r, err := b.attempt(ctx, dispatcher, t, started)
	return cmp.Or(err, b.Record(dispatcher, t, r))
}
