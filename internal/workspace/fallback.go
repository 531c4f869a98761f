// Package workspace chooses between the workspaces of its subpackages.
package workspace

import (
	"context"
	"errors"
	"sync"

	"github.com/muster/muster/changeset"
)

// Fallback is Preferred unless that turns out to be unusable. It finds out only when a
// writer comes, so that a run without one pays nothing. A run that has used one of
// the two before stays with it.
type Fallback struct {
	Preferred, Otherwise changeset.Workspace
	// Usable is called once at most.
	Usable func() bool
	// Always says that Settle needs the workspace even if no writer came.
	Always bool

	mu sync.Mutex
	// checkedRecords says that both were asked whether the run has used them.
	checkedRecords bool
	decided        bool
	usesOtherwise  bool
}

// recorded reports whether an earlier process of the run has used w.
func recorded(w changeset.Workspace) bool {
	r, ok := w.(interface{ Recorded() bool })
	return ok && r.Recorded()
}

// choose returns the workspace to use. It asks Usable only if the workspace is needed and nothing is decided yet.
func (f *Fallback) choose(needed bool) changeset.Workspace {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.checkedRecords {
		f.checkedRecords = true
		f.usesOtherwise = recorded(f.Otherwise)
		f.decided = f.usesOtherwise || recorded(f.Preferred)
	}
	if needed && !f.decided {
		f.decided = true
		f.usesOtherwise = !f.Usable()
	}
	if f.usesOtherwise {
		return f.Otherwise
	}
	return f.Preferred
}

// Claim implements [changeset.Workspace].
func (f *Fallback) Claim(c changeset.Claim) changeset.Slot { return f.choose(c.Writes).Claim(c) }

// Ready implements [changeset.Preparer].
func (f *Fallback) Ready(ctx context.Context) error {
	if p, ok := f.choose(true).(changeset.Preparer); ok {
		return p.Ready(ctx)
	}
	return nil
}

// Settle implements [changeset.Workspace].
func (f *Fallback) Settle(ctx context.Context) (changeset.Landing, error) {
	return f.choose(f.Always).Settle(ctx)
}

// Finish implements [changeset.Workspace].
func (f *Fallback) Finish(ctx context.Context, deliver bool) (changeset.Delivery, error) {
	f.choose(false)
	d, err := f.Preferred.Finish(ctx, deliver)
	if !f.usesOtherwise {
		return d, err
	}
	d, otherErr := f.Otherwise.Finish(ctx, deliver)
	return d, errors.Join(err, otherErr)
}
