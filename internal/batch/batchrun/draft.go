package batchrun

import (
	"context"
	"fmt"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/batch/carry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// draftFor returns what tries an item without a model, or nil if nothing does.
func (b *Batch) draftFor(item batch.Item) func(context.Context, string) (orchestrator.Draft, error) {
	earlier := b.earlier(item)
	isRetry := b.result(b.indexes[item.Name]).Status == orchestrator.ItemFailed
	replays := earlier.Action == carry.Replay && !isRetry
	if !replays && !earlier.Rejected && b.commands.Exec == nil {
		return nil
	}
	return func(ctx context.Context, dir string) (orchestrator.Draft, error) {
		if replays {
			return b.replay(ctx, item, dir)
		}
		return b.startAfresh(ctx, item, dir)
	}
}

// runCodemod runs the batch's codemod. It has not done enough while the item's files match the batch's Grep.
func (b *Batch) runCodemod(ctx context.Context, item batch.Item, dir string) (orchestrator.Draft, error) {
	draft, err := b.commands.Exec(ctx, item, dir)
	if err != nil || draft.Problem != "" || b.commands.Grep == nil {
		return draft, err
	}
	left, err := b.matchingFor(item)(dir)
	switch {
	case err != nil: // the codemod may have made a file unreadable, which costs only this item
		draft.Problem = fmt.Sprintf("The codemod left a file that cannot be searched: %v.", err)
	case len(left) > 0:
		draft.Problem = fmt.Sprintf("The codemod left a match of `%s` in %s.", b.spec.Grep, text.List(left))
		draft.Failure = orchestrator.FailureMatchLeft
	}
	return draft, nil
}
