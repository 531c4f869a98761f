package judge

import (
	"context"
	"maps"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/verify"
)

// Alone runs the project's commands on a part of a change that has been confirmed as a whole.
// It asks nobody anything, since whether that weakens the check, and whether the check sees it, has been settled.
func (j *Judge) Alone(ctx context.Context, commit string) (verify.Result, changeset.Evidence, error) {
	overall := verify.Result{Verdict: changeset.VerifyNone}
	var evidence changeset.Evidence
	files, err := j.trees.changes(ctx, j.start, commit)
	if err != nil {
		return overall, evidence, err
	}
	first, err := j.trees.store.Tree(ctx, j.start)
	if err != nil {
		return overall, evidence, err
	}
	defer maps.DeleteFunc(j.runs, func(key runKey, _ *run) bool { return key.tree != first })
	for _, command := range j.verifier.Commands(paths(files)...) {
		t, err := j.whole(ctx, command, commit)
		if err != nil {
			return overall, evidence, err
		}
		if t.after == nil {
			continue
		}
		result := compare(command, t.before, t.after)
		if !result.Failed() && t.after.Failed() && !j.verifier.AllowKnown {
			result = t.after.Result
		}
		if result.Failed() {
			return result, evidence, nil
		}
		overall = combine(overall, result)
		addEvidence(&evidence, t, j.checkEdits(ctx, t).checks, j.flaky)
	}
	return overall, evidence, nil
}
