package isolated

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/lockfiles"
)

// resolver is what a task knows of its dependencies. It outlasts the task's checkouts, but not the
// process: a resumed task starts again from the manifests of its head, which passed their author's checks.
type resolver struct {
	mu sync.Mutex
	// head is the commit from which Accepted has come.
	head string
	lockfiles.Checkout
}

// locate points l at the files in c.
func (w *Workspace) locate(ctx context.Context, l *lockfiles.Checkout, c *checkout) (err error) {
	l.Runner = w.Packages
	l.Top = c.top
	l.UsersTop = w.Store.Top()
	l.Prefix = w.Store.Prefix()
	l.Scratch = c.scratch()
	l.Users, err = w.UsersManifests(ctx)
	return err
}

func (c *checkout) scratch() string { return filepath.Join(c.slot.Path, lockfiles.ScratchFolder) }

func (c *checkout) stamps() string { return filepath.Join(c.slot.Path, "deps") }

// accepted returns the manifests that are known to be in step with their lockfiles, for a task that stands on head.
func (s *slot) accepted(ctx context.Context, head string) (lockfiles.Files, error) {
	r := &s.resolver
	if r.head != head {
		files, err := s.w.Manifests(ctx, head)
		if err != nil {
			return nil, err
		}
		r.head = head
		r.Accepted = files
	}
	return r.Accepted, nil
}

func (s *slot) Resolve(ctx context.Context, final bool) (changeset.Resolution, error) {
	c := s.checkout
	if c == nil || !s.claim.Writes || s.kept {
		return changeset.Resolution{}, nil
	}
	if !final { // a command is about to run
		if err := s.w.addGenerated(ctx, c); err != nil {
			return changeset.Resolution{}, err
		}
	}
	if s.w.Packages.Run == nil {
		return changeset.Resolution{}, nil
	}
	r := &s.resolver
	r.mu.Lock()
	defer r.mu.Unlock()
	t := s.task()
	if err := s.w.locate(ctx, &r.Checkout, c); err != nil {
		return changeset.Resolution{}, err
	}
	if _, err := s.accepted(ctx, t.Head); err != nil {
		return changeset.Resolution{}, err
	}
	r.BeforeStep = func() error {
		s.TrackAll()
		return deps.Forget(c.stamps())
	}

	given, err := s.w.Store.ChangedPaths(ctx, t.Head, t.Files)
	if err != nil {
		return changeset.Resolution{}, err
	}
	s.tracking.Lock()
	changes := lockfiles.Changes{Written: slices.Concat(given, s.written)}
	s.tracking.Unlock()
	if final && !c.tracked.Load() {
		touched, known := s.w.Store.Touched(ctx, c.top)
		changes.Written = append(changes.Written, touched...)
		changes.Search = !known
	}
	return r.Resolve(ctx, changes, final)
}

func (n nestedSlot) Resolve(ctx context.Context, final bool) (changeset.Resolution, error) {
	return n.owner.Resolve(ctx, final)
}

// installation returns what c needs for the files of commit, besides the user's own packages.
// In a task's checkout, it leaves out the changes that have not been resolved.
func (w *Workspace) installation(ctx context.Context, c *checkout, commit, head string) (deps.Installation, error) {
	plan, err := w.plan(ctx, c, commit, head)
	if err != nil {
		return deps.Installation{}, err
	}
	if plan.Key == "" {
		return deps.Installation{}, os.RemoveAll(c.scratch())
	}
	return deps.Installation{Key: plan.Key, Run: plan.Run}, nil
}

func (w *Workspace) plan(ctx context.Context, c *checkout, commit, head string) (lockfiles.Installation, error) {
	var none lockfiles.Installation
	if w.Packages.Run == nil {
		return none, nil
	}
	missing := w.installsMissing.Load()
	changed, err := w.ChangesManifests(ctx, commit)
	if err != nil || !changed && !missing {
		return none, err
	}
	var l lockfiles.Checkout
	if err := w.locate(ctx, &l, c); err != nil {
		return none, err
	}
	files, err := w.Manifests(ctx, commit)
	if err != nil {
		return none, err
	}
	l.Accepted = files
	if c.holder != nil {
		l.Accepted, err = c.holder.accepted(ctx, head)
	}
	return l.Plan(files, missing), err
}

// Install implements [judge.Checkout]. Every checkout that is filled from now on gets the packages of its
// lockfiles, even if those are the user's, who may not have installed them. Python's are not among them.
func (v *verifierCheckout) Install(ctx context.Context) (bool, error) {
	w := v.w
	if w.Packages.Run == nil || w.installsMissing.Load() {
		return false, nil
	}
	users, err := w.UsersManifests(ctx)
	if err != nil {
		return false, err
	}
	l := lockfiles.Checkout{Prefix: w.Store.Prefix(), Users: users, Accepted: users}
	if l.Plan(users, true).IsEmpty() {
		return false, nil
	}
	w.installsMissing.Store(true)
	return true, nil
}

// lockfileAdvice returns the end of the feedback on conflicts, which spares a worker the reading of a lockfile.
func (w *Workspace) lockfileAdvice(conflicts []string) string {
	if w.Packages.Run == nil || !slices.ContainsFunc(conflicts, lockfiles.IsLockfile) {
		return ""
	}
	return " Leave a lockfile as it is, since muster makes that again from the manifests."
}
