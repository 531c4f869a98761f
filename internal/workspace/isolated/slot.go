package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/inplace"
)

// slot is one task's work. It holds a checkout only while its agent works; in between, the work is two commits.
type slot struct {
	w     *Workspace
	claim changeset.Claim
	// opened says that the record's task of this agent, if any, is this one, whatever the claim says.
	opened bool

	place *checkout
	inner *inplace.Workspace // for the agent's own workers, in place

	tracking sync.Mutex
	written  []string // to the checkout by file tools, from the top of the repository
}

// task returns the agent's progress as recorded. A reader has none.
func (s *slot) task() delivery.Task { return s.w.Record().Tasks[s.claim.Agent] }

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
	if err := cmp.Or(w.restore(), w.acknowledge()); err != nil {
		return err
	}
	if !s.private() || s.place != nil {
		return w.view.failure()
	}
	if err := w.begin(); err != nil {
		return err
	}
	if !s.opened && !s.claim.Resumed {
		if err := s.Close(); err != nil { // of a task that the journal does not know
			return err
		}
	}
	s.opened = true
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
	s.inner, s.written = inplace.InCopy(s.place.dir, s.nestedDir()), nil
	if err := s.enter(ctx); err != nil {
		return errors.Join(err, s.vacate())
	}
	return nil
}

// enter fills the checkout and, for a writer, reserves it until its edits are in the record.
func (s *slot) enter(ctx context.Context) (err error) {
	w, t := s.w, s.task()
	if t.Head == "" {
		if t.Head, t.Files, err = s.chooseStart(ctx); err != nil {
			return err
		}
		t.Given = t.Files
	}
	s.place.quiet.Store(s.claim.TracksWrites)
	if err := w.prepare(ctx, s.place, t.Files, t.Head); err != nil || !s.claim.Writes {
		return err
	}
	if err := s.place.slot.Mark(w.Run.Dir); err != nil {
		return err
	}
	t.Slot = filepath.Base(s.place.slot.Path)
	if err := w.Update(func(r *delivery.Record) { r.Tasks[s.claim.Agent] = t }); err != nil {
		return errors.Join(err, s.place.slot.Unmark())
	}
	return nil
}

// chooseStart puts the task on the tip, with the held changes that it comes after and
// whatever the same agent had to leave unfinished.
func (s *slot) chooseStart(ctx context.Context) (head, files string, err error) {
	w := s.w
	r := w.Record() // one reading, since a held change may land at any moment
	head = r.Tip
	for _, group := range r.Groups(append([]string{s.claim.Agent}, s.claim.On...)) {
		merged, conflicts, err := w.merge(ctx, head, group.Change)
		if err != nil {
			return "", "", err
		}
		// Having outgrown the group, the tip is met when the whole of it is submitted.
		if head = merged; len(conflicts) > 0 {
			head = group.Change.Commit
		}
	}
	unfinished, ok := r.Shelved[s.claim.Agent]
	if !ok {
		return head, head, nil
	}
	merged, conflicts, err := w.merge(ctx, head, unfinished)
	if len(conflicts) > 0 {
		return unfinished.Base, unfinished.Commit, err
	}
	return head, merged, err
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
	if err := s.place.slot.Note(file); err != nil {
		return err
	}
	s.written = append(s.written, file)
	return nil
}

func (s *slot) TrackAll() {
	if s.place != nil {
		s.place.quiet.Store(false)
	}
}

func (s *slot) Try(ctx context.Context, run func(dir string) error) error {
	if s.place == nil || !s.claim.Writes {
		return run(s.Dir())
	}
	lasting := context.WithoutCancel(ctx) // or a pause would collect what run left
	if err := s.w.collect(lasting, s.claim.Agent, s.place, s.written); err != nil {
		return err
	}
	// Filling it again withdraws the word that the checkout is as recorded.
	t := s.task()
	err := s.w.prepare(lasting, s.place, t.Files, t.Head)
	if s.written = nil; err == nil {
		s.TrackAll()
		err = run(s.place.dir)
	}
	if enterErr := s.enter(lasting); enterErr != nil {
		return errors.Join(err, enterErr, s.vacate())
	}
	return err
}

func (s *slot) Changes(ctx context.Context) ([]changeset.FileChange, error) {
	if s.place == nil || !s.claim.Writes {
		return nil, nil
	}
	t := s.task()
	collected, err := s.w.gather(ctx, s.place, t.Files, s.written)
	if err != nil {
		return nil, err
	}
	return s.w.Files(ctx, t.Head, collected.Commit)
}

// collectMessage is never seen: a change gets its own when it is merged.
const collectMessage = "Record a worker's files"

// gather commits the files of c on base. It searches c unless all writes are known.
func (w *Workspace) gather(ctx context.Context, c *checkout, base string, written []string) (gitstore.Collected, error) {
	if c.quiet.Load() {
		return w.Store.CollectOnly(ctx, c.top, base, written, collectMessage)
	}
	return w.Store.Collect(ctx, c.top, base, written, collectMessage)
}

// collect moves the edits in c into the agent's task, and only then ends the reservation of c.
func (w *Workspace) collect(ctx context.Context, agent string, c *checkout, written []string) error {
	t := w.Record().Tasks[agent]
	collected, err := w.gather(ctx, c, t.Files, written)
	if err != nil {
		return fmt.Errorf("collect the change in %s: %w", c.dir, err)
	}
	if len(collected.Left) > 0 {
		folder, err := w.KeepFiles(agent, c.top, collected.Left)
		if err != nil {
			return err
		}
		note := strings.Join(append(collected.Refused, "They are kept in "+folder), " ")
		t.Note = strings.TrimSpace(t.Note + " " + note)
		w.Notify(note)
	}
	t.Files, t.Slot = collected.Commit, ""
	if err := w.Update(func(r *delivery.Record) { r.Tasks[agent] = t }); err != nil {
		return err
	}
	if collected.Exact {
		_ = w.Store.MarkClean(c.top) // without it, the next holder searches the slot
	}
	return c.slot.Unmark()
}

// leave records what the checkout holds, even if the run was interrupted, and gives it back.
// If that fails, the checkout stays reserved for a resumed run to collect.
func (s *slot) leave() (err error) {
	if s.place != nil && s.claim.Writes {
		err = s.w.collect(context.WithoutCancel(s.w.ctx), s.claim.Agent, s.place, s.written)
	}
	return errors.Join(err, s.vacate())
}

// vacate gives the checkout back.
func (s *slot) vacate() error {
	if s.place == nil {
		return nil
	}
	s.inner.Close()
	err := s.place.release()
	if s.place = nil; s.claim.Writes {
		s.w.writers.Release(1)
	}
	return err
}
