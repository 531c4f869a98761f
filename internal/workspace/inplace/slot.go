package inplace

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/changeset"
)

const leftInPlace = "its edits are still in the project's files"

type slot struct {
	w     *Workspace
	claim changeset.Claim
	// open says that the slot has been opened since it got the turn.
	hasTurn, open bool
}

// chain lists those who answer for this writer's edits.
func (s *slot) chain() []string { return append([]string{s.claim.Agent}, s.w.owners...) }

func (s *slot) Dir() string { return s.w.tree.dir }

// TrackAll does nothing, since the whole tree is measured anyway.
func (s *slot) TrackAll() {}

func (s *slot) Try(_ context.Context, run func(dir string) error) error { return run(s.Dir()) }

func (s *slot) Nested() changeset.Workspace {
	return &Workspace{ledger: s.w.ledger, owners: s.chain(), turn: semaphore.NewWeighted(1)}
}

func (s *slot) Track(path string) error {
	w := s.w
	if err := w.restore(); err != nil {
		return err
	}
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
	w.used, w.ended = true, nil
	// What changed until now is the owner's work, or the user's.
	e := entry{Agent: s.claim.Agent, Charged: w.owners, Working: new(s.chain()), Reported: w.told}
	t, known := w.task(s.claim.Agent)
	if !s.open && (!known || !s.claim.Resumed) {
		// Blame needs to know how the tree stood. A partial change is known to fail, and a retry gets no excuse.
		if w.verifier.Each() && !w.interrupted(s.claim.Agent) && len(w.held) == 0 && len(s.claim.Retries) == 0 {
			if err := w.refresh(ctx); err != nil {
				return err
			}
		}
		t = task{Lenient: w.last.Failed() && len(s.claim.Retries) == 0}
		e.Begins, e.Retries = true, s.claim.Retries
	}
	t.Busy, e.Task = true, &t
	if err := w.measure(ctx, e); err != nil {
		return err
	}
	s.open = true
	return nil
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

// stop takes a last look for the writer, so that later changes are not its own.
// Even an interrupted run must say what it changed.
func (s *slot) stop() error {
	if err := s.w.restore(); err != nil || !s.open || !s.w.isWorking(s.claim.Agent) {
		return err
	}
	return s.w.measure(context.Background(), entry{Charged: s.chain(), Working: new(append([]string{}, s.w.owners...))})
}

func (s *slot) Submit(ctx context.Context, sub changeset.Submission) (changeset.Landing, error) {
	w := s.w
	if err := s.stop(); err != nil {
		return changeset.Landing{}, err
	}
	t, _ := w.task(s.claim.Agent)
	e := entry{Agent: s.claim.Agent, Task: &t}
	if sub.Seq > 0 && sub.Seq == t.Seq {
		t.Busy = t.Answer.Outcome == changeset.Returned
		return t.Answer, w.commit(e)
	}
	// It may have acted on ignored files, which verification sees and a scan does not.
	if err := w.commit(entry{Acted: sub.Acted}); err != nil {
		return changeset.Landing{}, err
	}
	t.Touched = t.Touched || sub.Acted
	landing := changeset.Landing{Outcome: changeset.Landed, Files: w.tree.describe(t.edits), Verify: changeset.VerifyNone}
	switch {
	case len(t.edits) == 0:
		landing.Outcome = changeset.Empty
	case sub.Intent == changeset.Shelve:
		landing.Outcome = changeset.Shelved
	case sub.Intent == changeset.Hold:
		landing.Outcome, e.Held = changeset.Held, len(w.owners) == 0 // only the outermost changes are verified
	case !w.verifier.Each():
	case w.interrupted(s.claim.Agent) || slices.ContainsFunc(w.held, func(id string) bool { return !slices.Contains(sub.With, id) }):
		landing.Note = "it is verified later, because the project holds another task's partial change"
	default:
		if err := s.judge(ctx, &t, sub.Final, &landing); err != nil {
			return landing, err
		}
	}
	switch landing.Outcome {
	case changeset.Landed:
		e.Released = sub.With
	case changeset.Shelved, changeset.Rejected:
		landing.Note, e.Failed = leftInPlace, true
	}
	t.Seq, t.Answer, t.Busy = sub.Seq, landing, landing.Outcome == changeset.Returned
	return landing, w.commit(e)
}

// judge verifies the change. One that fails goes back while its author still tries;
// after that it is blamed only if the tree passed without it.
func (s *slot) judge(ctx context.Context, t *task, final bool, landing *changeset.Landing) error {
	if err := s.w.verify(ctx); err != nil {
		return err
	}
	landing.Verify = s.w.last.Verdict
	if !s.w.last.Failed() {
		return nil
	}
	gaveUp := final || t.Returned && !t.Touched
	t.Returned, t.Touched = true, false
	switch {
	case gaveUp && t.Lenient:
		landing.Note = "verification was failing before this change too"
	case gaveUp:
		landing.Outcome, landing.Feedback = changeset.Rejected, s.w.last.Failure
	case t.Lenient:
		landing.Outcome = changeset.Returned
		landing.Feedback = s.w.last.Failure + "\nIt was failing before your change too. Leave alone the failures that are no part of your task."
	default:
		landing.Outcome, landing.Feedback = changeset.Returned, s.w.last.Failure
	}
	return nil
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
	return changeset.Landing{Outcome: changeset.Shelved, Files: s.w.tree.describe(t.edits), Verify: changeset.VerifyNone, Note: leftInPlace}, err
}

func (s *slot) Close() error {
	if !s.claim.Writes {
		return nil
	}
	defer s.yield()
	err := s.stop()
	if _, known := s.w.task(s.claim.Agent); err != nil || !known {
		return err
	}
	return s.w.commit(entry{Agent: s.claim.Agent, Closed: true})
}

func (s *slot) yield() {
	if s.hasTurn {
		s.hasTurn, s.open = false, false
		s.w.turn.Release(1)
	}
}
