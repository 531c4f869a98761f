package isolated

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/landing"
)

// repairPatch names the patch that keeps an agent's unfinished repair, with its conflict markers.
func repairPatch(agent string) string { return agent + "-repair" }

func (c *taskChange) Record(ctx context.Context, l changeset.Landing) (changeset.Landing, error) {
	switch l.Outcome {
	case changeset.Landed, changeset.Held: // the write that landed or held the change has the answer too
		return l, nil
	case changeset.Empty:
		if len(c.task.Absorbed) > 0 {
			l.AddNote("it took back the held changes that it came after, too")
		}
		return l, c.w.Update(func(r *delivery.Record) { c.recordAccepted(r, l) })
	default:
		return c.recordRefused(ctx, l)
	}
}

// recordAccepted puts an accepted answer in r, and removes what is no longer needed. Any further work starts from the tip.
func (c *taskChange) recordAccepted(r *delivery.Record, l changeset.Landing) {
	unhold(r, c.task.Absorbed...)
	delete(r.Shelved, c.agent)
	delete(r.Stranded, c.agent)
	r.Lacking = slices.Concat(r.Lacking, c.task.Lacking)
	r.Drop(c.agent, repairPatch(c.agent))
	r.Tasks[c.agent] = delivery.Task{Seq: c.sub.Seq, Answer: l}
}

// recordRefused records any other answer, and shelves the change unless its author is to repair it.
func (c *taskChange) recordRefused(ctx context.Context, l changeset.Landing) (changeset.Landing, error) {
	t := c.task
	t.Feedback = l.Feedback
	shelve := l.Outcome != changeset.Returned
	if shelve {
		if err := c.savePatch(ctx, &l); err != nil {
			return l, err
		}
		t.Feedback = ""
	}
	t.Verdict = l.Verify
	t.Given = t.Files
	t.Note = ""
	t.Seq = c.sub.Seq
	t.Answer = l
	return l, c.w.Update(func(r *delivery.Record) {
		r.Tasks[c.agent] = t
		if shelve {
			r.Shelved[c.agent] = c.bestVersion()
		}
	})
}

// bestVersion is the latest version of the change without conflict markers, or else the change as it is.
func (c *taskChange) bestVersion() landing.Change {
	return cmp.Or(c.task.Clean, landing.Change{Base: c.task.Head, Commit: c.task.Files})
}

// savePatch keeps the change as a patch, and says so in l.
func (c *taskChange) savePatch(ctx context.Context, l *changeset.Landing) error {
	best := c.bestVersion()
	path, err := c.w.Keep(ctx, c.agent, best.Base, best.Commit)
	if err != nil {
		return err
	}
	l.Patch = path
	l.AddNote("its change did not land. It is kept in " + path)
	if !c.task.HalfRepaired {
		return nil
	}
	_, err = c.w.Keep(ctx, repairPatch(c.agent), c.task.Head, c.task.Files)
	return err
}

// shelveUnanswered saves the work that has no final answer as a patch, and describes it. The landing is zero if there is none.
func (c *taskChange) shelveUnanswered() (changeset.Landing, error) {
	if !c.task.Unfinished() {
		return changeset.Landing{}, nil
	}
	ctx := context.WithoutCancel(c.w.ctx)
	m, err := c.Measure(ctx)
	if err != nil {
		return changeset.Landing{}, err
	}
	if len(m.Files) == 0 && !m.HasEarlierVersion {
		return changeset.Landing{}, nil
	}
	l := changeset.Landing{Outcome: changeset.Shelved, Files: m.Files, Verify: changeset.VerifyNone, Note: m.Note}
	err = c.savePatch(ctx, &l)
	return l, err
}

// suspend gives the checkout back, and returns the task's change. That is nil if there is no task, or if its edits are still in a slot.
func (s *slot) suspend() (*taskChange, error) {
	s.w.turns.release(s.claim.Agent)
	if err := s.w.restore(); err != nil {
		return nil, err
	}
	if err := s.leave(); err != nil {
		return nil, err
	}
	if !s.w.begun.Load() {
		return nil, nil
	}
	t, ok := s.w.Record().Tasks[s.claim.Agent]
	if !ok || t.Slot != "" {
		return nil, nil
	}
	return &taskChange{w: s.w, agent: s.claim.Agent, task: t}, nil
}

func (s *slot) Pause() (changeset.Landing, error) {
	c, err := s.suspend()
	if c == nil || s.pending { // a pending change is on its way, and needs no patch
		return changeset.Landing{}, err
	}
	return c.shelveUnanswered()
}

// Close ends the task. A change that got no final answer is shelved.
func (s *slot) Close() error {
	c, err := s.suspend()
	if c == nil {
		return err
	}
	l, err := c.shelveUnanswered()
	if err != nil {
		return err
	}
	if err := os.RemoveAll(s.nestedDir()); err != nil {
		return err
	}
	return s.w.Update(func(r *delivery.Record) {
		delete(r.Tasks, c.agent)
		if l.Outcome == changeset.Shelved {
			r.Shelved[c.agent] = c.bestVersion()
		}
	})
}
