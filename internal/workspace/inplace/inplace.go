// Package inplace is the workspace in which writers edit one folder directly, one at a time.
//
// It measures and verifies each change, but takes none back: it cannot tell a worker's
// edit from one that the user made at the same moment.
package inplace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/orchestrator"
)

// Workspace implements [orchestrator.Workspace] for one folder.
type Workspace struct {
	tree     *tree
	verifier verify.Verifier
	// owner is the slot whose own workers this workspace serves, or nil.
	owner *slot
	// turn is held by the writer at work, and guards the fields below.
	turn *semaphore.Weighted

	used  bool
	total edits
	// last is the latest verification, and stale says that the tree may have changed since.
	last     verify.Result
	stale    bool
	reported bool             // whether Settle has given feedback on last
	held     map[string]bool  // changes that wait for their dependents
	failed   map[string]edits // what failed writers left behind
}

// New returns the workspace for dir. It keeps temporary copies of files in scratch,
// and does nothing until a writer opens a slot.
func New(dir, scratch string, verifier verify.Verifier) *Workspace {
	t := &tree{dir: dir, spoolDir: scratch}
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := stream.Stat(); err == nil {
			t.streams = append(t.streams, info)
		}
	}
	return newWorkspace(t, verifier, nil)
}

func newWorkspace(t *tree, verifier verify.Verifier, owner *slot) *Workspace {
	return &Workspace{
		tree: t, verifier: verifier, owner: owner, turn: semaphore.NewWeighted(1),
		total: edits{}, stale: true, held: map[string]bool{}, failed: map[string]edits{},
	}
}

// Claim implements [orchestrator.Workspace].
func (w *Workspace) Claim(c orchestrator.Claim) orchestrator.Slot {
	return &slot{w: w, claim: c, edits: edits{}}
}

// Settle implements [orchestrator.Workspace]. No writer may be at work.
func (w *Workspace) Settle(ctx context.Context) (orchestrator.Landing, error) {
	if !w.used && !w.verifier.Always {
		return orchestrator.Landing{Verify: orchestrator.VerifyNone}, nil
	}
	clear(w.held)
	if err := w.refresh(ctx); err != nil {
		return orchestrator.Landing{}, err
	}
	landing := orchestrator.Landing{Verify: w.last.Verdict}
	if !w.reported {
		w.reported, landing.Feedback = true, w.last.Failure
	}
	return landing, nil
}

// Finish implements [orchestrator.Workspace]. The edits are in place already, whatever deliver says.
func (w *Workspace) Finish(context.Context, bool) (orchestrator.Delivery, error) {
	defer w.tree.close()
	d := orchestrator.Delivery{Files: w.tree.describe(w.total)}
	if len(d.Files) > 0 {
		d.To = "working tree"
	}
	return d, nil
}

// refresh is verify after a look for changes that no writer made, such as the user's.
func (w *Workspace) refresh(ctx context.Context) error {
	if w.used && w.verifier.Command != "" {
		if err := w.measure(ctx, nil); err != nil {
			return err
		}
	}
	return w.verify(ctx)
}

// verify brings w.last up to date.
func (w *Workspace) verify(ctx context.Context) error {
	if !w.stale {
		return nil
	}
	result, err := w.verifier.Run(ctx, w.tree.dir)
	if err == nil && w.used && w.verifier.Command != "" {
		err = w.measure(ctx, nil) // what the command left behind is nobody's change
	}
	if err == nil {
		w.last, w.stale, w.reported = result, false, false
	}
	return err
}

type slot struct {
	w     *Workspace
	claim orchestrator.Claim

	tracking sync.Mutex
	open     bool
	edits    edits
	// lenient says that the tree was failing before this writer began.
	lenient bool
	// returned says that the change has been sent back, and touched that it was edited since.
	returned, touched bool
}

func (s *slot) Dir() string { return s.w.tree.dir }

func (s *slot) Nested() orchestrator.Workspace { return newWorkspace(s.w.tree, verify.Verifier{}, s) }

func (s *slot) Track(path string) error {
	s.tracking.Lock()
	defer s.tracking.Unlock()
	return s.w.tree.track(path)
}

