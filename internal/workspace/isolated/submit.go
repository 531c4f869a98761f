package isolated

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/landing"
)

const (
	conflictFeedback = "Your change conflicts with work that others have done meanwhile, in: %s.\n" +
		"Your files now hold both. Read those files again. Where the two differ, they stand between <<<<<<<, ======= and >>>>>>> lines: " +
		"write what both sides meant, and remove the marker lines. If a file has no markers (it is binary, or one side deleted it), put it in the state that it should have."
	markerFeedback = "Conflict markers (<<<<<<<, ======= or >>>>>>>) are still in: %s. Resolve them."
	mergedFeedback = "\nThis ran on your change together with the work that others have done meanwhile. Your files now hold both."
)

// attempt is one submission on its way to an answer. Nothing of it is recorded but with that answer,
// so one that is cut short can be made again.
type attempt struct {
	w     *Workspace
	agent string
	delivery.Task
	l changeset.Landing
}

// measure describes the task's change. marked lists its files with conflict markers, and
// untouched says that the agent has changed nothing since it was last given its files.
func (a *attempt) measure(ctx context.Context) (marked []string, untouched bool, err error) {
	a.l = changeset.Landing{Verify: changeset.VerifyNone, Note: a.Note}
	if a.l.Files, err = a.w.Files(ctx, a.Head, a.Files); err != nil {
		return nil, false, err
	}
	if untouched = a.Files == a.Given; !untouched && a.Feedback != "" { // a pause may lie between an edit and its reversal
		since, err := a.w.Files(ctx, a.Given, a.Files)
		if untouched = len(since) == 0; err != nil {
			return nil, false, err
		}
	}
	if marked, err = a.marked(ctx); err != nil {
		return nil, false, err
	}
	a.HalfRepaired = len(marked) > 0 && (a.HalfRepaired || !untouched)
	if len(marked) == 0 && (!untouched || a.Feedback == "") && len(a.l.Files) > 0 {
		a.Clean = landing.Change{Base: a.Head, Commit: a.Files}
	}
	return marked, untouched, nil
}

func (s *slot) Submit(ctx context.Context, sub changeset.Submission) (changeset.Landing, error) {
	if err := cmp.Or(s.w.begin(), s.leave()); err != nil {
		return changeset.Landing{}, err
	}
	a := &attempt{w: s.w, agent: s.claim.Agent, Task: s.task()}
	if a.Slot != "" {
		return changeset.Landing{}, fmt.Errorf("the edits of %s could not be collected; muster resume tries again", a.agent)
	}
	if err := os.RemoveAll(s.nestedDir()); err != nil {
		return changeset.Landing{}, err
	}
	if sub.Seq > 0 && sub.Seq == a.Seq {
		return a.Answer, a.repeat()
	}
	a.Seq = sub.Seq
	lasting := context.WithoutCancel(ctx) // what an interrupted writer did must still be saved
	marked, untouched, err := a.measure(lasting)
	if err != nil {
		return a.l, err
	}
	switch l := &a.l; {
	case untouched && a.Feedback != "" && sub.Intent != changeset.Shelve: // nothing new to verify
		l.Outcome, l.Feedback, l.Verify = changeset.Rejected, a.Feedback, a.Verdict
	case len(l.Files) == 0 && (sub.Intent != changeset.Shelve || a.Feedback == ""):
		if l.Outcome = changeset.Empty; len(a.Absorbed) > 0 {
			addNote(l, "it took back the held changes that it came after, too")
		}
		err = a.w.Update(a.accept)
	case sub.Intent == changeset.Shelve:
		l.Outcome = changeset.Shelved
	case len(marked) > 0:
		l.Outcome, l.Feedback = changeset.Returned, fmt.Sprintf(markerFeedback, text.List(a.w.RelativeAll(marked)))
	default:
		err = a.offer(ctx, sub)
	}
	if err == nil && !accepted(a.l) {
		err = a.refuse(lasting, sub.Final)
	}
	return a.l, err
}

// repeat takes back the start that Open chose for a stretch which the repeated answer makes needless.
func (a *attempt) repeat() error {
	if !accepted(a.Answer) || a.Files != a.Head {
		return nil
	}
	return a.w.Update(func(r *delivery.Record) { r.Tasks[a.agent] = delivery.Task{Seq: a.Seq, Answer: a.Answer} })
}

