package isolated

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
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
	// pending says that its latest submission got [changeset.ErrPending].
	pending bool

	// kept says that the checkout's files no longer count, and inhabited that a program may write there at any time. See [slot.Keep].
	kept, inhabited bool
	// counted says that it is one of the [Config.Writers].
	counted bool

	checkout *checkout
	inner    *inplace.Workspace // for the agent's own workers, who share the checkout
	resolver resolver

	tracking sync.Mutex
	// written are the paths that file tools wrote in the checkout, from the top of the repository.
	written []string
}

// task returns the agent's progress as recorded. A reader has none.
func (s *slot) task() delivery.Task { return s.w.Record().Tasks[s.claim.Agent] }

func (s *slot) Dir() string {
	if s.checkout != nil {
		return s.checkout.dir
	}
	return s.w.viewDir()
}

func (s *slot) Open(ctx context.Context) error {
	w := s.w
	if err := w.restore(); err != nil {
		return err
	}
	if err := w.acknowledge(); err != nil {
		return err
	}
	sharesView := !s.claim.Writes && len(s.claim.On) == 0
	if sharesView {
		w.hideLocalEdits()
	}
	if s.kept {
		return s.reopen(ctx)
	}
	if sharesView || s.checkout != nil {
		return w.view.failure()
	}
	if err := w.begin(); err != nil {
		return err
	}
	// The record may have a task of this agent that the journal does not know, which must end first.
	if !s.opened && !s.claim.Resumed {
		if err := s.Close(); err != nil {
			return err
		}
	}
	if !s.opened && s.claim.Afresh {
		if err := s.dropEdits(); err != nil {
			return err
		}
	}
	s.opened = true
	if err := s.acquireCheckout(ctx); err != nil {
		return err
	}
	if err := s.enter(ctx); err != nil {
		return errors.Join(err, s.releaseCheckout())
	}
	return nil
}

// dropEdits gives the task the files with which it began.
func (s *slot) dropEdits() error {
	t := s.task()
	if t.Files == t.Given {
		return nil
	}
	t.Files = t.Given
	return s.w.Update(func(r *delivery.Record) { r.Tasks[s.claim.Agent] = t })
}

// acquireCheckout gets a checkout, for which a writer may have to wait.
func (s *slot) acquireCheckout(ctx context.Context) error {
	w := s.w
	if err := s.count(ctx); err != nil {
		return err
	}
	c, err := w.acquire(runs.Project.Slots)
	if err != nil {
		s.stopCounting()
		return err
	}
	c.holder = s
	s.checkout = c
	s.inner = inplace.InCopy(c.dir, s.nestedDir())
	s.written = nil
	return nil
}

func (s *slot) releaseCheckout() error {
	if s.checkout == nil {
		return nil
	}
	s.inner.Close()
	err := s.checkout.release()
	s.checkout = nil
	s.kept = false
	s.inhabited = false
	s.stopCounting()
	return err
}

