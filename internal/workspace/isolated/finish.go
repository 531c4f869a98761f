package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
)

// Settle implements [changeset.Workspace].
func (w *Workspace) Settle(ctx context.Context) (changeset.Landing, error) {
	unverified := changeset.Landing{Verify: changeset.VerifyNone}
	if err := w.restore(); err != nil {
		return unverified, err
	}
	verifiesAlways := w.Verifier.Always && len(w.Verifier.Commands()) > 0
	if !w.begun.Load() && !verifiesAlways && !w.Target.Onto {
		return unverified, nil
	}
	if err := w.begin(); err != nil {
		return changeset.Landing{}, err
	}
	if err := w.acknowledge(); err != nil {
		return changeset.Landing{}, err
	}
	if err := w.view.failure(); err != nil {
		return changeset.Landing{}, err
	}
	if err := w.landHeld(ctx); err != nil {
		return changeset.Landing{}, err
	}
	state, err := w.settleTip(ctx)
	if err != nil {
		return changeset.Landing{}, err
	}

	r := w.Record()
	feedback := r.Untold
	// No agent can see the user's later edits.
	if state.Result.Failed() && r.Reported != state.Tip && r.Confirmed.Clash == "" {
		feedback = append(slices.Clip(feedback), state.Result.Failure)
	}
	if len(feedback) > 0 {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.markTold = func(r *delivery.Record) {
			r.Reported = state.Tip
			r.Untold = nil
		}
	}
	l := changeset.Landing{Verify: state.Result.Verdict, Feedback: strings.TrimSpace(strings.Join(feedback, "\n"))}
	if len(r.Confirmed.Evidence.Lines()) > 0 {
		l.Evidence = &r.Confirmed.Evidence
	}
	return l, nil
}

// acknowledge is called when the run goes on after Settle. Until then its feedback may be
// lost with the process, so the Settle of a resumed run would give it again.
func (w *Workspace) acknowledge() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	markTold := w.markTold
	if markTold == nil {
		return nil
	}
	w.markTold = nil
	return w.Update(markTold)
}

// Finish implements [changeset.Workspace].
func (w *Workspace) Finish(ctx context.Context, deliver bool) (d changeset.Delivery, err error) {
	defer func() { err = errors.Join(err, w.Release()) }()
	w.cancel()
	if err := w.restore(); err != nil {
		return changeset.Delivery{}, err
	}
	w.background.Wait()
	if !w.begun.Load() {
		d, err = w.finishUnused(deliver)
		if deliver && err == nil {
			d.Problem = w.commitDelivered(ctx)
		}
		return d, err
	}

	unclaimedErr := w.keepUnclaimed(deliver)
	if deliver {
		d, err = w.DeliverOnce(ctx, w.Target, w.queue.State().Good, w.Notify)
		if err == nil && d.Problem == "" {
			d.Problem = w.commitDelivered(ctx)
		}
	} else {
		d = w.Stop(w.Notify)
	}
	d.Patches = w.Patches()
	stranded := strings.Join(slices.Sorted(maps.Values(w.Record().Stranded)), "; ")
	d.Problem = cmp.Or(d.Problem, w.Record().Confirmed.Clash, stranded, w.lacking(ctx))
	return d, errors.Join(err, unclaimedErr)
}

// commitDelivered commits what the user's files hold of the run, if they have asked for that. It returns what went wrong, or "".
func (w *Workspace) commitDelivered(ctx context.Context) (problem string) {
	if !w.Commits || w.Change == nil {
		return ""
	}
	w.Change.Request = w.Config.Request
	made, err := w.CommitWhereBegun(ctx, w.Notify)
	return w.ReportCommits(made, err, w.Notify)
}

// lacking says which files of the accepted changes are not in the tip, or returns "".
func (w *Workspace) lacking(ctx context.Context) string {
	r := w.Record()
	var problems []string
	for _, kept := range r.Lacking {
		// A later task may have made one again, and smaller.
		paths := slices.DeleteFunc(slices.Clone(kept.Paths), func(path string) bool { return w.Store.Has(ctx, r.Tip, path) })
		if len(paths) > 0 {
			problems = append(problems, fmt.Sprintf("the change lacks %s, which muster could not carry; take it from %s", text.List(w.RelativeAll(paths)), kept.Folder))
		}
	}
	return strings.Join(slices.Compact(problems), "; ")
}

// finishUnused ends a round that had no writer. A patch is written all the same, so that a script does not find an old one.
func (w *Workspace) finishUnused(deliver bool) (changeset.Delivery, error) {
	var d changeset.Delivery
	if w.Change != nil {
		d.Patches = w.Patches()
	}
	if !deliver || w.Target.Patch == "" {
		return d, nil
	}
	d.To = "patch " + w.Target.Patch
	d.Target = changeset.Target{Patch: w.Target.Patch}
	return d, delivery.WritePatch(w.Run, w.Target.Patch, nil, w.Notify)
}

// Release ends the workspace in place of Finish. It gives back the checkouts and the store, and neither saves nor delivers anything.
func (w *Workspace) Release() error {
	w.cancel()
	w.background.Wait()
	if w.Change == nil {
		return w.view.checkout.release()
	}
	return errors.Join(w.releaseVerifiers(), w.view.checkout.release(), w.Close())
}
