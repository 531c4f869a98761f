package inplace

import (
	"context"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/workspace/treelock"
)

// lockTree keeps other runs from writing to the working tree that holds the folder, since their edits would
// overwrite a writer's or pass for them. Only whoever has the turn may call it, and may do so again.
func (w *Workspace) lockTree(ctx context.Context) error {
	// A writer's own workers are covered by its lock, and nobody else uses a copy.
	if len(w.owners) > 0 || w.tree.copied || w.treeLock.Load() != nil {
		return nil
	}
	folders := ondisk.Ancestors(ondisk.Resolve(w.tree.dir))
	top := folders[len(folders)-1]
	unlock, err := treelock.Waiter{Notify: w.notify, GiveUp: ctx.Done()}.Lock(top)
	if ctx.Err() != nil && err != nil {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	w.treeLock.Store(&unlock)
	return nil
}

func (w *Workspace) unlockTree() {
	if len(w.owners) == 0 {
		w.releaseTree()
	}
}

func (l *ledger) releaseTree() {
	unlock := l.treeLock.Swap(nil)
	if unlock != nil {
		(*unlock)()
	}
}
