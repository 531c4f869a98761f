// Package isolated is the workspace in which each writer has a private checkout, and the
// user's files change only when the run ends.
//
// A run has a tip, which starts as the user's tree. Writers start from it, their changes land
// on it through a verifying queue, and readers see it. Nothing is set up until a writer needs it.
//
// All that must outlive the process is in the run's [delivery.Record], and each decision is one write of it.
package isolated

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/internal/workspace/verify"
)

// Config describes one run's workspace.
type Config struct {
	State runs.State
	Run   runs.Run
	// Env is the environment of git.
	Env      []string
	Verifier verify.Verifier
	// Deps gives slots their ignored files. Its Project and Top are filled in.
	Deps deps.Spec
	// Writers is how many writers may hold a slot at once.
	Writers int
	Target  delivery.Target
	Notify  func(text string)
	// FollowUp says that a finished run has got a new message. If the user has had all
	// its work, it goes on from the user's files as they are now.
	FollowUp bool
	// Draft, if set, takes the place of the run's record.
	Draft *delivery.Change
	// Forward, if set, is given each change that would be offered to the queue, which is then reported as landed.
	Forward func(agent string, t delivery.Task, s changeset.Submission)
}

// Workspace implements [changeset.Workspace]. Finish must be called.
type Workspace struct {
	Config
	writers *semaphore.Weighted
	// ctx is for work that no one agent waits for. It ends with the run.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	// restore takes up the record of an earlier process, if any, and begin also makes ready for writers.
	restore, begin func() error
	begun          atomic.Bool // whether the next three fields are set; restore may set the first alone
	*delivery.Change
	queue *landing.Queue
	deps  *deps.Provisioner

	verifying *checkout // used by the queue alone
	view      view

	mu sync.Mutex
	// onLanding has, by agent, what else changes in the record when its waiting change lands.
	onLanding map[string]func(*delivery.Record)
	// told records that Settle's latest feedback has arrived.
	told func(*delivery.Record)
}

// New returns the workspace of a run that ends no later than ctx. It goes on from the run's record, if there is one.
func New(ctx context.Context, cfg Config) *Workspace {
	w := &Workspace{Config: cfg, writers: semaphore.NewWeighted(int64(max(1, cfg.Writers))), onLanding: map[string]func(*delivery.Record){}}
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.restore, w.begin = sync.OnceValue(w.reopen), sync.OnceValue(w.start)
	if w.Change = cfg.Draft; w.Change != nil {
		w.restore = func() error { return nil }
		w.activate()
	}
	return w
}

func (w *Workspace) start() (err error) {
	if err := w.restore(); err != nil || w.begun.Load() {
		return err
	}
	var start gitstore.Snapshot
	if w.Change == nil {
		w.Change, start, err = delivery.Begin(w.ctx, w.State, w.Run, w.Env)
	} else {
		start, err = w.NextRound(w.ctx)
	}
	if err != nil {
		return fmt.Errorf("take a snapshot of the project: %w; workspace.mode: inplace works without one", err)
	}
	for _, notice := range start.LeftOut {
		w.Notify(notice)
	}
	w.activate()
	return nil
}

// activate sets the queue going from where the record stands.
func (w *Workspace) activate() {
	r := w.Record()
	reached := landing.State{Tip: r.Tip, Good: r.Good}
	// A run may be resumed with another command, for which an old verdict says nothing.
	verifier := fmt.Sprintf("%.8x", sha256.Sum256([]byte(w.Verifier.Command)))
	if r.Verifier == verifier {
		reached.Result = verify.Result{Verdict: r.Verify, Failure: r.Failure}
	}
	w.Deps.Project, w.Deps.Top = w.Run.Project, w.Store.Top()
	w.deps = deps.New(w.Deps)
	w.queue = landing.New(landing.Config{
		Start: r.Start, Reached: reached, Each: w.Verifier.Each(), Merge: w.merge, Verify: w.verify, Notify: w.Notify,
		Moved: func(s landing.State, landed []landing.Change) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			return w.Update(func(r *delivery.Record) {
				r.Tip, r.Good, r.Verify, r.Failure, r.Verifier = s.Tip, s.Good, s.Result.Verdict, s.Result.Failure, verifier
				for _, c := range landed {
					w.onLanding[c.Agent](r)
				}
			})
		},
	})
	w.begun.Store(true)
	// It runs while the first writers think. If it fails, the first submission tries again.
	w.background.Go(func() { _ = w.queue.Baseline(w.ctx) })
}

