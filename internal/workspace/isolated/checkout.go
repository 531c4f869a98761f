package isolated

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/slots"
)

// treeFolder is the folder of a slot that holds its repository.
const treeFolder = "tree"

// checkout is a slot that this run holds.
type checkout struct {
	slot *slots.Slot
	// top is the repository in it, and dir the project's folder there.
	top, dir string
	// tracked says that every write since the checkout was filled has been announced.
	tracked atomic.Bool
	// holder is the task that works in it, if any does.
	holder *slot
	// forCheck says that only a check runs in it, and so it may have the user's private files and local edits.
	forCheck bool
}

func (w *Workspace) acquire(pool func(runs.Project) string) (*checkout, error) {
	slot, err := slots.Acquire(pool(w.State.Project(w.Run.Project)))
	if err != nil {
		return nil, fmt.Errorf("get a slot: %w", err)
	}
	return checkoutOf(w.Store, slot), nil
}

func checkoutOf(store *gitstore.Store, slot *slots.Slot) *checkout {
	// Some build tools name things after the folder.
	top := filepath.Join(slot.Path, treeFolder, filepath.Base(store.Top()))
	if _, err := os.Lstat(top); err != nil {
		renameOldCheckout(top)
	}
	return &checkout{slot: slot, top: top, dir: filepath.Join(top, filepath.FromSlash(store.Prefix()))}
}

// renameOldCheckout moves to top the checkout that a slot has under another name, as after a run has
// moved to another clone. If that fails, the slot is filled afresh.
func renameOldCheckout(top string) {
	entries, _ := os.ReadDir(filepath.Dir(top)) // a new slot has none
	if len(entries) != 2 || entries[1].Name() != entries[0].Name()+gitstore.StateSuffix {
		return
	}
	old := filepath.Join(filepath.Dir(top), entries[0].Name())
	_ = os.Rename(old+gitstore.StateSuffix, top+gitstore.StateSuffix)
	_ = os.Rename(old, top)
}

// release accepts nil.
func (c *checkout) release() error {
	if c == nil {
		return nil
	}
	return c.slot.Release()
}

// fill gives c the files of commit, for a task that began at head, and their dependencies.
// It removes the ignored files that commands have left. failure is that of the setup command.
func (w *Workspace) fill(ctx context.Context, c *checkout, commit, head string) (failure string, err error) {
	clean := w.Store.IsClean(c.top) // the checkout removes the mark
	aside, err := w.checkOut(ctx, c, commit, head)
	if err != nil {
		return "", fmt.Errorf("fill a slot: %w", err)
	}
	needs, err := w.needs(ctx, c, commit, head)
	if err != nil {
		return "", fmt.Errorf("fill a slot: %w", err)
	}
	needs.Clean = clean
	needs.Changed = func(ctx context.Context) ([]string, error) {
		changed, err := w.Store.ChangedPaths(ctx, w.Record().Start, commit)
		return slices.Concat(changed, aside.Delivered), err
	}
	needs.Unignored = aside.Dependencies
	failure, err = w.deps.Provide(ctx, needs)
	if w.lendsToSetup(c) {
		err = errors.Join(err, w.takeBack(ctx, c, commit, aside))
		aside = gitstore.Aside{}
	}
	if err != nil {
		return "", err
	}
	// If the change ignores a private file, it has just been removed as a leftover.
	swept := slices.DeleteFunc(slices.Clone(aside.Private), func(name string) bool { return ondisk.Exists(filepath.Join(c.top, name)) })
	if err := deps.Copy(ctx, w.Store.Top(), c.top, swept); err != nil {
		return "", err
	}
	return failure, w.Store.SetProvided(c.top, slices.Concat(deps.Provided(c.stamps()), aside.Private, aside.Edited))
}

// lendsToSetup reports whether c is for an agent, and has the private files until the setup command is done.
func (w *Workspace) lendsToSetup(c *checkout) bool { return !c.forCheck && w.Deps.Setup != "" }

// takeBack leaves c, which has the files of commit, without the private files and the tokens that the setup command was lent.
func (w *Workspace) takeBack(ctx context.Context, c *checkout, commit string, lent gitstore.Aside) error {
	root, err := os.OpenRoot(c.top)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range lent.Private {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	for _, name := range lent.Edited {
		if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() { // a change has removed it
			continue
		}
		content, _ := w.Store.ReadFile(ctx, commit, name) // if commit lacks it, it is left empty
		if err := root.WriteFile(name, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// checkOut gives c the files of commit, and if it is for a check or for setup, the user's private files. A check gets all local edits too.
// It returns what the snapshot has set aside, as far as c is to have that.
func (w *Workspace) checkOut(ctx context.Context, c *checkout, commit, head string) (gitstore.Aside, error) {
	start := w.Record().Start
	aside, err := w.Store.StartFrom(ctx, start)
	if err != nil {
		return aside, err
	}
	user := w.Record().UserState()
	if c.forCheck { // as in CI, what it checks is committed, so that git diff --exit-code reports only what the check has changed
		user = gitstore.UserState{}
	}
	if err := w.Store.CheckoutAs(ctx, c.top, commit, head, user); err != nil {
		return aside, err
	}
	if !c.forCheck && !w.lendsToSetup(c) {
		return gitstore.Aside{Dependencies: aside.Dependencies, Delivered: aside.Delivered}, nil
	}
	if w.lendsToSetup(c) {
		aside.Edited = aside.Settings // a build would carry the other edits into what the agent reads
	}
	if err := w.Store.AddLocalEdits(ctx, c.top, start, commit, aside.Edited); err != nil {
		return aside, fmt.Errorf("give the check your local edits: %w", err)
	}
	aside.Private = slices.DeleteFunc(slices.Clone(aside.Private), func(name string) bool {
		isCredential := w.Deps.Private != nil && w.Deps.Private(filepath.Join(w.Store.Top(), name))
		return isCredential || w.Store.Has(ctx, commit, name)
	})
	return aside, deps.Copy(ctx, w.Store.Top(), c.top, aside.Private)
}

// needs returns what the dependencies of c are chosen by, once it has the files of commit.
func (w *Workspace) needs(ctx context.Context, c *checkout, commit, head string) (needs deps.Checkout, err error) {
	needs = deps.Checkout{
		Top:         c.top,
		State:       c.stamps(),
		BeforeSetup: func() { c.tracked.Store(false) },
		Installed:   func(ctx context.Context) ([]string, error) { return w.Store.NewDependencies(ctx, c.top, commit) },
	}
	needs.Tree, err = w.Store.Tree(ctx, commit)
	if err != nil {
		return needs, err
	}
	startTree, err := w.Store.Tree(ctx, w.Record().Start)
	if err != nil {
		return needs, err
	}
	if needs.Tree != startTree {
		needs.WithoutChanges = w.withoutChanges(c, commit, head)
	}
	needs.Installation, err = w.installation(ctx, c, commit, head)
	return needs, err
}

// prepare is fill for an agent, who can still work if setup fails.
func (w *Workspace) prepare(ctx context.Context, c *checkout, commit, head string) error {
	failure, err := w.fill(ctx, c, commit, head)
	if failure != "" {
		w.Notify(failure)
	}
	return err
}
