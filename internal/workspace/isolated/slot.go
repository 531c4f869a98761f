package isolated

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/muster/muster/internal/landing"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/internal/workspace/inplace"
	"github.com/muster/muster/orchestrator"
)

// slot is one task's work. It holds a checkout only while its agent works; in between, the work is two commits.
type slot struct {
	w     *Workspace
	claim orchestrator.Claim

	place *checkout
	inner *inplace.Workspace // for the agent's own workers, in place

	tracking sync.Mutex
	progress
}

// progress is a change that has not landed.
type progress struct {
	// files is what the next checkout holds, and head..files is the agent's change so far.
	head, files string
	written     []string // by file tools, from the top of the repository; guarded by tracking
	// absorbed are the held changes that head..files includes.
	absorbed []landing.Change
	// conflicted and markers are the paths and lines of the conflicts that the agent was given.
	conflicted, markers []string
	// halfRepaired says that the agent has worked on files, which still has markers.
	halfRepaired bool
	// clean is the latest form of the change without markers, and feedback and verdict why it came back.
	clean    landing.Change
	feedback string
	verdict  orchestrator.Verdict
}

// private reports whether the task needs a checkout of its own.
func (s *slot) private() bool { return s.claim.Writes || len(s.claim.On) > 0 }

func (s *slot) Dir() string {
	if s.place != nil {
		return s.place.dir
	}
	return s.w.viewDir()
}

func (s *slot) Open(ctx context.Context) (err error) {
	w := s.w
	if !s.private() || s.place != nil {
		return w.view.failure()
	}
	if err := w.begin(); err != nil {
		return err
	}
	if s.claim.Writes {
		if err := w.writers.Acquire(ctx, 1); err != nil {
			return err
		}
	}
	if s.place, err = w.acquire(runs.Project.Slots); err != nil {
		if s.claim.Writes {
			w.writers.Release(1)
		}
		return err
	}
	s.inner = inplace.New(s.place.dir, w.Run.Dir, verify.Verifier{})
	if s.head == "" {
		if err := s.chooseStart(ctx); err != nil {
			return err
		}
	}
	return w.prepare(ctx, s.place, s.files, s.head)
}

// chooseStart puts the task on the tip, with the held changes that it comes after and
// whatever the same agent had to leave unfinished.
func (s *slot) chooseStart(ctx context.Context) error {
	w := s.w
	head := w.queue.State().Tip
	for _, group := range w.groups(append([]string{s.claim.Agent}, s.claim.On...)) {
		merged, conflicts, err := w.merge(ctx, head, group)
		if err != nil {
			return err
		}
		// Having outgrown the group, the tip is met when the whole of it is submitted.
		if head = merged; len(conflicts) > 0 {
			head = group.Commit
		}
	}
	s.head, s.files = head, head

	w.mu.Lock()
	unfinished, ok := w.shelved[s.claim.Agent]
	w.mu.Unlock()
	if !ok {
		return nil
	}
	merged, conflicts, err := w.merge(ctx, head, unfinished)
	if s.files = merged; len(conflicts) > 0 {
		s.head, s.files = unfinished.Base, unfinished.Commit
	}
	return err
}

func (s *slot) Track(rel string) error {
	if s.place == nil || !s.claim.Writes {
		return errors.New("this agent's type does not write; give it writes: true")
	}
	file := path.Join(s.w.Store.Prefix(), rel)
	s.tracking.Lock()
	defer s.tracking.Unlock()
	if slices.Contains(s.written, file) {
		return nil
	}
	ignored, err := s.w.Store.Ignored(s.w.ctx, s.place.top, file)
	if err != nil {
		return err
	}
	if ignored {
		s.w.Notify(fmt.Sprintf("a write to %s was refused: git ignores that path, so it could not be delivered", rel))
		return fmt.Errorf("git ignores %s, so a change to it could not be delivered. Use another path, or tell the user what to put there", rel)
	}
	s.written = append(s.written, file)
	return nil
}

// vacate gives the checkout back.
func (s *slot) vacate() error {
	if s.place == nil {
		return nil
	}
	_, innerErr := s.inner.Finish(s.w.ctx, false)
	err := s.place.release()
	if s.place = nil; s.claim.Writes {
		s.w.writers.Release(1)
	}
	return errors.Join(err, innerErr)
}

func (s *slot) Nested() orchestrator.Workspace { return nested{s.inner, s} }

// nested lets a writer's workers, at any depth, work in its checkout and under its rules for writes.
type nested struct {
	orchestrator.Workspace
	owner *slot
}

func (n nested) Claim(c orchestrator.Claim) orchestrator.Slot {
	return nestedSlot{n.Workspace.Claim(c), n.owner}
}

type nestedSlot struct {
	orchestrator.Slot
	owner *slot
}

func (n nestedSlot) Track(rel string) error {
	if err := n.owner.Track(rel); err != nil {
		return err
	}
	return n.Slot.Track(rel)
}

func (n nestedSlot) Nested() orchestrator.Workspace { return nested{n.Slot.Nested(), n.owner} }
