// Package isolated is the workspace in which each writer has a private checkout, and the
// user's files change only when the run ends.
//
// A run has a tip, which starts as the user's tree. Writers start from it, their changes land
// on it through a verifying queue, and readers see it. Nothing is set up until a writer needs it.
//
// All that must outlive the process is in the run's [delivery.Record], and each decision is one write of it.
package isolated

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/judge"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/internal/workspace/lockfiles"
	"github.com/muster/muster/internal/workspace/treelock"
	"github.com/muster/muster/internal/workspace/verify"
)

// Config describes one run's workspace.
type Config struct {
	State runs.State
	Run   runs.Run
	// Env is the environment of git.
	Env      []string
	Verifier verify.Verifier
	// Advisers say what the user meant. Their Notify, Answers and Keep are filled in.
	Advisers judge.Advisers
	// Afresh sets aside the verdicts of earlier processes.
	Afresh bool
	// Hide is the setting sandbox.hide.
	Hide []string
	// Overlooks, if set, reports whether git is told to overlook some file that the user has.
	Overlooks func() bool
	// Deps gives slots their ignored files. Its Project, Top and Ignored are filled in.
	Deps deps.Spec
	// Packages runs package managers when a manifest changes.
	Packages lockfiles.Runner
	// Writers is how many writers may hold a slot at once.
	Writers int
	Target  delivery.Target
	// Commits has a delivery to the working tree committed too. Request is [delivery.Change.Request].
	Commits bool
	Request func(delivery.Step) string
	Autorun delivery.Autorun
	Notify  func(text string)
	// FollowUp says that a finished run has got a new message. If the user has had all
	// its work, it goes on from the user's files as they are now.
	FollowUp bool
	// LandsElsewhere says that the landing queue is in another process. A submission that
	// needs it gets [changeset.ErrPending], and its task is left for [Workspace.ExportTasks].
	LandsElsewhere bool
	// DeliversElsewhere says that the project's folder is only a copy, and that another process delivers the change.
	DeliversElsewhere bool
}

// Workspace implements [changeset.Workspace]. Finish or Release must be called.
type Workspace struct {
	Config
	writers *semaphore.Weighted
	// ctx is for work that no one agent waits for. It ends with the run.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	// interrupted is closed when the run is stopped from outside, unlike ctx, which Finish ends too.
	interrupted <-chan struct{}

	// restore takes up the record of an earlier process, if there is one. begin does that too,
	// and then prepares for writers. Each does its work once.
	restore, begin func() error
	// begun says that Change, queue and deps are set. restore may set Change alone.
	begun atomic.Bool
	*delivery.Change
	queue *landing.Queue
	turns turns
	deps  *deps.Provisioner
	// installsMissing is set by [verifierCheckout.Install].
	installsMissing atomic.Bool

	// judge and its checkouts are used only by whoever has the queue's turn.
	judge     *judge.Judge
	verifiers []*verifierCheckout
	generated generatedFiles
	view      view

	mu sync.Mutex
	// onLanding has, by agent, what else changes in the record when its waiting change lands.
	onLanding map[string]func(*delivery.Record)
	// markTold, if set, is the edit which records that Settle's latest feedback has arrived.
	markTold func(*delivery.Record)
}

// New returns the workspace of a run that ends no later than ctx. It goes on from the run's record, if there is one.
func New(ctx context.Context, cfg Config) *Workspace {
	w := &Workspace{
		Config:      cfg,
		writers:     semaphore.NewWeighted(int64(max(1, cfg.Writers))),
		interrupted: ctx.Done(),
		generated:   generatedFiles{known: make(chan struct{})},
		onLanding:   map[string]func(*delivery.Record){},
	}
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.restore = sync.OnceValue(w.reopen)
	w.begin = sync.OnceValue(w.start)
	return w
}

// Open is [New] for a run that has a record, which it takes up at once.
func Open(ctx context.Context, cfg Config) (*Workspace, error) {
	w := New(ctx, cfg)
	if err := w.restore(); err != nil {
		return nil, errors.Join(err, w.Release())
	}
	return w, nil
}

