package isolated

import (
	"context"
	"fmt"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/verify"
)

// verify runs the verify command on commit, in a checkout that is kept for that.
func (w *Workspace) verify(ctx context.Context, commit string) (verify.Result, error) {
	if w.Verifier.Command == "" {
		return verify.Result{Verdict: changeset.VerifyNone}, nil
	}
	if w.verifying == nil {
		c, err := w.acquire(runs.Project.Verifiers)
		if err != nil {
			return verify.Result{}, err
		}
		w.verifying = c
	}
	failure, err := w.fill(ctx, w.verifying, commit, commit)
	if err != nil || failure != "" {
		return verify.Result{Verdict: changeset.VerifyFailed, Failure: failure}, err
	}
	result, err := w.Verifier.Run(ctx, w.verifying.dir)
	if err != nil || result.Failed() {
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
	if err != nil {
		return err
	}
	var rewritten []string
	for _, f := range files {
		if f.Kind != "added" {
			rewritten = append(rewritten, f.Path)
		}
	}
	if len(rewritten) > 0 {
		w.Notify(fmt.Sprintf("the verify command changes %s before it passes, and those changes are not delivered; make it only check", text.List(rewritten)))
	}
	return nil
}