// offer joins the change to its group, and holds or lands the whole.
func (a *attempt) offer(ctx context.Context, sub changeset.Submission) error {
	w := a.w
	if w.Forward != nil {
		unanswered := a.Task
		unanswered.Seq, a.l.Outcome = 0, changeset.Landed
		w.Forward(a.agent, unanswered, sub)
		return w.Update(a.accept)
	}
	change := landing.Change{Base: a.Head, Commit: a.Files, Message: commitMessage(sub.Title, sub.Summary), Agent: a.agent}
	var parts []landing.Change
	for _, group := range w.Record().Groups(append([]string{a.agent}, sub.With...)) {
		if !slices.Contains(a.Absorbed, group.Change) {
			parts = append(parts, group.Change)
		}
	}
	if a.Absorbed = slices.Concat(a.Absorbed, parts); len(parts) > 0 {
		verdict, err := w.compose(ctx, append(parts, change))
		if err != nil {
			return err
		}
		if len(verdict.Conflicts) > 0 {
			return a.sendBack(ctx, verdict)
		}
		change.Base, change.Commit, change.Message = verdict.Onto, verdict.Merged, joinMessages(append(parts, change))
	}
	if sub.Intent == changeset.Hold {
		return a.hold(ctx, change)
	}
	verdict, err := w.land(ctx, w.queue.Submit, change, func(r *delivery.Record) {
		// The write may fail and be tried again.
		a.l.Outcome, a.l.Verify, a.l.Note = changeset.Landed, cmp.Or(r.Verify, changeset.VerifyNone), a.Note
		if r.Verify == changeset.VerifyFailed {
			addNote(&a.l, "verification was failing before this change too")
		}
		a.accept(r)
	})
	if err != nil || verdict.Landed {
		return err
	}
	a.l.Verify = cmp.Or(verdict.Result.Verdict, changeset.VerifyNone)
	return a.sendBack(ctx, verdict)
}

// compose merges changes onto the tip without landing them, and goes on past conflicts.
func (w *Workspace) compose(ctx context.Context, changes []landing.Change) (landing.Verdict, error) {
	tip := w.queue.State().Tip
	v := landing.Verdict{Onto: tip, Merged: tip}
	for _, change := range changes {
		merged, conflicts, err := w.merge(ctx, v.Merged, change)
		if err != nil {
			return v, err
		}
		v.Merged, v.Conflicts = merged, append(v.Conflicts, conflicts...)
	}
	return v, nil
}

// sendBack gives the agent the merged state to repair.
func (a *attempt) sendBack(ctx context.Context, v landing.Verdict) error {
	moved := v.Onto != a.Head
	a.Head, a.Files = v.Onto, v.Merged
	a.l.Outcome, a.l.Feedback = changeset.Returned, v.Result.Failure
	if len(v.Conflicts) == 0 {
		if moved {
			a.l.Feedback += mergedFeedback
		}
		return nil
	}
	slices.Sort(v.Conflicts)
	a.l.Feedback = fmt.Sprintf(conflictFeedback, text.List(a.w.RelativeAll(slices.Compact(v.Conflicts))))
	markers, err := a.w.Store.Markers(ctx, v.Onto, v.Merged)
	for _, path := range v.Conflicts {
		a.Conflicted, a.Markers = append(slices.Clip(a.Conflicted), path), append(slices.Clip(a.Markers), markers[path]...)
	}
	return err
}

// marked lists the files with conflict markers. A file that never conflicted may show
// markers on purpose, as a manual does, but not ones that a merge wrote.
func (a *attempt) marked(ctx context.Context) ([]string, error) {
	if a.Head == a.Files {
		return nil, nil
	}
	markers, err := a.w.Store.Markers(ctx, a.Head, a.Files)
	var own map[string][]string // a heading's underline looks like a divider
	if err == nil && len(markers) > 0 && a.Clean.Commit != "" {
		own, err = a.w.Store.Markers(ctx, a.Clean.Base, a.Clean.Commit)
	}
	maps.DeleteFunc(markers, func(path string, lines []string) bool {
		fromMerge := func(line string) bool {
			return line != gitstore.Divider && slices.Contains(a.Markers, line) || strings.HasPrefix(line, ">>>>>>> Stashed changes")
		}
		return !slices.ContainsFunc(lines, fromMerge) && (!slices.Contains(a.Conflicted, path) || len(lines) <= len(own[path]))
	})
	return slices.Sorted(maps.Keys(markers)), err
}

func addNote(l *changeset.Landing, note string) {
	l.Note = strings.TrimPrefix(l.Note+"; "+note, "; ")
}
