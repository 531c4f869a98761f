package batchrun

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Attempt has a worker do one turn, and records nothing of the item. After an error, which
// means that the run is stopping, the item is pending. It is safe for concurrent use.
func (b *Batch) Attempt(ctx context.Context, dispatcher *orchestrator.Dispatcher, t Turn) (orchestrator.ItemResult, error) {
	return b.attempt(ctx, dispatcher, t, func() {})
}

func (b *Batch) attempt(ctx context.Context, dispatcher *orchestrator.Dispatcher, t Turn, started func()) (orchestrator.ItemResult, error) {
	item, began := b.spec.Items[t.Index], time.Now()
	task := orchestrator.Assignment{
		Agent: t.Agent, Title: title(b.spec, item),
		Files:   item.Paths,
		Prompt:  Brief(b.spec, item),
		Show:    func(dir string, room int) string { return Show(dir, item.Paths, room) },
		OnStart: sync.OnceFunc(func() { began = time.Now(); started() }),
	}
	if b.check != nil || b.answers != nil {
		task.Check = func(ctx context.Context, w orchestrator.Work) (string, error) {
			if _, problem := b.answers.read(w.Answer); problem != "" || b.check == nil {
				return problem, nil
			}
			return b.check(ctx, item, w)
		}
	}
	report, err := dispatcher.Do(ctx, task)
	r := orchestrator.ItemResult{Status: orchestrator.ItemPending, Files: []string{}}
	if err != nil {
		return r, err
	}
	r.Summary, r.Patch, r.Seconds = report.Summary, report.Patch, time.Since(began).Round(time.Millisecond).Seconds()
	for _, file := range report.Files {
		r.Files = append(r.Files, file.Path)
	}
	switch report.Status {
	case workers.Done:
		r.Status = orchestrator.ItemDone
	case workers.Unchanged:
		r.Status = orchestrator.ItemUnchanged
	default:
		r.Status, r.Reason = orchestrator.ItemFailed, cmp.Or(report.Reason, string(report.Status))
		if report.Outcome == changeset.Rejected {
			r.Reason = cmp.Or(report.Feedback, r.Reason)
		}
		r.Reason = text.Clip(passedLine.ReplaceAllString(r.Reason, ""), maxReason)
	}
	if r.Status != orchestrator.ItemFailed {
		r.Answer, _ = b.answers.read(report.Summary)
	}
	return r, nil
}

// Record completes r with the item's name and what the dispatcher has seen it use, and makes it the turn's
// result. It is called once a turn. A pending result is not journaled.
func (b *Batch) Record(dispatcher *orchestrator.Dispatcher, t Turn, r orchestrator.ItemResult) error {
	item := b.spec.Items[t.Index]
	used, begun := dispatcher.Agent(t.Agent)
	r.Item, r.Paths, r.Usage = item.Name, item.Paths, b.results[t.Index].Usage.Add(used)
	switch r.Status {
	case orchestrator.ItemPending:
		if begun {
			b.results[t.Index] = r
		}
		return nil
	case orchestrator.ItemFailed:
		b.failures.Add(1)
	}
	r.Agent = t.Agent
	b.results[t.Index] = r
	return dispatcher.Emit(orchestrator.Event{Type: orchestrator.EventItem, Agent: t.Agent, Item: &r})
}
