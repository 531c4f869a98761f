package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/gitstore"
	"github.com/muster/muster/internal/landing"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	// repairPatch ends the name of the patch that keeps an unfinished repair, markers and all.
	repairPatch = "-repair"

	conflictFeedback = "Your change conflicts with work that others have done meanwhile, in: %s.\n" +
		"Your files now hold both. Read those files again. Where the two differ, they stand between <<<<<<<, ======= and >>>>>>> lines: " +
		"write what both sides meant, and remove the marker lines. If a file has no markers (it is binary, or one side deleted it), put it in the state that it should have."
	markerFeedback = "Conflict markers (<<<<<<<, ======= or >>>>>>>) are still in: %s. Resolve them."
	mergedFeedback = "\nThis ran on your change together with the work that others have done meanwhile. Your files now hold both."
)

func (s *slot) Submit(ctx context.Context, sub orchestrator.Submission) (orchestrator.Landing, error) {
	w, lasting := s.w, context.WithoutCancel(ctx) // what an interrupted writer did must still be saved
	message := commitMessage(sub.Title, sub.Summary)
	collected, err := w.Store.Collect(lasting, s.place.top, s.files, s.written, message)
	if err != nil {
		return orchestrator.Landing{}, fmt.Errorf("collect the change in %s: %w", s.place.dir, err)
	}
	if len(collected.Left) > 0 {
		folder, err := w.KeepFiles(s.claim.Agent, s.place.top, collected.Left)
		if err != nil {
			return orchestrator.Landing{}, err
		}
		collected.Refused = append(collected.Refused, "They are kept in "+folder)
		w.Notify(strings.Join(collected.Refused, " "))
	}
	if err := s.vacate(); err != nil {
		return orchestrator.Landing{}, err
	}
	untouched := collected.Commit == s.files
	s.files = collected.Commit
	change := landing.Change{Base: s.head, Commit: s.files, Message: message}
	l := orchestrator.Landing{Verify: orchestrator.VerifyNone, Note: strings.Join(collected.Refused, " ")}
	if l.Files, err = w.Files(lasting, s.head, s.files); err != nil {
		return l, err
	}
	marked, err := s.marked(lasting)
	if err != nil {
		return l, err
	}
	s.halfRepaired = len(marked) > 0 && (s.halfRepaired || !untouched)
	if len(marked) == 0 && (!untouched || s.feedback == "") && len(l.Files) > 0 {
		s.clean = change
	}

	switch {
	case untouched && s.feedback != "" && sub.Intent != orchestrator.Shelve: // nothing new to verify
		l.Outcome, l.Feedback, l.Verify = orchestrator.Rejected, s.feedback, s.verdict
	case len(l.Files) == 0 && (sub.Intent != orchestrator.Shelve || s.feedback == ""):
		l.Outcome = orchestrator.Empty
		if len(s.absorbed) > 0 {
			addNote(&l, "it took back the held changes that it came after, too")
		}
		if err := w.unhold(s.absorbed...); err != nil {
			return l, err
		}
	case sub.Intent == orchestrator.Shelve:
		l.Outcome = orchestrator.Shelved
	case len(marked) > 0:
		l.Outcome, l.Feedback = orchestrator.Returned, fmt.Sprintf(markerFeedback, text.List(w.RelativeAll(marked)))
	default:
		if err := s.offer(ctx, change, sub, &l); err != nil {
			return l, errors.Join(err, s.shelve(lasting, &l))
		}
	}
	return l, s.conclude(lasting, sub.Final, &l)
}

