// Package isolated is the workspace in which each writer has a private checkout, and the
// user's files change only when the run ends.
//
// A run has a tip, which starts as the user's tree. Writers start from it, their changes land
// on it through a verifying queue, and readers see it. Nothing is set up until a writer needs it.
package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/delivery"
	"github.com/muster/muster/internal/landing"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/orchestrator"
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
}

// Workspace implements [orchestrator.Workspace]. Finish must be called.
type Workspace struct {
	Config
	writers *semaphore.Weighted
	// ctx is for work that no one agent waits for. It ends with the run.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	begin func() error
	begun atomic.Bool // whether the next three fields are set
	*delivery.Change
	queue *landing.Queue
	deps  *deps.Provisioner

	verifying *checkout // used by the queue alone
	view      view

	mu sync.Mutex
	// held and shelved are changes by agent. The agents of one group share one held change.
	held     map[string]landing.Change
	heldBy   []string // the keys of held, oldest first
	shelved  map[string]landing.Change
	reported string // the failing tip that Settle last gave feedback on
	// stranded says, by agent, why a held change could not land.
	stranded map[string]string
}

// New returns the workspace of a run that ends no later than ctx.
func New(ctx context.Context, cfg Config) *Workspace {
	w := &Workspace{
		Config: cfg, writers: semaphore.NewWeighted(int64(max(1, cfg.Writers))),
		held: map[string]landing.Change{}, shelved: map[string]landing.Change{}, stranded: map[string]string{},
	}
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.begin = sync.OnceValue(w.start)
	return w
}

func (w *Workspace) start() error {
	change, start, err := delivery.Begin(w.ctx, w.State, w.Run, w.Env)
	if err != nil {
		return fmt.Errorf("take a snapshot of the project: %w; workspace.mode: inplace works without one", err)
	}
	for _, notice := range start.LeftOut {
		w.Notify(notice)
	}
	w.Deps.Project, w.Deps.Top = w.Run.Project, change.Store.Top()
	w.Change, w.deps = change, deps.New(w.Deps)
	w.queue = landing.New(landing.Config{
		Start: start.Commit, Each: w.Verifier.Each(), Merge: w.merge, Verify: w.verify, Notify: w.Notify,
		Moved: func(s landing.State) error {
			return change.Update(func(r *delivery.Record) { r.Tip, r.Verify = s.Tip, s.Result.Verdict })
		},
	})
	w.begun.Store(true)
	// It runs while the first writers think. If it fails, the first submission tries again.
	w.background.Go(func() { _ = w.queue.Baseline(w.ctx) })
	return nil
}

func (w *Workspace) merge(ctx context.Context, onto string, c landing.Change) (string, []string, error) {
	merged, err := w.Store.Merge(ctx, onto, c.Base, c.Commit, c.Message)
	return merged.Commit, merged.Conflicts, err
}

func (w *Workspace) verify(ctx context.Context, commit string) (result verify.Result, err error) {
	if w.Verifier.Command == "" {
		return verify.Result{Verdict: orchestrator.VerifyNone}, nil
	}
	if w.verifying == nil {
		if w.verifying, err = w.acquire(runs.Project.Verifiers); err != nil {
			return result, err
		}
	}
	failure, err := w.fill(ctx, w.verifying, commit, commit)
	if err != nil || failure != "" {
		return verify.Result{Verdict: orchestrator.VerifyFailed, Failure: failure}, err
	}
	if result, err = w.Verifier.Run(ctx, w.verifying.dir); err != nil || result.Failed() {
		return result, err
	}
	return result, w.warnOfRewrites(ctx, commit)
}

// warnOfRewrites tells the user if the files that passed are not the ones that land, as after a formatter's --fix.
func (w *Workspace) warnOfRewrites(ctx context.Context, commit string) error {
	after, err := w.Store.Collect(ctx, w.verifying.top, commit, nil, "verify")
	if err != nil {
		return err
	}
	files, err := w.Files(ctx, commit, after.Commit)
	var rewritten []string
	for _, f := range files {
		if f.Kind != "added" {
			rewritten = append(rewritten, f.Path)
		}
	}
	if len(rewritten) > 0 {
		w.Notify(fmt.Sprintf("the verify command changes %s before it passes, and those changes are not delivered; make it only check", text.List(rewritten)))
	}
	return err
}

// Claim implements [orchestrator.Workspace].
func (w *Workspace) Claim(c orchestrator.Claim) orchestrator.Slot { return &slot{w: w, claim: c} }

// Settle implements [orchestrator.Workspace].
func (w *Workspace) Settle(ctx context.Context) (orchestrator.Landing, error) {
	if !w.begun.Load() && (!w.Verifier.Always || w.Verifier.Command == "") {
		return orchestrator.Landing{Verify: orchestrator.VerifyNone}, nil
	}
	if err := cmp.Or(w.begin(), w.view.failure()); err != nil {
		return orchestrator.Landing{}, err
	}
	conflicts, err := w.landHeld(ctx)
	if err != nil {
		return orchestrator.Landing{}, err
	}
	state, err := w.queue.Settle(ctx)
	settled := orchestrator.Landing{Verify: state.Result.Verdict}
	if state.Result.Failed() && w.reported != state.Tip {
		w.reported, settled.Feedback = state.Tip, state.Result.Failure
	}
	settled.Feedback = strings.TrimSpace(conflicts + settled.Feedback)
	return settled, err
}

// Finish implements [orchestrator.Workspace].
func (w *Workspace) Finish(ctx context.Context, deliver bool) (d orchestrator.Delivery, err error) {
	w.cancel()
	w.background.Wait()
	if !w.begun.Load() {
		if deliver && w.Target.Patch != "" {
			return orchestrator.Delivery{To: "patch " + w.Target.Patch}, os.WriteFile(w.Target.Patch, nil, 0o666)
		}
		return d, nil
	}
	defer func() { err = errors.Join(err, w.verifying.release(), w.view.place.release(), w.Close()) }()
	state := w.queue.State()
	if deliver {
		d, err = w.Deliver(ctx, w.Target, state.Good, w.Notify)
	} else if state.Tip != w.Record().Start {
		w.Notify("nothing was delivered; muster diff shows what has landed, and muster apply takes it")
	}
	d.Patches, d.Problem = w.Patches(), cmp.Or(d.Problem, strings.Join(slices.Sorted(maps.Values(w.stranded)), "; "))
	return d, err
}
