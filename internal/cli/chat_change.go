package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
)

const noChangeInFiles = "Your files hold no change of this chat."

// withChange calls work with the chat's change, if it has one. With writes, it holds the run meanwhile.
func (c *chat) withChange(ctx context.Context, writes bool, work func(*delivery.Change) error) (err error) {
	var run runs.Run
	if id := cmp.Or(c.runID, c.screen.SoFar().Run); id != "" { // only the screen knows the id during the first turn
		run, err = c.FindRun(id)
		if err != nil {
			return err
		}
	}
	if run.ID == "" || !delivery.Recorded(run) {
		c.screen.Note("This chat has no recorded change: it changed nothing, or worked in place.")
		return nil
	}
	if writes {
		release, holdErr := run.Hold()
		if holdErr != nil {
			return holdErr
		}
		defer func() { err = errors.Join(err, release()) }()
	}
	change, err := delivery.Open(ctx, c.State(), run, c.Env)
	if err != nil {
		return err
	}
	err = work(change)
	return errors.Join(err, change.Close())
}

// diff shows what the user's files hold of the chat, and then what has landed and is not in them.
func (c *chat) diff(ctx context.Context, _ string) error {
	return c.withChange(ctx, false, func(change *delivery.Change) error {
		// A patch that fails does not keep the others from being shown.
		var firstErr error
		addPatch := func(out *strings.Builder, from, to string) {
			err := change.Store.Patch(ctx, out, from, to)
			if firstErr == nil {
				firstErr = err
			}
		}
		record := change.Record()
		var delivered, undelivered strings.Builder
		for _, w := range record.Writes {
			addPatch(&delivered, w.Before, w.After)
		}
		deliveredUpTo := cmp.Or(record.Receipts[delivery.WorkingTree].Commit, record.Start)
		if deliveredUpTo != record.Tip {
			addPatch(&undelivered, deliveredUpTo, record.Tip)
		}

		if delivered.Len() > 0 {
			c.screen.Diff(delivered.String())
		}
		if undelivered.Len() > 0 {
			c.screen.Note("This has landed, and is not in your files:")
			c.screen.Diff(undelivered.String())
		}
		if delivered.Len() == 0 && undelivered.Len() == 0 && firstErr == nil {
			c.screen.Note(noChangeInFiles)
		}
		return firstErr
	})
}

func (c *chat) undo(ctx context.Context, _ string) error {
	var files []changeset.FileChange
	err := c.withChange(ctx, true, func(change *delivery.Change) error {
		d, err := change.UndoLatest(context.WithoutCancel(ctx))
		files = d.Files
		if len(files) > 0 {
			c.screen.Undone(files)
		}
		if d.Problem != "" {
			return errors.Join(errors.New(d.Problem), err)
		}
		if len(files) == 0 && err == nil {
			c.screen.Note(noChangeInFiles)
		}
		return err
	})
	if len(files) == 0 {
		return err
	}
	tellErr := c.session.Load().Tell(undoneMessage(files))
	return errors.Join(err, tellErr)
}
