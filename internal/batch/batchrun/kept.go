package batchrun

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/batch/carry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// This file has what a batch does with the work of earlier runs.

// TakeOver has the batch build on work. With amending, pending items stay so, unless its control has a limit.
func (b *Batch) TakeOver(work *carry.Work, amending bool) {
	b.work = work
	b.amending = amending
	for i, item := range b.spec.Items {
		if earlier := work.Items[item.Name]; earlier != nil {
			b.results[i] = new(Pending(item))
			b.results[i].Usage = earlier.Result.Usage
		}
	}
}

// earlier returns the work on an item that the run has taken over, which may be none.
func (b *Batch) earlier(item batch.Item) *carry.Item {
	return cmp.Or(b.work.Items[item.Name], &carry.Item{})
}

// standingResult returns an item's result if it is that of an earlier run.
func (b *Batch) standingResult(item batch.Item) (_ orchestrator.ItemResult, ok bool) {
	earlier := b.earlier(item)
	r := earlier.Result
	r.Item = item.Name
	r.Paths = item.Paths
	r.Agent = "" // it is none of this run's
	r.Patch = b.work.PatchPath(earlier)
	return r, earlier.Action == carry.Stand
}

// isFree reports whether a turn only makes an earlier change again, or takes one back.
func (b *Batch) isFree(t Turn) bool {
	action := b.earlier(b.spec.Items[t.Index]).Action
	return action == carry.Remove || (action == carry.Replay || action == carry.Rerun) && attemptOf(t.Agent) == 1
}

// selectTurns returns the turns that this process takes, and those that it leaves. No limit counts the free ones.
// They come first, and in the order in which they landed before, since one may build on another.
func (b *Batch) selectTurns(turns []Turn) (taken, left []Turn) {
	var free, paid []Turn
	for _, t := range turns {
		asked := b.result(t.Index).Status == orchestrator.ItemFailed || b.earlier(b.spec.Items[t.Index]).Rejected
		switch {
		case b.isFree(t):
			free = append(free, t)
		case b.control.Limit > 0 && len(paid) >= b.control.Limit, b.control.Limit <= 0 && b.amending && !asked:
			left = append(left, t)
		default:
			paid = append(paid, t)
		}
	}
	place := func(t Turn) int {
		earlier := b.earlier(b.spec.Items[t.Index])
		if earlier.Action == carry.Remove {
			return -earlier.Order
		}
		return earlier.Order
	}
	slices.SortStableFunc(free, func(x, y Turn) int { return cmp.Compare(place(x), place(y)) })
	return append(free, paid...), left
}

// filesOf returns those that a turn is known to work on.
func (b *Batch) filesOf(t Turn) []string {
	item := b.spec.Items[t.Index]
	if !b.isFree(t) {
		return item.Paths
	}
	return slices.Concat(item.Paths, b.work.Touched(b.earlier(item)))
}

// replay makes the earlier change the item's draft. If that no longer fits the files, the item is done afresh.
func (b *Batch) replay(ctx context.Context, item batch.Item, dir string) (orchestrator.Draft, error) {
	earlier := b.earlier(item)
	conflict, err := b.work.Replay(ctx, earlier, dir)
	if err != nil {
		return orchestrator.Draft{}, fmt.Errorf("make the kept change again: %w", err)
	}
	if conflict != "" {
		return b.startAfresh(ctx, item, dir)
	}
	return orchestrator.Draft{
		Summary: cmp.Or(earlier.Result.Summary, "An earlier run made this change."),
		Account: "An earlier run did this task, and answered:\n" + text.Fence(text.Clip(earlier.Result.Summary, maxReason)),
		Kept:    earlier.Result.Kept,
	}, nil
}