func (s *slot) Open(ctx context.Context) error {
	if !s.claim.Writes {
		return nil
	}
	w := s.w
	if !s.open {
		if err := w.turn.Acquire(ctx, 1); err != nil {
			return err
		}
		s.open, w.used = true, true
		// Blame needs to know how the tree stood. A held change is known to fail, and a retry gets no excuse.
		if w.verifier.Each() && len(w.held) == 0 && len(s.claim.Retries) == 0 {
			if err := w.refresh(ctx); err != nil {
				return err
			}
		}
		s.lenient = w.last.Failed() && len(s.claim.Retries) == 0
		// A retry answers for what the failed attempts left in the tree.
		for _, agent := range s.claim.Retries {
			s.edits.add(w.failed[agent])
			delete(w.failed, agent)
		}
	}
	// What changed until now is the owner's work, or the user's.
	return w.measure(ctx, w.owner)
}

// measure charges the changes since the last look to s, which may be nil, and to its owners.
func (w *Workspace) measure(ctx context.Context, s *slot) error {
	found, err := w.tree.scan(ctx)
	if err != nil {
		return fmt.Errorf("measure the changes in %s: %w", w.tree.dir, err)
	}
	w.stale = w.stale || len(found) > 0
	for ; s != nil && len(found) > 0; s = s.w.owner {
		s.edits.add(found)
		s.w.total.add(found)
		s.touched, s.w.stale = true, true
	}
	return nil
}

func (s *slot) Submit(ctx context.Context, sub orchestrator.Submission) (orchestrator.Landing, error) {
	w := s.w
	// Even an interrupted run must say what it changed.
	if err := w.measure(context.WithoutCancel(ctx), s); err != nil {
		return orchestrator.Landing{}, err
	}
	if sub.Acted { // perhaps on ignored files, which verification sees and a scan does not
		s.touched, w.stale = true, true
	}
	landing := orchestrator.Landing{Outcome: orchestrator.Landed, Files: w.tree.describe(s.edits), Verify: orchestrator.VerifyNone}
	othersHeld := slices.ContainsFunc(slices.Collect(maps.Keys(w.held)), func(id string) bool { return !slices.Contains(sub.With, id) })
	switch {
	case len(s.edits) == 0:
		landing.Outcome = orchestrator.Empty
	case sub.Intent == orchestrator.Shelve:
		landing.Outcome = orchestrator.Shelved
	case sub.Intent == orchestrator.Hold:
		landing.Outcome, w.held[s.claim.Agent] = orchestrator.Held, true
	case !w.verifier.Each():
	case othersHeld:
		landing.Note = "it is verified later, because the project holds another task's partial change"
	default:
		if err := s.judge(ctx, sub.Final, &landing); err != nil {
			return landing, err
		}
	}
	switch landing.Outcome {
	case orchestrator.Landed:
		maps.DeleteFunc(w.held, func(id string, _ bool) bool { return slices.Contains(sub.With, id) })
	case orchestrator.Shelved, orchestrator.Rejected:
		landing.Note, w.failed[s.claim.Agent] = "its edits are still in the project's files", s.edits
	}
	return landing, nil
}

// judge verifies the change. One that fails goes back while its author still tries;
// after that it is blamed only if the tree passed without it.
func (s *slot) judge(ctx context.Context, final bool, landing *orchestrator.Landing) error {
	if err := s.w.verify(ctx); err != nil {
		return err
	}
	landing.Verify = s.w.last.Verdict
	if !s.w.last.Failed() {
		return nil
	}
	gaveUp := final || s.returned && !s.touched
	s.returned, s.touched = true, false
	switch {
	case gaveUp && s.lenient:
		landing.Note = "verification was failing before this change too"
	case gaveUp:
		landing.Outcome, landing.Feedback = orchestrator.Rejected, s.w.last.Failure
	case s.lenient:
		landing.Outcome = orchestrator.Returned
		landing.Feedback = s.w.last.Failure + "\nIt was failing before your change too. Leave alone the failures that are no part of your task."
	default:
		landing.Outcome, landing.Feedback = orchestrator.Returned, s.w.last.Failure
	}
	return nil
}

func (s *slot) Close() error {
	if s.open {
		s.open = false
		s.w.turn.Release(1)
	}
	return nil
}
