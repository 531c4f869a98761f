package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/slots"
)

// checkout is a slot that this run holds.
type checkout struct {
	slot *slots.Slot
	// top is the repository in it, and dir the project's folder there.
	top, dir string
	// quiet says that every write since the checkout was filled has been tracked.
	quiet atomic.Bool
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
		adopt(top)
	}
	return &checkout{slot: slot, top: top, dir: filepath.Join(top, filepath.FromSlash(w.Store.Prefix()))}
}

// adopt renames to top the checkout that a slot has under another name, as after a run has moved to another clone.
func adopt(top string) {
	entries, _ := os.ReadDir(filepath.Dir(top)) // a new slot has none
	if len(entries) == 2 && entries[1].Name() == entries[0].Name()+gitstore.StateSuffix {
		old := filepath.Join(filepath.Dir(top), entries[0].Name())
		_ = cmp.Or(os.Rename(old+gitstore.StateSuffix, top+gitstore.StateSuffix), os.Rename(old, top)) // otherwise the slot is filled afresh
	}
}

// release accepts nil.
func (c *checkout) release() error {
	if c == nil {
		return nil
	}
	return c.slot.Release()
}

// fill gives c the files of commit, with git's HEAD at head, and their dependencies.
// failure is that of the setup command.
func (w *Workspace) fill(ctx context.Context, c *checkout, commit, head string) (failure string, err error) {
	if err = w.Store.Checkout(ctx, c.top, commit, head); err == nil {
		err = c.mendPath()
	}
	if err != nil {
		return "", fmt.Errorf("fill a slot: %w", err)
	}
	return w.deps.Provide(ctx, c.dir, filepath.Join(c.slot.Path, "deps"), func() { c.quiet.Store(false) })
}

// mendPath makes the way from top to dir real folders. A change may have put a link there, and muster works in dir unconfined.
func (c *checkout) mendPath() error {
	path := c.top
	for name := range strings.SplitSeq(strings.TrimPrefix(c.dir, c.top), string(filepath.Separator)) {
		path = filepath.Join(path, name)
		if info, err := os.Lstat(path); err != nil || !info.IsDir() {
			if err := errors.Join(os.RemoveAll(path), os.Mkdir(path, 0o777)); err != nil {
				return err
			}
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
	mu     sync.Mutex
	place  *checkout
	commit string
	err    error
}

func (w *Workspace) viewDir() string {
	if w.restore() != nil || !w.begun.Load() { // Open reports the error
		return w.Run.Project
	}
	v := &w.view
	v.mu.Lock()
	defer v.mu.Unlock()
	if tip := w.queue.State().Tip; v.err == nil && tip != v.commit && (v.place != nil || tip != w.Record().Start) {
		if v.place == nil {
			v.place, v.err = w.acquire(runs.Project.Slots)
		}
		if v.err == nil {
			v.commit, v.err = tip, w.prepare(w.ctx, v.place, tip, w.Record().Start)
		}
	}
	if v.place == nil {
		return w.Run.Project
	}
	return v.place.dir
}

// failure says why the view could not follow the tip, which must end the run: readers would be misled.
func (v *view) failure() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.err
}
