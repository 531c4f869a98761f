package isolated

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Edits goes by the record alone, since the slot's own fields belong to the task's goroutine.
func (s *slot) Edits(ctx context.Context) ([]changeset.Edit, error) {
	w := s.w
	if !s.claim.Writes || !w.begun.Load() {
		return nil, nil
	}
	t := s.task()
	if t.Slot != "" {
		top := filepath.Join(w.State.Project(w.Run.Project).Slots(), t.Slot, treeFolder, filepath.Base(w.Store.Top()))
		edits, err := w.Store.Peek(ctx, t.Head, t.Files, top)
		now := s.task()
		if now.Slot == t.Slot && now.Files == t.Files && !errors.Is(err, gitstore.ErrRefilled) {
			return edits, err
		}
		t = now // the checkout was given back meanwhile, so the record has what it held
	}
	return w.Store.Peek(ctx, t.Head, t.Files, "")
}

// FinalEdits is what Submit would take, which includes ignored files that the worker has moved or staged.
func (s *slot) FinalEdits(ctx context.Context) ([]changeset.Edit, error) {
	if s.checkout == nil || !s.claim.Writes {
		return nil, nil
	}
	t := s.task()
	if s.kept {
		return s.w.Store.Peek(ctx, t.Head, t.Files, "")
	}
	collected, err := s.w.commitFiles(ctx, s.checkout, t.Files, s.written)
	if err != nil {
		return nil, err
	}
	return s.w.Store.Peek(ctx, t.Head, collected.Commit, "")
}
