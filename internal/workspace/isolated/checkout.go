package isolated

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/slots"
)

// checkout is a slot that this run holds.
type checkout struct {
	slot *slots.Slot
	// top is the repository in it, and dir the project's folder there.
	top, dir string
	// tracked says that every write since the checkout was filled has been announced.
	tracked atomic.Bool
	// holder is the task that works in it, if any does.
	holder *slot
}

func (w *Workspace) acquire(pool func(runs.Project) string) (*checkout, error) {
	slot, err := slots.Acquire(pool(w.State.Project(w.Run.Project)))
	if err != nil {
		return nil, fmt.Errorf("get a slot: %w", err)
	}
	return w.checkoutIn(slot), nil
}

func (w *Workspace) checkoutIn(slot *slots.Slot) *checkout {
	// Some build tools name things after the folder.
	top := filepath.Join(slot.Path, "tree", filepath.Base(w.Store.Top()))
	if _, err := os.Lstat(top); err != nil {
		renameOldCheckout(top)
	}
	return &checkout{slot: slot, top: top, dir: filepath.Join(top, filepath.FromSlash(w.Store.Prefix()))}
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

// fill gives c the files of commit, with git's HEAD at head, and their dependencies.
// It removes the ignored files that commands have left. failure is that of the setup command.
func (w *Workspace) fill(ctx context.Context, c *checkout, commit, head string) (failure string, err error) {
	clean := w.Store.IsClean(c.top) // the checkout removes the mark
	if err := w.checkOut(ctx, c, commit, head); err != nil {
		return "", fmt.Errorf("fill a slot: %w", err)
	}
	tree, err := w.Store.Tree(ctx, commit)
	if err != nil {
		return "", fmt.Errorf("fill a slot: %w", err)
	}
	installation, err := w.installation(ctx, c, commit, head)
	if err != nil {
		return "", fmt.Errorf("fill a slot: %w", err)
	}
	return w.deps.Provide(ctx, deps.Checkout{
		Top:            c.top,
		State:          c.stamps(),
		Tree:           tree,
		Clean:          clean,
		BeforeSetup:    func() { c.tracked.Store(false) },
		Installation:   installation,
		WithoutChanges: w.withoutChanges(c, commit, head),
	})
}

func (w *Workspace) checkOut(ctx context.Context, c *checkout, commit, head string) error {
	if err := w.Store.Checkout(ctx, c.top, commit, head); err != nil {
		return err
	}
	return c.ensureRealFolders()
}

// ensureRealFolders makes each step from top to dir a real folder. A change may have put a link there, and muster works in dir unconfined.
func (c *checkout) ensureRealFolders() error {
	path := c.top
	for name := range strings.SplitSeq(strings.TrimPrefix(c.dir, c.top), string(filepath.Separator)) {
		path = filepath.Join(path, name)
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			continue
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		if err := os.Mkdir(path, 0o777); err != nil {
			return err
		}
	}
	return nil
}

// prepare is fill for an agent, who can still work if setup fails.
func (w *Workspace) prepare(ctx context.Context, c *checkout, commit, head string) error {
	failure, err := w.fill(ctx, c, commit, head)
	if failure != "" {
		w.Notify(failure)
	}
	return err
}

// view is where readers look: the user's own folder until something lands, and then a
// checkout that follows the tip. It moves only when somebody looks.
type view struct {
	mu       sync.Mutex
	checkout *checkout
	commit   string
	err      error
}

// viewDir brings the view up to the tip, and returns its folder. Open reports any error.
func (w *Workspace) viewDir() string {
	if w.restore() != nil || !w.begun.Load() {
		return w.Run.Project
	}
	v := &w.view
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.err == nil {
		v.err = w.moveView()
	}
	if v.checkout == nil {
		return w.Run.Project
	}
	return v.checkout.dir
}

// moveView fills the view with the tip, unless it shows that already. The caller holds the view's lock.
func (w *Workspace) moveView() error {
	v := &w.view
	tip := w.queue.State().Tip
	start := w.Record().Start
	projectIsTip := v.checkout == nil && tip == start
	if projectIsTip || tip == v.commit {
		return nil
	}
	if v.checkout == nil {
		c, err := w.acquire(runs.Project.Slots)
		if err != nil {
			return err
		}
		v.checkout = c
	}
	v.commit = tip
	return w.prepare(w.ctx, v.checkout, tip, start)
}

// failure says why the view could not follow the tip, which must end the run: readers would be misled.
func (v *view) failure() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.err
}
