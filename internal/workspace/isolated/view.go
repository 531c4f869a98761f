package isolated

import (
	"errors"
	"fmt"
	"sync"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/slots"
)

// view is where readers look: the user's own folder until something lands, and then a
// checkout that follows the tip. It moves only when somebody looks. If the user's folder has local edits
// that no model may see, it is a checkout from the start.
type view struct {
	mu       sync.Mutex
	checkout *checkout
	commit   string
	err      error
	// searched says that the user's folder has been searched for such edits.
	searched bool
}

// viewDir brings the view up to the tip, and returns its folder. Open reports any error.
func (w *Workspace) viewDir() string {
	if w.restore() != nil {
		return w.Run.Project
	}
	if w.Target.Onto && w.begin() != nil { // readers look at the branch, and Settle reports the error
		return w.Run.Project
	}
	w.hideLocalEdits()
	v := &w.view
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.err == nil && w.begun.Load() {
		v.err = w.moveView()
	}
	if v.checkout == nil {
		return w.Run.Project
	}
	return v.checkout.dir
}

// hideLocalEdits moves the view out of the user's folder, if that has local edits in files which git is told to overlook.
func (w *Workspace) hideLocalEdits() {
	v := &w.view
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.searched {
		return
	}
	v.searched = true
	// With too old a git, the run works in place.
	if w.Overlooks == nil || !w.Overlooks() || gitstore.Check(w.ctx) != nil {
		return
	}
	if err := w.viewSnapshot(); err != nil {
		v.err = fmt.Errorf("copy the project without the edits that git is told to overlook: %w", err)
	}
}

// viewSnapshot fills the view with a snapshot, if that leaves out any edits. It begins no round, since there may be no writer.
func (w *Workspace) viewSnapshot() (err error) {
	c, err := delivery.OpenStore(w.ctx, w.State, w.Run, w.Env, w.Hide...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	store := c.Store
	snapshot, err := store.Snapshot(w.ctx)
	if err != nil {
		return err
	}
	aside, err := store.StartFrom(w.ctx, snapshot.Commit)
	if err != nil || len(aside.Edited) == 0 {
		return err
	}
	user := gitstore.UserState{Start: snapshot.Commit, Head: snapshot.Head, Branch: snapshot.Branch}
	user.Index, err = store.RecordIndex(w.ctx, snapshot)
	if err != nil {
		w.Notify(gitstore.ShownAsCommitted(err))
	}
	slot, err := slots.Acquire(w.State.Project(w.Run.Project).Slots())
	if err != nil {
		return err
	}
	w.view.checkout = checkoutOf(store, slot)
	return store.CheckoutAs(w.ctx, w.view.checkout.top, snapshot.Commit, snapshot.Commit, user)
}

// moveView fills the view with the tip, unless it shows that already. The caller holds the view's lock.
func (w *Workspace) moveView() error {
	v := &w.view
	tip := w.queue.State().Tip
	start := w.Record().Start
	projectIsTip := v.checkout == nil && tip == start && !w.Target.Onto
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