// enter fills the checkout and, for a writer, reserves it until its edits are in the record.
func (s *slot) enter(ctx context.Context) error {
	w := s.w
	t := s.task()
	if t.Head == "" {
		var err error
		t.Head, t.Files, err = s.chooseStart(ctx)
		if err != nil {
			return err
		}
		t.Given = t.Files
	}
	s.checkout.tracked.Store(s.claim.TracksWrites && !s.inhabited)
	if err := w.prepare(ctx, s.checkout, t.Files, t.Head); err != nil || !s.claim.Writes {
		return err
	}
	if err := s.checkout.slot.Mark(w.Run.Dir); err != nil {
		return err
	}
	t.Slot = filepath.Base(s.checkout.slot.Path)
	if err := w.Update(func(r *delivery.Record) { r.Tasks[s.claim.Agent] = t }); err != nil {
		return errors.Join(err, s.checkout.slot.Unmark())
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
		// If the tip conflicts with the group, the task starts from the group alone, and meets the conflict when it submits.
		head = merged
		if len(conflicts) > 0 {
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
	if s.checkout == nil || !s.claim.Writes {
		return errors.New("this agent's type does not write; give it writes: true")
	}
	file := path.Join(s.w.Store.Prefix(), rel)
	s.tracking.Lock()
	defer s.tracking.Unlock()
	if slices.Contains(s.written, file) {
		return nil
	}
	refused, err := s.refuses(file)
	if err != nil {
		return err
	}
	if refused {
		why := s.w.Store.WhyIgnored(file)
		s.w.Notify(fmt.Sprintf("a write to %s was refused: %s, so it could not be delivered", rel, why))
		return fmt.Errorf("%s, so a change to it could not be delivered. Use another path, or tell the user what to put there", why)
	}
	if err := s.checkout.slot.Note(file); err != nil {
		return err
	}
	s.written = append(s.written, file)
	return nil
}

// refuses reports whether a write of file could not be delivered. The caller holds the tracking lock.
func (s *slot) refuses(file string) (bool, error) {
	w := s.w
	ignored, err := w.Store.Ignored(w.ctx, s.checkout.top, file)
	if err != nil || !ignored || !ondisk.Exists(filepath.Join(s.checkout.top, file)) {
		return ignored, err
	}
	// A command may have moved a file there, which is delivered all the same.
	collected, err := w.commitFiles(w.ctx, s.checkout, s.task().Files, s.written)
	return !slices.Contains(collected.Ignored, file), err
}

func (s *slot) TrackAll() {
	if s.checkout != nil {
		s.checkout.tracked.Store(false)
	}
}

func (s *slot) Try(ctx context.Context, run func(dir string) error) error {
	if s.checkout == nil || !s.claim.Writes {
		return run(s.Dir())
	}
	if s.kept {
		return s.tryElsewhere(ctx, run)
	}
	uncancelled := context.WithoutCancel(ctx) // otherwise a pause would collect what run left behind
	if err := s.w.collect(uncancelled, s.claim.Agent, s.checkout, s.written); err != nil {
		return err
	}
	// Collecting marked the checkout as clean, and filling it again removes that mark.
	t := s.task()
	s.checkout.forCheck = true
	err := s.w.prepare(uncancelled, s.checkout, t.Files, t.Head)
	s.checkout.forCheck = false
	s.written = nil
	if err == nil {
		s.TrackAll()
		err = run(s.checkout.dir)
	}
	if enterErr := s.enter(uncancelled); enterErr != nil {
		return errors.Join(err, enterErr, s.releaseCheckout())
	}
	return err
}

func (s *slot) Changes(ctx context.Context) ([]changeset.FileChange, error) {
	if s.checkout == nil || !s.claim.Writes {
		return nil, nil
	}
	t := s.task()
	if s.kept {
		return s.w.Files(ctx, t.Head, t.Files)
	}
	collected, err := s.w.commitFiles(ctx, s.checkout, t.Files, s.written)
	if err != nil {
		return nil, err
	}
	restored, err := s.w.restoreDiscarded(ctx, s.checkout, t.Head, collected.Commit)
	if err != nil {
		return nil, err
	}
	return s.w.Files(ctx, t.Head, restored.Commit)
}

// collectMessage is never seen: a change gets its own when it is merged.
const collectMessage = "Record a worker's files"

// commitFiles commits the files of c on base. It searches c unless all writes are known.
func (w *Workspace) commitFiles(ctx context.Context, c *checkout, base string, written []string) (gitstore.Collected, error) {
	if c.tracked.Load() {
		return w.Store.CollectOnly(ctx, c.top, base, written, collectMessage)
	}
	return w.Store.Collect(ctx, c.top, base, written, collectMessage)
}

// maxLacking keeps the record small when a whole data set is left out.
const maxLacking = 100

// collect moves the edits in c into the agent's task, and only then ends the reservation of c.
func (w *Workspace) collect(ctx context.Context, agent string, c *checkout, written []string) error {
	t := w.Record().Tasks[agent]
	collected, err := w.commitFiles(ctx, c, t.Files, written)
	if err == nil && !c.tracked.Load() {
		err = w.Store.NoteIgnoredWork(ctx, c.top, &collected)
	}
	if err != nil {
		return fmt.Errorf("collect the change in %s: %w", c.dir, err)
	}
	restored, err := w.restoreDiscarded(ctx, c, t.Head, collected.Commit)
	if err != nil {
		return err
	}
	notes := slices.Concat(collected.Refused, w.noteRestored(&t, restored))
	if len(collected.Left) > 0 {
		folder, err := w.KeepFiles(agent, c.top, collected.Left)
		if err != nil {
			return err
		}
		notes = append(notes, "They are kept in "+folder)
		// A path that led through a link was never in the slot.
		kept := slices.DeleteFunc(collected.Unfit, func(name string) bool { return !ondisk.Exists(filepath.Join(folder, name)) })
		if len(kept) > 0 {
			named := kept[:min(len(kept), maxLacking)]
			t.Lacking = slices.Concat(t.Lacking, []delivery.KeptFiles{{Paths: named, Folder: folder}})
		}
	}
	if len(collected.Ignored) > 0 {
		w.Notify(fmt.Sprintf("git ignores %s, which a worker has moved or staged. That is part of the change, and you need git add -f to commit it",
			text.List(w.RelativeAll(collected.Ignored))))
	}
	if len(notes) > 0 {
		note := strings.Join(notes, " ")
		t.Note = strings.TrimSpace(t.Note + " " + note)
		w.Notify(note)
	}
	t.Files = restored.Commit
	t.Slot = ""
	if err := w.Update(func(r *delivery.Record) { r.Tasks[agent] = t }); err != nil {
		return err
	}
	if collected.Exact && (c.holder == nil || !c.holder.inhabited) {
		_ = w.Store.MarkClean(c.top) // without it, the next holder searches the slot
	}
	return c.slot.Unmark()
}

// leave records what the checkout holds, even if the run was interrupted, and gives it back.
// If that fails, the checkout stays reserved for a resumed run to collect.
func (s *slot) leave() error {
	var err error
	if s.checkout != nil && s.claim.Writes && !s.kept {
		err = s.w.collect(context.WithoutCancel(s.w.ctx), s.claim.Agent, s.checkout, s.written)
	}
	return errors.Join(err, s.releaseCheckout())
}

// nestedDir is where the changes of the agent's own workers are measured, until it next submits.
func (s *slot) nestedDir() string { return s.w.Run.Nested(s.claim.Agent) }

func (s *slot) Nested() changeset.Workspace { return nested{Workspace: s.inner, owner: s} }

// nested lets a writer's workers, at any depth, work in its checkout and under its rules for writes.
type nested struct {
	changeset.Workspace
	owner *slot
}

func (n nested) Claim(c changeset.Claim) changeset.Slot {
	if !c.TracksWrites {
		n.owner.TrackAll()
	}
	return nestedSlot{Slot: n.Workspace.Claim(c), owner: n.owner}
}

type nestedSlot struct {
	changeset.Slot
	owner *slot
}

func (n nestedSlot) Track(rel string) error {
	if err := n.owner.Track(rel); err != nil {
		return err
	}
	return n.Slot.Track(rel)
}

func (n nestedSlot) TrackAll() { n.owner.TrackAll() }

func (n nestedSlot) Nested() changeset.Workspace {
	return nested{Workspace: n.Slot.Nested(), owner: n.owner}
}
