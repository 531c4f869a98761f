package isolated

import (
	"context"
	"errors"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/inplace"
)

// Keep implements [changeset.Keeper].
func (s *slot) Keep(ctx context.Context) error {
	if s.checkout == nil || !s.claim.Writes || s.kept {
		return nil
	}
	s.inhabited = true
	s.TrackAll()
	if err := s.w.collect(context.WithoutCancel(ctx), s.claim.Agent, s.checkout, s.written); err != nil {
		return err
	}
	s.written = nil
	s.kept = true
	return nil
}

// KeptHas implements [changeset.Keeper].
func (s *slot) KeptHas(ctx context.Context, test func(content string) bool) (bool, error) {
	if !s.kept {
		return false, nil
	}
	t := s.task()
	changes, err := s.w.Store.BlobChanges(ctx, t.Head, t.Files)
	if err != nil {
		return false, err
	}
	for _, change := range changes {
		if !change.After.IsRegular() {
			continue
		}
		content, err := s.w.Store.ReadBlob(ctx, change.After)
		if err != nil {
			return false, err
		}
		if test(string(content)) {
			return true, nil
		}
	}
	return false, nil
}

// stepAside readies a kept checkout for the wait for a verdict. It stops counting
// among the writers, since the change may have to wait for the repair of another.
func (s *slot) stepAside() {
	s.inner.Close()
	s.inner = inplace.InCopy(s.checkout.dir, s.nestedDir())
	s.stopCounting()
}

// reopen puts the task's files back in a kept checkout, which drops whatever was written there meanwhile.
func (s *slot) reopen(ctx context.Context) error {
	if err := s.count(ctx); err != nil {
		return err
	}
	if err := s.enter(ctx); err != nil {
		return err
	}
	s.kept = false
	return nil
}

// tryElsewhere is Try for a kept checkout, whose program must neither sway a check nor see the files that one is lent.
func (s *slot) tryElsewhere(ctx context.Context, run func(dir string) error) error {
	c, err := s.w.acquire(runs.Project.Slots)
	if err != nil {
		return err
	}
	c.holder = s
	c.forCheck = true
	t := s.task()
	err = s.w.prepare(ctx, c, t.Files, t.Head)
	if err == nil {
		err = run(c.dir)
	}
	return errors.Join(err, c.release())
}

// count waits until one more writer may work.
func (s *slot) count(ctx context.Context) error {
	if !s.claim.Writes || s.counted {
		return nil
	}
	if err := s.w.writers.Acquire(ctx, 1); err != nil {
		return err
	}
	s.counted = true
	return nil
}

func (s *slot) stopCounting() {
	if s.counted {
		s.counted = false
		s.w.writers.Release(1)
	}
}
