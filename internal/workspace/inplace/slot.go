package inplace

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/judge"
)

const leftInPlace = "its edits are still in the project's files"

type slot struct {
	w     *Workspace
	claim changeset.Claim
	// open says that the slot has been opened since it got the turn.
	hasTurn, open bool
}

// chain lists the agents to whom this writer's edits are charged: itself, and then its owners.
func (s *slot) chain() []string { return append([]string{s.claim.Agent}, s.w.owners...) }

func (s *slot) Dir() string { return s.w.tree.dir }

// TrackAll does nothing, since the whole tree is measured anyway.
func (s *slot) TrackAll() {}

func (s *slot) Try(_ context.Context, run func(dir string) error) error { return run(s.Dir()) }

func (s *slot) Nested() changeset.Workspace {
	nested := &Workspace{ledger: s.w.ledger, owners: s.chain(), turn: semaphore.NewWeighted(1)}
	nested.Advise(judge.Advisers{})
	return nested
}

func (s *slot) Track(path string) error {
	w := s.w
	if err := w.restore(); err != nil {
		return err
	}
	w.resolver.track(path)
	w.tracking.Lock()
	defer w.tracking.Unlock()
	watched, err := w.tree.track(path)
	if err != nil {
		return err
	}
	return w.commit(entry{Watched: watched})
}

func (s *slot) Open(ctx context.Context) error {
	w := s.w
	if err := w.restore(); err != nil || !s.claim.Writes {
		return err
	}
	if !s.hasTurn {
		if err := w.turn.Acquire(ctx, 1); err != nil {
			return err
		}
		s.hasTurn = true
	}
	if err := w.lockTree(ctx); err != nil {
		return err
	}
	if err := w.resolver.rememberUsers(ctx); err != nil {
		return err
	}
	w.used = true
	w.ended = nil

	// What changed until now is the owner's work, or the user's.
	e := entry{Agent: s.claim.Agent, Charged: w.owners, Working: new(s.chain()), Reported: w.told}
	t, known := w.task(s.claim.Agent)
	continues := s.open || known && s.claim.Resumed
	if !continues {
		failing, err := s.failingBefore(ctx)
		if err != nil {
			return err
		}
		t = task{Lenient: failing}
		e.Begins = true
		e.Retries = s.claim.Retries
	}
	t.Busy = true
	e.Task = &t
	if err := w.measure(ctx, e); err != nil {
		return err
	}
	s.open = true
	return nil
}

// failingBefore reports whether a new task finds the tree failing, and so cannot be blamed for that.
func (s *slot) failingBefore(ctx context.Context) (bool, error) {
	w := s.w
	if len(s.claim.Retries) > 0 { // the failure may be that of the edits which it takes over
		return false, nil
	}
	// A tree with a partial change is known to fail, so verifying it would tell nothing.
	partial := w.interrupted(s.claim.Agent) || len(w.held) > 0
	// Later runs are compared with the first, so that is needed even if they wait for the end.
	isFirst := w.verifier.Strict && len(w.total) == 0
	if (w.verifier.Each() || isFirst) && !partial {
		if err := w.refresh(ctx); err != nil {
			return false, err
		}
	}
	return w.last.Failed(), nil
}

func (s *slot) Changes(ctx context.Context) ([]changeset.FileChange, error) {
	if !s.open {
		return nil, nil
	}
	if err := s.w.measure(ctx, entry{Charged: s.chain()}); err != nil {
		return nil, err
	}
	t, _ := s.w.task(s.claim.Agent)
	return s.w.tree.describe(t.edits), nil
}

// stop measures the writer's edits a last time, so that later changes are not charged to it.
// It takes no context, since even an interrupted run must say what it changed.
func (s *slot) stop() error {
	w := s.w
	if err := w.restore(); err != nil {
		return err
	}
	if !s.open || !w.isWorking(s.claim.Agent) {
		return nil
	}
	owners := append([]string{}, w.owners...) // never nil, which the log would read as no change
	return w.measure(context.Background(), entry{Charged: s.chain(), Working: &owners})
}

func (s *slot) Pause() (changeset.Landing, error) {
	if !s.claim.Writes {
		return changeset.Landing{}, nil
	}
	defer s.yield()
	err := s.stop()
	t, _ := s.w.task(s.claim.Agent)
	if !t.Busy || len(t.edits) == 0 {
		return changeset.Landing{}, err
	}
	return changeset.Landing{
		Outcome: changeset.Shelved,
		Files:   s.w.tree.describe(t.edits),
		Verify:  changeset.VerifyNone,
		Note:    leftInPlace,
	}, err
}

func (s *slot) Close() error {
	if !s.claim.Writes {
		return nil
	}
	defer s.yield()
	if err := s.stop(); err != nil {
		return err
	}
	if _, known := s.w.task(s.claim.Agent); !known {
		return nil
	}
	return s.w.commit(entry{Agent: s.claim.Agent, Closed: true})
}

// yield lets the next writer have the turn.
func (s *slot) yield() {
	if s.hasTurn {
		s.hasTurn = false
		s.open = false
		s.w.unlockTree()
		s.w.turn.Release(1)
	}
}
