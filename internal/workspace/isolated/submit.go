package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/internal/workspace/submit"
)

const mergedFeedback = changeset.Advice + "This ran on your change together with the work that others have done meanwhile. Your files now hold both."

// taskChange implements [submit.Change]. It edits a copy of the agent's task, which reaches
// the record only together with the answer, so a submission that is cut short can be made again.
type taskChange struct {
	w     *Workspace
	agent string
	task  delivery.Task
	sub   changeset.Submission

	// These are set by Measure. marked lists the files with unresolved conflicts.
	unrepaired bool
	marked     []string
	dropped    droppedLines
}

func (s *slot) Submit(ctx context.Context, sub changeset.Submission) (changeset.Landing, error) {
	if err := s.w.begin(); err != nil {
		return changeset.Landing{}, err
	}
	if s.kept {
		s.stepAside()
	} else if err := s.leave(); err != nil {
		return changeset.Landing{}, err
	}
	c := &taskChange{w: s.w, agent: s.claim.Agent, task: s.task(), sub: sub}
	if c.task.Slot != "" {
		return changeset.Landing{}, fmt.Errorf("the edits of %s could not be collected; muster resume tries again", c.agent)
	}
	if err := os.RemoveAll(s.nestedDir()); err != nil {
		return changeset.Landing{}, err
	}
	l, err := submit.Decide(ctx, sub, submit.Answer{Seq: c.task.Seq, Landing: c.task.Answer}, c)
	s.pending = errors.Is(err, changeset.ErrPending)
	if l.Outcome != changeset.Returned {
		s.w.turns.release(c.agent)
	}
	return l, err
}

// Repeat forgets the start that Open chose for further work, if the earlier answer leaves none to do.
func (c *taskChange) Repeat() error {
	t := c.task
	outcome := t.Answer.Outcome
	accepted := outcome == changeset.Landed || outcome == changeset.Held || outcome == changeset.Empty
	if !accepted || t.Files != t.Head {
		return nil
	}
	return c.w.Update(func(r *delivery.Record) { r.Tasks[c.agent] = delivery.Task{Seq: t.Seq, Answer: t.Answer} })
}

func (c *taskChange) Measure(ctx context.Context) (submit.Measurement, error) {
	t := &c.task
	untouched, err := c.untouched(ctx)
	if err != nil {
		return submit.Measurement{}, err
	}
	if !untouched {
		if err := c.keepLines(ctx); err != nil {
			return submit.Measurement{}, err
		}
	}
	files, err := c.w.Files(ctx, t.Head, t.Files)
	if err != nil {
		return submit.Measurement{}, err
	}
	c.marked, err = c.unresolvedFiles(ctx)
	if err != nil {
		return submit.Measurement{}, err
	}

	wasReturned := t.Feedback != ""
	hasMarkers := len(c.marked) > 0
	asGiven := wasReturned && untouched
	// In a conflict without markers, leaving a file as it is chooses that state.
	chosen := t.InConflict && !hasMarkers
	c.unrepaired = asGiven && !chosen
	t.HalfRepaired = hasMarkers && (t.HalfRepaired || !untouched)
	if !hasMarkers && !asGiven && len(files) > 0 {
		t.Clean = landing.Change{Base: t.Head, Commit: t.Files}
	}
	note := t.Note
	if asGiven && chosen {
		note = "it settled the conflict by leaving as they were " + text.List(c.w.RelativeAll(slices.Compact(slices.Sorted(slices.Values(t.Conflicted)))))
	}
	return submit.Measurement{Files: files, Note: note, Unrepaired: c.unrepaired, HasEarlierVersion: wasReturned}, nil
}

// untouched reports whether the agent has changed nothing since it was last given its files.
func (c *taskChange) untouched(ctx context.Context) (bool, error) {
	t := c.task
	if t.Files == t.Given {
		return true, nil
	}
	if t.Feedback == "" {
		return false, nil
	}
	// The commits also differ if a pause lay between an edit and its reversal.
	since, err := c.w.Files(ctx, t.Given, t.Files)
	return len(since) == 0, err
}

func (c *taskChange) Hold(ctx context.Context, l changeset.Landing) (changeset.Landing, error) {
	return c.offer(ctx, l, c.hold)
}

func (c *taskChange) Land(ctx context.Context, l changeset.Landing, _ bool) (changeset.Landing, error) {
	return c.offer(ctx, l, c.enqueue)
}

// An acceptor holds or lands a change that is fit for that, and returns l with the outcome.
type acceptor func(ctx context.Context, l changeset.Landing, change landing.Change) (changeset.Landing, error)

