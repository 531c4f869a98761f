package isolated

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/judge"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/internal/workspace/verify"
)

func (w *Workspace) verify(ctx context.Context, t landing.Trial) (verify.Result, error) {
	if !w.Verifier.Active() {
		return verify.Result{Verdict: changeset.VerifyNone}, nil
	}
	return w.judge.Verify(ctx, judge.Change(t))
}

// Baselines says what the project's commands do before any change.
func (w *Workspace) Baselines(ctx context.Context) (baselines []judge.Baseline, err error) {
	if err := w.begin(); err != nil {
		return nil, err
	}
	err = w.queue.Review(ctx, func(s landing.State) (landing.State, error) {
		baselines, err = w.judge.Baselines(ctx)
		return s, err
	})
	return baselines, err
}

// Ready implements [changeset.Preparer].
func (w *Workspace) Ready(ctx context.Context) error {
	if len(w.Verifier.Commands()) == 0 {
		return nil
	}
	if err := w.begin(); err != nil || w.queue.State().Result.Verdict == changeset.VerifyPassed {
		return err
	}
	baselines, err := w.Baselines(ctx)
	for _, b := range baselines {
		if b.Hopeless {
			err = errors.Join(err, fmt.Errorf("%w, so the batch stops: %s", changeset.ErrCannotVerify, b.Problem))
		}
	}
	return err
}

// verifierCheckout implements [judge.Checkout] with a checkout in which nothing else runs.
type verifierCheckout struct {
	w *Workspace
	// checkout is nil until it is first filled.
	checkout *checkout
}

// newVerifiers returns the checkout for verdicts, and then those for the commands that run ahead.
// There are as many of those as may run at once, since the one whose verdict is due may still be in its spare.
func (w *Workspace) newVerifiers() (main judge.Checkout, spares []judge.Checkout) {
	if len(w.verifiers) == 0 {
		w.verifiers = append(w.verifiers, &verifierCheckout{w: w})
	}
	for w.Verifier.Parallel > 1 && len(w.verifiers) <= w.Verifier.Parallel {
		w.verifiers = append(w.verifiers, &verifierCheckout{w: w})
	}
	for _, v := range w.verifiers[1:] {
		spares = append(spares, v)
	}
	return w.verifiers[0], spares
}

func (w *Workspace) releaseVerifiers() (err error) {
	w.judge.Close()
	for _, v := range w.verifiers {
		err = errors.Join(err, v.checkout.release())
	}
	return err
}

func (v *verifierCheckout) Fill(ctx context.Context, commit string) (dir, failure string, err error) {
	if v.checkout == nil {
		v.checkout, err = v.w.acquire(runs.Project.Verifiers)
		if err != nil {
			return "", "", err
		}
		v.checkout.forCheck = true
	}
	failure, err = v.w.fill(ctx, v.checkout, commit, commit)
	return v.checkout.dir, failure, err
}

func (v *verifierCheckout) Collect(ctx context.Context, commit string) (string, error) {
	collected, err := v.w.Store.Collect(ctx, v.checkout.top, commit, nil, "Record what the verify command left")
	return collected.Commit, err
}

func (v *verifierCheckout) Lacking(ctx context.Context) ([]string, error) {
	w := v.w
	top := w.Store.Top()
	ignored, err := w.Store.IgnoredPaths(ctx, top)
	return slices.DeleteFunc(ignored, func(name string) bool {
		private := w.Deps.Private != nil && w.Deps.Private(filepath.Join(top, name))
		return private || w.deps.Provides(strings.TrimSuffix(name, "/"))
	}), err
}

func (v *verifierCheckout) Borrow(ctx context.Context, paths []string) error {
	return deps.Copy(ctx, v.w.Store.Top(), v.checkout.top, paths)
}

func (v *verifierCheckout) Provide(paths []string) {
	v.w.deps.Include(paths...)
	v.w.generated.add(paths)
}

// maxBaselineWait is how long the first commands wait to learn whether they need a generated file.
const maxBaselineWait = time.Minute

// generatedFiles are the ignored source files that the baseline has shown the check to need.
type generatedFiles struct {
	// known is closed once they are, or need not be waited for.
	known chan struct{}
	mu    sync.Mutex
	paths []string
}

func (g *generatedFiles) add(paths []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.paths = slices.Concat(g.paths, paths)
}

// runBaseline verifies the first tip while the first writers think. If that fails, the first submission tries again.
func (w *Workspace) runBaseline() {
	release := sync.OnceFunc(func() { close(w.generated.known) })
	defer release()
	if !w.Verifier.Each() || w.queue.State().Result.Verdict != "" {
		return
	}
	lacking, _ := w.verifiers[0].Lacking(w.ctx) // the baseline meets the same error, if it matters
	if !slices.ContainsFunc(lacking, judge.MayBeGenerated) {
		release()
	}
	defer time.AfterFunc(maxBaselineWait, release).Stop()
	_ = w.queue.Baseline(w.ctx)
}

// addGenerated gives a checkout the generated files that were found to be needed after it was filled.
func (w *Workspace) addGenerated(ctx context.Context, c *checkout) error {
	g := &w.generated
	select {
	case <-g.known:
	case <-ctx.Done():
		return ctx.Err()
	}
	g.mu.Lock()
	missing := slices.DeleteFunc(slices.Clone(g.paths), func(name string) bool { return ondisk.Exists(filepath.Join(c.top, name)) })
	g.mu.Unlock()
	return deps.Copy(ctx, w.Store.Top(), c.top, missing)
}