// start takes a snapshot of the user's files, unless the record has a round under way.
func (w *Workspace) start() error {
	if err := w.restore(); err != nil {
		return err
	}
	if w.begun.Load() {
		return nil
	}
	var snapshot gitstore.Snapshot
	var err error
	if w.Change == nil {
		w.Change, snapshot, err = w.Target.Begin(w.ctx, w.State, w.Run, w.Env, w.Hide...)
	} else {
		snapshot, err = w.NextRound(w.ctx)
		err = w.Explain(w.ctx, err)
	}
	if err != nil {
		return fmt.Errorf("take a snapshot of the project: %w; workspace.mode: inplace works without one", err)
	}
	for _, notice := range snapshot.LeftOut {
		w.Notify(notice)
	}
	w.activate()
	return nil
}

// activate starts the landing queue from where the record stands.
func (w *Workspace) activate() {
	w.Change.Autorun = w.Config.Autorun
	w.Change.Request = w.Config.Request
	w.Waiter = treelock.Waiter{Notify: w.Notify, GiveUp: w.interrupted}
	r := w.Record()
	reached := landing.State{Tip: r.Tip, Good: r.Good}
	switch {
	case w.Afresh || r.Verifier != w.verifierDigest(): // what passed under other settings may not pass now
		reached.Good = r.Start
	case r.Verify != changeset.VerifyFailed: // the user may have put right what caused a failure
		reached.Result = verify.Result{Verdict: r.Verify}
	}
	forVerdicts, spares := w.newVerifiers()
	w.judge = judge.New(judge.Config{
		Verifier: w.Verifier,
		Store:    w.Store,
		Start:    r.Start,
		Checkout: forVerdicts,
		Spares:   spares,
		Advisers: w.advisers(r),
	})
	w.Deps.Project = w.Run.Project
	w.Deps.Top = w.Store.Top()
	w.Deps.Ignored = w.Store.IgnoredPaths
	w.deps = deps.New(w.Deps)
	w.queue = landing.New(landing.Config{
		Start:    r.Start,
		Reached:  reached,
		Each:     w.Verifier.Each(),
		Parallel: w.Verifier.Parallel,
		// With rules, a change waits only for the commands that it concerns.
		NoBaseline: len(w.Verifier.Rules) > 0,
		Merge:      w.merge,
		Verify:     w.verify,
		Moved:      w.recordMove,
		Notify:     w.Notify,
	})
	w.begun.Store(true)
	w.background.Go(w.runBaseline)
}

func (w *Workspace) advisers(r delivery.Record) judge.Advisers {
	a := w.Advisers
	a.Notify = w.Notify
	a.Answers = r.Answers
	a.Keep = func(answers judge.Answers) error {
		return w.Update(func(r *delivery.Record) { r.Answers = answers })
	}
	return a
}

// verifierDigest stands for the settings that a verdict depends on.
func (w *Workspace) verifierDigest() string {
	v := w.Verifier
	settings := fmt.Sprintf("%q %q %q %t %t %q %q", v.Command, v.Rules, v.Protect, v.Strict, v.AllowKnown, w.Deps.Setup, w.Deps.Copy)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(settings)))
}

// recordMove records the queue's new state, and the answers of the changes that landed, in one write.
func (w *Workspace) recordMove(s landing.State, landed []landing.Change) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Update(func(r *delivery.Record) {
		r.Tip = s.Tip
		r.Good = s.Good
		r.Verify = s.Result.Verdict
		r.Failure = s.Result.Failure
		r.Verifier = w.verifierDigest()
		r.Confirmed = delivery.Confirmed{}
		for _, c := range landed {
			w.onLanding[c.Agent](r)
		}
	})
}

// A queueMethod is [landing.Queue.Submit] or [landing.Queue.Force].
type queueMethod func(context.Context, landing.Change) (landing.Verdict, error)

// land hands c to one of the queue's methods. If it lands, edit is part of the write that moves the tip.
func (w *Workspace) land(ctx context.Context, method queueMethod, c landing.Change, edit func(*delivery.Record)) (landing.Verdict, error) {
	w.mu.Lock()
	w.onLanding[c.Agent] = edit
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.onLanding, c.Agent)
	}()
	return method(ctx, c)
}

func (w *Workspace) merge(ctx context.Context, onto string, c landing.Change) (string, []string, error) {
	merged, err := w.Store.Merge(ctx, onto, c.Base, c.Commit, c.Message)
	return merged.Commit, merged.Conflicts, err
}

// Claim implements [changeset.Workspace].
func (w *Workspace) Claim(c changeset.Claim) changeset.Slot { return &slot{w: w, claim: c} }