// offer joins the change with the held ones that belong to it, and passes the whole to accept.
// A change that is known to be unfit is returned at once.
func (c *taskChange) offer(ctx context.Context, l changeset.Landing, accept acceptor) (changeset.Landing, error) {
	switch {
	case c.unrepaired: // there is nothing new to verify
		l.Verify = c.task.Verdict
		return returned(l, c.task.Feedback), nil
	case len(c.marked) > 0:
		return returned(l, c.unresolvedFeedback()), nil
	case c.w.LandsElsewhere:
		return l, changeset.ErrPending
	}

	if restored := c.dropped.restored; len(restored) > 0 {
		l.AddNote("its repair had dropped others' lines in " + text.List(c.w.RelativeAll(pathsOf(restored))) + ", and muster put them back")
	}
	change := landing.Change{
		Base:    c.task.Head,
		Commit:  c.task.Files,
		Message: commitMessage(c.sub),
		Agent:   c.agent,
	}
	parts := c.absorbHeld()
	if len(parts) == 0 {
		change.Message = gitstore.WithAuthors(change.Message, c.authors())
		return accept(ctx, l, change)
	}
	parts = append(parts, change)
	merged, err := c.w.mergeAll(ctx, parts)
	if err != nil {
		return l, err
	}
	if len(merged.Conflicts) > 0 {
		return c.sendBack(ctx, l, merged)
	}
	change.Base = merged.Onto
	change.Commit = merged.Merged
	var messages []string
	for _, part := range parts {
		message, _ := gitstore.SplitAuthors(part.Message)
		messages = append(messages, message)
	}
	change.Message = gitstore.WithAuthors(joinMessages(messages), c.authors())
	return accept(ctx, l, change)
}

// authors returns the agent, after those whose held changes are part of its own.
func (c *taskChange) authors() (authors []gitstore.Author) {
	for _, group := range c.w.Record().Held {
		for _, agent := range group.Agents {
			if agent != c.agent && slices.Contains(c.task.Absorbed, group.Change) {
				authors = append(authors, gitstore.Author{Agent: agent})
			}
		}
	}
	return append(authors, gitstore.Author{Agent: c.agent, Seq: c.sub.Seq})
}

// absorbHeld adds to the task the held changes that belong with it, and returns those that it did not have yet.
func (c *taskChange) absorbHeld() []landing.Change {
	var added []landing.Change
	agents := append([]string{c.agent}, c.sub.With...)
	for _, group := range c.w.Record().Groups(agents) {
		if !slices.Contains(c.task.Absorbed, group.Change) {
			added = append(added, group.Change)
		}
	}
	c.task.Absorbed = slices.Concat(c.task.Absorbed, added)
	return added
}

// enqueue waits for the landing queue's verdict. A landing is recorded in the same write that moves the tip.
func (c *taskChange) enqueue(ctx context.Context, l changeset.Landing, change landing.Change) (changeset.Landing, error) {
	var landed changeset.Landing
	verdict, err := c.landInTurn(ctx, change, func(r *delivery.Record) {
		landed = l // afresh, since the write may fail and be tried again
		landed.Outcome = changeset.Landed
		landed.Verify = cmp.Or(r.Verify, changeset.VerifyNone)
		if r.Verify == changeset.VerifyFailed {
			landed.AddNote("verification was failing before this change too")
		}
		c.recordAccepted(r, landed)
	})
	if err != nil {
		return l, err
	}
	if verdict.Landed {
		if verdict.Result.Note != "" {
			landed.AddNote(verdict.Result.Note)
		}
		return landed, nil
	}
	l.Verify = cmp.Or(verdict.Result.Verdict, changeset.VerifyNone)
	return c.sendBack(ctx, l, verdict)
}

// mergeAll merges changes onto the tip without landing them, and goes on past conflicts.
func (w *Workspace) mergeAll(ctx context.Context, changes []landing.Change) (landing.Verdict, error) {
	tip := w.queue.State().Tip
	v := landing.Verdict{Onto: tip, Merged: tip}
	for _, change := range changes {
		merged, conflicts, err := w.merge(ctx, v.Merged, change)
		if err != nil {
			return v, err
		}
		v.Merged = merged
		v.Conflicts = append(v.Conflicts, conflicts...)
	}
	return v, nil
}

// sendBack gives the agent the merged files to repair.
func (c *taskChange) sendBack(ctx context.Context, l changeset.Landing, v landing.Verdict) (changeset.Landing, error) {
	t := &c.task
	if c.sub.Repeatable && len(v.Conflicts) > 0 {
		*t = delivery.Task{Head: v.Onto, Files: v.Onto, Conflicted: slices.Concat(t.Conflicted, v.Conflicts)} // a cluster takes turns at those
		l.Discarded = true
		l.AddNote("it is made again, since others have changed " + text.List(c.w.RelativeAll(v.Conflicts)))
		return returned(l, ""), nil
	}
	tipMoved := v.Onto != t.Head
	own := t.Files
	if tipMoved || len(t.Absorbed) > 0 {
		t.Began = cmp.Or(t.Began, t.Head)
	}
	t.Head = v.Onto
	t.Files = v.Merged
	t.InConflict = len(v.Conflicts) > 0
	if t.InConflict {
		feedback, err := c.presentConflicts(ctx, v, own)
		return returned(l, feedback), err
	}
	feedback := v.Result.Failure
	if tipMoved {
		feedback += mergedFeedback
	}
	return returned(l, feedback+c.presentRestored()), nil
}

func returned(l changeset.Landing, feedback string) changeset.Landing {
	l.Outcome = changeset.Returned
	l.Feedback = feedback
	return l
}
