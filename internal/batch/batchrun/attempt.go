package batchrun

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Attempt has a worker do one turn, and records nothing of the item. After an error, which
// means that the run is stopping, the item is pending. It is safe for concurrent use.
// started is called when the worker first has a slot.
func (b *Batch) Attempt(ctx context.Context, dispatcher *orchestrator.Dispatcher, t Turn, started func()) (orchestrator.ItemResult, error) {
	item := b.spec.Items[t.Index]
	began := time.Now()
	report, err := dispatcher.Do(ctx, orchestrator.Assignment{
		Agent:  t.Agent,
		Title:  title(b.spec, item),
		Prompt: Brief(b.spec, item),
		Files:  item.Paths,
		Show:   func(dir string, room int) string { return Show(dir, item.Paths, room) },
		Draft:  b.draftFor(item),
		Check:  b.checkFor(item),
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
	result := b.resultOf(report)
	result.Seconds = seconds
	return result, nil
}

// checkFor returns what holds an item's work to the schema and then to the batch's check, or nil if there is neither.
func (b *Batch) checkFor(item batch.Item) func(context.Context, orchestrator.Work) (string, error) {
	if b.commands.Check == nil && b.answers == nil {
		return nil
	}
	return func(ctx context.Context, w orchestrator.Work) (string, error) {
		_, problem := b.answers.read(w.Answer)
		if problem != "" || b.commands.Check == nil {
			return problem, nil
		}
		return b.commands.Check(ctx, item, w)
	}
}

func (b *Batch) resultOf(report orchestrator.Report) orchestrator.ItemResult {
	r := orchestrator.ItemResult{Files: []string{}, Summary: report.Summary, Patch: report.Patch, Findings: report.Findings}
	r.By = orchestrator.ByModel
	if report.Draft != nil {
		r.By = orchestrator.ByExec
	}
	for _, file := range report.Files {
		r.Files = append(r.Files, file.Path)
	}
	switch report.Status {
	case workers.Done:
		r.Status = orchestrator.ItemDone
	case workers.Unchanged:
		r.Status = orchestrator.ItemUnchanged
	default:
		r.Status = orchestrator.ItemFailed
		reason := cmp.Or(report.Reason, string(report.Status))
		if report.Outcome == changeset.Rejected {
			reason = cmp.Or(report.Feedback, reason)
		}
		r.Reason = text.Clip(passedLine.ReplaceAllString(reason, ""), maxReason)
		return r
	}
	r.Answer, _ = b.answers.read(report.Summary) // the check has accepted it
	return r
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
	r.Agent = t.Agent
	b.results[t.Index] = new(r)
	return dispatcher.Emit(orchestrator.Event{Type: orchestrator.EventItem, Agent: t.Agent, Item: &r})
}
