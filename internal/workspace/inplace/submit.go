package inplace

import (
	"context"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/submit"
)

// taskChange implements [submit.Change]. It edits a copy of the agent's task, which reaches the log together with the answer.
type taskChange struct {
	w     *Workspace
	agent string
	task  task
	sub   changeset.Submission
}

func (s *slot) Submit(ctx context.Context, sub changeset.Submission) (changeset.Landing, error) {
	if err := s.stop(); err != nil {
		return changeset.Landing{}, err
	}
	t, _ := s.w.task(s.claim.Agent)
	c := &taskChange{w: s.w, agent: s.claim.Agent, task: t, sub: sub}
	return submit.Decide(ctx, sub, submit.Answer{Seq: t.Seq, Landing: t.Answer}, c)
}

// Repeat takes back Open's note that the task is busy, unless the earlier answer returned the change.
func (c *taskChange) Repeat() error {
	c.task.Busy = c.task.Answer.Outcome == changeset.Returned
	return c.w.commit(entry{Agent: c.agent, Task: &c.task})
}

func (c *taskChange) Measure(context.Context) (submit.Measurement, error) {
	// The agent may have acted on ignored files, which verification sees and a scan does not.
	if err := c.w.commit(entry{Acted: c.sub.Acted}); err != nil {
		return submit.Measurement{}, err
	}
	t := &c.task
	t.Touched = t.Touched || c.sub.Acted
	return submit.Measurement{Files: c.w.tree.describe(t.edits), Unrepaired: t.Returned && !t.Touched}, nil
}

func (c *taskChange) Hold(_ context.Context, l changeset.Landing) (changeset.Landing, error) {
	l.Outcome = changeset.Held
	return l, nil
}

// Land verifies the tree. A failure goes back to the author, but on the last try it counts only if the tree passed before.
func (c *taskChange) Land(ctx context.Context, l changeset.Landing, lastTry bool) (changeset.Landing, error) {
	w := c.w
	l.Outcome = changeset.Landed
	if !w.verifier.Each() {
		return l, nil
	}
	unrelated := func(agent string) bool { return !slices.Contains(c.sub.With, agent) }
	if w.interrupted(c.agent) || slices.ContainsFunc(w.held, unrelated) {
		l.Note = "it is verified later, because the project holds another task's partial change"
		return l, nil
	}
	if err := w.verify(ctx); err != nil {
		return l, err
	}
	l.Verify = w.last.Verdict
	if !w.last.Failed() {
		return l, nil
	}

	c.task.Returned = true
	c.task.Touched = false
	if c.task.Lenient && lastTry && !w.last.Worse {
		l.Note = "verification was failing before this change too"
		return l, nil
	}
	l.Outcome = changeset.Returned
	l.Feedback = w.last.Failure
	if c.task.Lenient {
		l.Feedback += "\nIt was failing before your change too. Leave alone the failures that are no part of your task."
	}
	return l, nil
}

func (c *taskChange) Record(_ context.Context, l changeset.Landing) (changeset.Landing, error) {
	e := entry{Agent: c.agent, Task: &c.task}
	switch l.Outcome {
	case changeset.Held:
		e.Held = len(c.w.owners) == 0 // only the outermost changes are verified
	case changeset.Landed:
		e.Released = c.sub.With
	case changeset.Shelved, changeset.Rejected:
		l.Note = leftInPlace
		e.Failed = true
	}
	c.task.Seq = c.sub.Seq
	c.task.Answer = l
	c.task.Busy = l.Outcome == changeset.Returned
	return l, c.w.commit(e)
}