// offer joins the change to its group, and holds or lands the whole.
func (s *slot) offer(ctx context.Context, change landing.Change, sub orchestrator.Submission, l *orchestrator.Landing) error {
	w := s.w
	var parts []landing.Change
	for _, group := range w.groups(append([]string{s.claim.Agent}, sub.With...)) {
		if !slices.Contains(s.absorbed, group) {
			parts, s.absorbed = append(parts, group), append(s.absorbed, group)
		}
	}
	if len(parts) > 0 {
		verdict, err := w.compose(ctx, append(parts, change))
		if err != nil || len(verdict.Conflicts) > 0 {
			return cmp.Or(err, s.sendBack(ctx, verdict, l))
		}
		change = landing.Change{Base: verdict.Onto, Commit: verdict.Merged, Message: joinMessages(append(parts, change))}
	}
	if sub.Intent == orchestrator.Hold {
		l.Outcome = orchestrator.Held
		return w.hold(ctx, s.claim.Agent, change, s.absorbed)
	}
	verdict, err := w.queue.Submit(ctx, change)
	if err != nil {
		return err
	}
	if l.Verify = cmp.Or(verdict.Result.Verdict, orchestrator.VerifyNone); !verdict.Landed {
		return s.sendBack(ctx, verdict, l)
	}
	if l.Outcome = orchestrator.Landed; verdict.Result.Failed() {
		addNote(l, "verification was failing before this change too")
	}
	return w.unhold(s.absorbed...)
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
func (s *slot) sendBack(ctx context.Context, v landing.Verdict, l *orchestrator.Landing) error {
	moved := v.Onto != s.head
	s.head, s.files = v.Onto, v.Merged
	l.Outcome, l.Feedback = orchestrator.Returned, v.Result.Failure
	if len(v.Conflicts) == 0 {
		if moved {
			l.Feedback += mergedFeedback
		}
		return nil
	}
	slices.Sort(v.Conflicts)
	l.Feedback = fmt.Sprintf(conflictFeedback, text.List(s.w.RelativeAll(slices.Compact(v.Conflicts))))
	markers, err := s.w.Store.Markers(ctx, v.Onto, v.Merged)
	for _, path := range v.Conflicts {
		s.conflicted, s.markers = append(s.conflicted, path), append(s.markers, markers[path]...)
	}
	return err
}

// marked lists the files with conflict markers. A file that never conflicted may show
// markers on purpose, as a manual does, but not ones that a merge wrote.
func (s *slot) marked(ctx context.Context) ([]string, error) {
	if s.head == s.files {
		return nil, nil
	}
	markers, err := s.w.Store.Markers(ctx, s.head, s.files)
	var own map[string][]string // a heading's underline looks like a divider
	if err == nil && len(markers) > 0 && s.clean.Commit != "" {
		own, err = s.w.Store.Markers(ctx, s.clean.Base, s.clean.Commit)
	}
	maps.DeleteFunc(markers, func(path string, lines []string) bool {
		fromMerge := func(line string) bool {
			return line != gitstore.Divider && slices.Contains(s.markers, line) || strings.HasPrefix(line, ">>>>>>> Stashed changes")
		}
		return !slices.ContainsFunc(lines, fromMerge) && (!slices.Contains(s.conflicted, path) || len(lines) <= len(own[path]))
	})
	return slices.Sorted(maps.Keys(markers)), err
}

// conclude keeps what did not land, or forgets what is no longer needed.
func (s *slot) conclude(ctx context.Context, final bool, l *orchestrator.Landing) error {
	if l.Outcome == orchestrator.Returned {
		if s.feedback, s.verdict = l.Feedback, l.Verify; !final {
			return nil
		}
		l.Outcome = orchestrator.Rejected
	}
	if l.Outcome == orchestrator.Rejected || l.Outcome == orchestrator.Shelved {
		return s.shelve(ctx, l)
	}
	s.w.mu.Lock()
	delete(s.w.shelved, s.claim.Agent)
	delete(s.w.stranded, s.claim.Agent)
	s.w.mu.Unlock()
	s.progress = progress{} // a further stretch starts from the tip
	return cmp.Or(s.w.Drop(s.claim.Agent), s.w.Drop(s.claim.Agent+repairPatch))
}

// shelve saves the change as a patch, and for a follow-up to the same agent.
func (s *slot) shelve(ctx context.Context, l *orchestrator.Landing) (err error) {
	change := cmp.Or(s.clean, landing.Change{Base: s.head, Commit: s.files})
	s.w.mu.Lock()
	s.w.shelved[s.claim.Agent], s.feedback = change, ""
	s.w.mu.Unlock()
	if l.Patch, err = s.w.Keep(ctx, s.claim.Agent, change.Base, change.Commit); err == nil {
		addNote(l, "its change did not land. It is kept in "+l.Patch+", and resume continues from it")
	}
	if err == nil && s.halfRepaired {
		_, err = s.w.Keep(ctx, s.claim.Agent+repairPatch, s.head, s.files)
	}
	return err
}

// Close ends the task. A change that was sent back and never came again is kept.
func (s *slot) Close() error {
	err := s.vacate()
	if s.feedback != "" {
		err = errors.Join(err, s.shelve(context.WithoutCancel(s.w.ctx), new(orchestrator.Landing)))
	}
	return err
}

func addNote(l *orchestrator.Landing, note string) {
	l.Note = strings.TrimPrefix(l.Note+"; "+note, "; ")
}