// startAfresh takes back any work that the user has rejected, and runs the codemod unless they have asked for a worker.
func (b *Batch) startAfresh(ctx context.Context, item batch.Item, dir string) (orchestrator.Draft, error) {
	earlier := b.earlier(item)
	if earlier.Rejected {
		// After a conflict the worker finds the rejected change in the files, and the user's note in its task.
		if _, err := b.work.Undo(ctx, earlier, dir); err != nil {
			return orchestrator.Draft{}, fmt.Errorf("take back the rejected change: %w", err)
		}
	}
	if earlier.Redone || b.commands.Exec == nil {
		return orchestrator.Draft{Problem: "It has to be done again, which takes a model.", Failure: orchestrator.FailureOther}, nil
	}
	draft, err := b.runCodemod(ctx, item, dir)
	if earlier.Action == carry.Rerun && draft.Problem == "" && b.work.IsIn(earlier, dir) { // the same change needs no second review
		draft.Kept = earlier.Result.Kept
	}
	return draft, err
}

// take is [Batch.Attempt] with regard to earlier work.
func (b *Batch) take(ctx context.Context, dispatcher *orchestrator.Dispatcher, t Turn, started func()) (orchestrator.ItemResult, error) {
	earlier := b.earlier(b.spec.Items[t.Index])
	if earlier.Action == carry.Remove {
		return b.remove(ctx, dispatcher, t, started)
	}
	r, err := b.Attempt(ctx, dispatcher, t, started)
	if r.Kept == "" {
		return r, err
	}
	r.By = earlier.Result.By
	r.Findings = earlier.Result.Findings
	r.Warnings = earlier.Result.Warnings
	if r.Warnings == nil && r.By == orchestrator.ByModel && len(r.Files) > 0 { // its run may have stopped before it had read them
		r.Warnings = warningsIn(earlier.Result.Summary, r.OtherFiles)
	}
	r.Unexplained = earlier.Result.Unexplained
	switch {
	case r.Status == orchestrator.ItemFailed:
		r.Kept = ""
	case r.Status != orchestrator.ItemUnchanged || len(earlier.Edits) == 0:
	case b.work.InTree: // the user has had its change already
		r.Status = earlier.Result.Status
		r.Files = earlier.Result.Files
		r.OtherFiles = earlier.Result.OtherFiles
	default:
		r.Matching = nil // what its change left is no sign that the batch did nothing
		if r.Answer == nil {
			r.Summary = "Its change is in the project already."
		}
	}
	return r, err
}

// remove takes the change of a dropped item out of the user's files. That is verified, but is no work for a model or for the item's checks.
func (b *Batch) remove(ctx context.Context, dispatcher *orchestrator.Dispatcher, t Turn, started func()) (orchestrator.ItemResult, error) {
	item := b.spec.Items[t.Index]
	report, err := dispatcher.Do(ctx, orchestrator.Assignment{
		Agent:     t.Agent,
		Title:     text.Clip(text.OneLine("Drop the change to "+item.Name), maxTitle),
		Files:     item.Paths,
		DraftOnly: true,
		OnStart:   started,
		Draft: func(ctx context.Context, dir string) (orchestrator.Draft, error) {
			earlier := b.earlier(item)
			draft := orchestrator.Draft{Summary: "Took the change back."}
			conflict, err := b.work.Undo(ctx, earlier, dir)
			if conflict != "" {
				draft.Problem = "Later edits to " + conflict + " overlap it, so take it out by hand."
				draft.Failure = orchestrator.FailureConflict
			}
			return draft, err
		},
	})
	switch {
	case err != nil:
		return orchestrator.ItemResult{Status: orchestrator.ItemPending, Files: []string{}}, err
	case report.Status == workers.Done || report.Status == workers.Unchanged:
		return orchestrator.ItemResult{Status: orchestrator.ItemDropped, Files: []string{}}, nil
	}
	reason := "Its change could not be taken back. " + cmp.Or(report.Feedback, report.Reason)
	return failed(orchestrator.ItemResult{Item: item.Name, Paths: item.Paths, Files: []string{}}, item, report.FailureKind(), reason), nil
}
