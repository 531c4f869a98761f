package batchrun

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"time"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/orchestrator"
)

// Attempt has a worker do one turn, and records nothing of the item. After an error, which
// means that the run is stopping, the item is pending. It is safe for concurrent use.
// started is called when the worker first has a slot.
func (b *Batch) Attempt(ctx context.Context, dispatcher *orchestrator.Dispatcher, t Turn, started func()) (orchestrator.ItemResult, error) {
	item := b.spec.Items[t.Index]
	began := time.Now()
	report, err := dispatcher.Do(ctx, orchestrator.Assignment{
		Agent:    t.Agent,
		Title:    title(b.spec, item),
		Subject:  subject(b.spec, item),
		Prompt:   Brief(b.spec, item),
		Files:    item.Paths,
		Show:     func(dir string, room int) string { return Show(dir, item.Paths, room) },
		Draft:    b.draftFor(item),
		Checks:   b.checksFor(item),
		Matching: b.matchingFor(item),
		Unwanted: b.unwanted(),
		OnStart: sync.OnceFunc(func() {
			began = time.Now()
			started()
		}),
	})
	seconds := time.Since(began).Round(time.Millisecond).Seconds()
	if err != nil {
		pending := orchestrator.ItemResult{Status: orchestrator.ItemPending, Files: []string{}}
		if errors.Is(err, changeset.ErrPending) { // the work is done, and only its verdict is missing
			pending.Seconds = seconds
		}
		return pending, err
	}
	result := b.resultOf(item, report)
	result.Seconds = seconds
	return result, nil
}

// checksFor returns what an item's work must pass, cheapest first.
func (b *Batch) checksFor(item batch.Item) []orchestrator.Check {
	var checks []orchestrator.Check
	add := func(kind orchestrator.Failure, check Check) {
		if check != nil {
			run := func(ctx context.Context, w orchestrator.Work) (string, error) { return check(ctx, item, w) }
			checks = append(checks, orchestrator.Check{Failure: kind, Run: run})
		}
	}
	add(orchestrator.FailureSchema, func(_ context.Context, _ batch.Item, w orchestrator.Work) (string, error) {
		_, problem := b.answers.read(w.Answer)
		return problem, nil
	})
	add(orchestrator.FailureScope, b.commands.Scope)
	add(orchestrator.FailureCheck, b.commands.Check)
	return checks
}

// matchingFor returns what searches an item's files for the batch's Grep, or nil if it has none.
func (b *Batch) matchingFor(item batch.Item) func(dir string) ([]string, error) {
	if b.commands.Grep == nil {
		return nil
	}
	return func(dir string) ([]string, error) {
		re, err := b.commands.Grep()
		if err != nil {
			return nil, err
		}
		return items.Matching(re, dir, item.Paths)
	}
}

// unwanted returns the batch's Grep if it has a codemod, and else nil: alone, Grep may only choose the files.
func (b *Batch) unwanted() *regexp.Regexp {
	if b.commands.Exec == nil || b.commands.Grep == nil {
		return nil
	}
	re, _ := b.commands.Grep() // the search after the codemod reports the error
	return re
}

// Record completes r with the item's name and what the dispatcher has seen it use, and makes it the turn's
// result. It is called once a turn. A pending result is not journaled.
func (b *Batch) Record(dispatcher *orchestrator.Dispatcher, t Turn, r orchestrator.ItemResult) error {
	item := b.spec.Items[t.Index]
	used, begun := dispatcher.Agent(t.Agent)
	r.Item = item.Name
	r.Paths = item.Paths
	r.Usage = b.result(t.Index).Usage.Add(used)
	switch r.Status {
	case orchestrator.ItemPending:
		if begun {
			b.results[t.Index] = new(r)
		}
		return nil
	case orchestrator.ItemFailed:
		b.failures.Add(1)
	}
	if b.result(t.Index).Status == orchestrator.ItemFailed {
		b.retried.add(used)
	}
	r.Agent = t.Agent
	b.results[t.Index] = new(r)
	return dispatcher.Emit(orchestrator.Event{Type: orchestrator.EventItem, Agent: t.Agent, Item: &r})
}