// land hands c to one of the queue's methods. If it lands, edit is part of the write that moves the tip.
func (w *Workspace) land(ctx context.Context, by func(context.Context, landing.Change) (landing.Verdict, error), c landing.Change, edit func(*delivery.Record)) (landing.Verdict, error) {
	w.mu.Lock()
	w.onLanding[c.Agent] = edit
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.onLanding, c.Agent)
	}()
	return by(ctx, c)
}

func (w *Workspace) merge(ctx context.Context, onto string, c landing.Change) (string, []string, error) {
	merged, err := w.Store.Merge(ctx, onto, c.Base, c.Commit, c.Message)
	return merged.Commit, merged.Conflicts, err
}

// Claim implements [changeset.Workspace].
func (w *Workspace) Claim(c changeset.Claim) changeset.Slot { return &slot{w: w, claim: c} }

// Gather is [landing.Queue.Gather] for a workspace with a draft.
func (w *Workspace) Gather(ctx context.Context, n int) (release func()) {
	return w.queue.Gather(ctx, n)
}

// Stop ends the work that no agent waits for.
func (w *Workspace) Stop() { w.cancel() }

// Settle implements [changeset.Workspace].
func (w *Workspace) Settle(ctx context.Context) (changeset.Landing, error) {
	if err := w.restore(); err != nil || !w.begun.Load() && (!w.Verifier.Always || w.Verifier.Command == "") {
		return changeset.Landing{Verify: changeset.VerifyNone}, err
	}
	if err := cmp.Or(w.begin(), w.view.failure(), w.acknowledge()); err != nil {
		return changeset.Landing{}, err
	}
	if err := w.landHeld(ctx); err != nil {
		return changeset.Landing{}, err
	}
	state, err := w.queue.Settle(ctx)
	if err != nil {
		return changeset.Landing{}, err
	}
	r := w.Record()
	feedback := r.Untold
	if state.Result.Failed() && r.Reported != state.Tip {
		feedback = append(slices.Clip(feedback), state.Result.Failure)
	}
	if len(feedback) > 0 {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.told = func(r *delivery.Record) { r.Reported, r.Untold = state.Tip, nil }
	}
	return changeset.Landing{Verify: state.Result.Verdict, Feedback: strings.TrimSpace(strings.Join(feedback, "\n"))}, nil
}

// acknowledge is called when the run goes on after Settle. Until then its feedback may be
// lost with the process, so the Settle of a resumed run would give it again.
func (w *Workspace) acknowledge() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	told := w.told
	if w.told = nil; told == nil {
		return nil
	}
	return w.Update(told)
}

// Finish implements [changeset.Workspace].
func (w *Workspace) Finish(ctx context.Context, deliver bool) (d changeset.Delivery, err error) {
	w.cancel()
	err = w.restore()
	w.background.Wait()
	if w.Change != nil {
		defer func() { err = errors.Join(err, w.verifying.release(), w.view.place.release(), w.Close()) }()
	}
	if err != nil {
		return d, err
	}
	if !w.begun.Load() || w.Draft != nil {
		if w.Change != nil {
			d.Patches = w.Patches()
		}
		if deliver && w.Target.Patch != "" {
			d.To = "patch " + w.Target.Patch
			d.Target = changeset.Target(w.Target)
			err = os.WriteFile(w.Target.Patch, nil, 0o666)
		}
		return d, err
	}
	unclaimedErr := w.keepUnclaimed(deliver)
	state := w.queue.State()
	if deliver {
		d, err = w.DeliverOnce(ctx, w.Target, state.Good, w.Notify)
	} else if r := w.Record(); r.Tip != r.Start && r.Tip != r.Delivered {
		w.Notify("nothing was delivered; muster diff shows what has landed, and muster apply takes it")
	}
	d.Patches, d.Problem = w.Patches(), cmp.Or(d.Problem, strings.Join(slices.Sorted(maps.Values(w.Record().Stranded)), "; "))
	return d, errors.Join(err, unclaimedErr)
}
