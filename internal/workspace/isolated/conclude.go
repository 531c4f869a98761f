package isolated

import (
	"cmp"
	"context"
	"os"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/landing"
)

// repairPatch ends the name of the patch that keeps an unfinished repair, markers and all.
const repairPatch = "-repair"

// accepted reports whether l leaves nothing with the change's author.
func accepted(l changeset.Landing) bool {
	return l.Outcome == changeset.Landed || l.Outcome == changeset.Held || l.Outcome == changeset.Empty
}

// accept records an accepted answer, and forgets what is no longer needed. A further stretch starts from the tip.
func (a *attempt) accept(r *delivery.Record) {
	unhold(r, a.Absorbed...)
	delete(r.Shelved, a.agent)
	delete(r.Stranded, a.agent)
	r.Drop(a.agent, a.agent+repairPatch)
	r.Tasks[a.agent] = delivery.Task{Seq: a.Seq, Answer: a.l}
}

// refuse records any other answer, and shelves the change unless its author is to repair it.
func (a *attempt) refuse(ctx context.Context, final bool) error {
	if a.l.Outcome == changeset.Returned && final {
		a.l.Outcome = changeset.Rejected
	}
	returned := a.l.Outcome == changeset.Returned
	if a.Feedback, a.Verdict = a.l.Feedback, a.l.Verify; !returned {
		if err := a.savePatch(ctx); err != nil {
			return err
		}
		a.Feedback = ""
	}
	a.Given, a.Note, a.Answer = a.Files, "", a.l
	return a.w.Update(func(r *delivery.Record) {
		if r.Tasks[a.agent] = a.Task; !returned {
			r.Shelved[a.agent] = a.best()
		}
	})
}

// best is the form of the change that is most worth keeping.
func (a *attempt) best() landing.Change {
	return cmp.Or(a.Clean, landing.Change{Base: a.Head, Commit: a.Files})
}

func (a *attempt) savePatch(ctx context.Context) (err error) {
	if a.l.Patch, err = a.w.Keep(ctx, a.agent, a.best().Base, a.best().Commit); err != nil {
		return err
	}
	addNote(&a.l, "its change did not land. It is kept in "+a.l.Patch+", and resume continues from it")
	if a.HalfRepaired {
		_, err = a.w.Keep(ctx, a.agent+repairPatch, a.Head, a.Files)
	}
	return err
}

// suspend gives the checkout back, and saves the work that has no final answer as a patch, which the
// attempt's landing then describes. It returns nil if there is no task, or if its edits are still in a slot.
func (s *slot) suspend() (*attempt, error) {
	if err := cmp.Or(s.w.restore(), s.leave()); err != nil || !s.w.begun.Load() {
		return nil, err
	}
	t, ok := s.w.Record().Tasks[s.claim.Agent]
	if !ok || t.Slot != "" {
		return nil, nil
	}
	a, ctx := &attempt{w: s.w, agent: s.claim.Agent, Task: t}, context.WithoutCancel(s.w.ctx)
	if !t.Unfinished() {
		return a, nil
	}
	if _, _, err := a.measure(ctx); err != nil {
		return nil, err
	}
	if len(a.l.Files) == 0 && a.Feedback == "" {
		a.l = changeset.Landing{}
		return a, nil
	}
	a.l.Outcome = changeset.Shelved
	return a, a.savePatch(ctx)
}

func (s *slot) Pause() (changeset.Landing, error) {
	a, err := s.suspend()
	if a == nil {
		return changeset.Landing{}, err
	}
	return a.l, err
}

// Close ends the task. A change that got no final answer is shelved.
func (s *slot) Close() error {
	a, err := s.suspend()
	if a == nil || err != nil {
		return err
	}
	if err := os.RemoveAll(s.nestedDir()); err != nil {
		return err
	}
	return s.w.Update(func(r *delivery.Record) {
		if delete(r.Tasks, a.agent); a.l.Outcome == changeset.Shelved {
			r.Shelved[a.agent] = a.best()
		}
	})
}
