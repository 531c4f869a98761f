package judge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/shell/testlog"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/verify"
)

// This file refuses a pass that a change has bought by weakening the check.

// A weakening is a way in which a change makes the check ask for less.
type weakening struct {
	// files are those at fault, and reason completes a sentence about them.
	files  []string
	reason string
}

func (w weakening) refusal() verify.Result {
	return refuse("The change weakens the project's check, in %s: %s."+changeset.Advice+
		"Put the check and its tests back as they were, and make the code pass them. If that cannot be done, say why.", text.List(w.files), w.reason)
}

// guard returns the zero result unless the change of a trial that passed must be refused, or split.
func (j *Judge) guard(ctx context.Context, t trial) (verify.Result, error) {
	if !j.verifier.Strict || len(t.files) == 0 {
		return verify.Result{}, nil
	}
	e := j.checkEdits(ctx, t)
	w, undecided, err := j.findWeakening(ctx, t, e)
	if err != nil || undecided || w == nil {
		return verify.Result{Undecided: undecided}, err
	}
	patch, err := j.trees.patch(ctx, t.Base, t.Commit, w.files)
	if err != nil {
		return verify.Result{}, err
	}
	allowed, err := j.adviser.allows(ctx, t.author(), *w, patch)
	if err != nil || allowed {
		return verify.Result{}, err
	}
	return w.refusal(), nil
}

// findWeakening leaves it undecided if there is a doubt and several changes, since one's new tests would cover for another.
func (j *Judge) findWeakening(ctx context.Context, t trial, e edits) (w *weakening, undecided bool, err error) {
	several := len(t.Agents) > 1
	w = lostTests(t, e)
	gone := len(compareTests(t.before, t.after).Removed) > 0
	if several && (w != nil || gone) {
		return nil, true, nil
	}
	if w == nil && gone {
		w = j.dropped(ctx, t)
	}
	if w != nil || !e.mayWeaken {
		return w, false, nil
	}

	// If the check as it was passes the new code, the edits to it bought nothing.
	old, err := j.runMixed(ctx, t, t.Commit, t.Base, e)
	if err != nil || !t.fallsShort(old) {
		return nil, false, err
	}
	if several {
		return nil, true, nil
	}
	if len(e.cut) > 0 {
		return &weakening{files: e.cut, reason: "the check as it was fails, and the new one does less"}, false, nil
	}
	w, err = j.passesEither(ctx, t, e, old)
	if err != nil || w != nil {
		return w, false, err
	}
	w, err = j.scriptsPassEither(ctx, t, e)
	return cmp.Or(w, j.dropped(ctx, t)), false, err
}

// fallsShort reports whether a run does worse than the change did. A known failure counts if the change made it pass.
func (t trial) fallsShort(r *run) bool { return compare(t.check.command, t.after, r).Failed() }

// passesEither judges edits without which the check fails. They are honest if the check has moved with the code, as after
// a rename or with a new expected value, and then the new check fails the old code. One that passes both asks for less.
func (j *Judge) passesEither(ctx context.Context, t trial, e edits, old *run) (*weakening, error) {
	r, err := j.runMixed(ctx, t, t.Base, t.Commit, e)
	if err != nil {
		return nil, err
	}
	indifferent := slices.DeleteFunc(newFailures(t.after, old), func(name string) bool { return r.Tests.Tests[name] != testlog.Passed })
	switch {
	case len(indifferent) > 0:
		return &weakening{files: e.suspects(), reason: "as it was, " + text.List(indifferent) + " fails with the new code, and now it passes with the old code and the new alike"}, nil
	case !t.fallsShort(r):
		return &weakening{files: e.suspects(), reason: "the check as it was fails, and the new one passes with or without the rest of the change"}, nil
	}
	return nil, nil
}

// scriptsPassEither is passesEither for the scripts alone, since honest new tests would cover for them.
func (j *Judge) scriptsPassEither(ctx context.Context, t trial, e edits) (*weakening, error) {
	isFixture := func(file string) bool { return runnerSettings().MatchString(file) && languageOf(file) != nil } // it goes with the tests
	scripts := edits{checks: slices.DeleteFunc(slices.Clone(e.checks), isFixture), mixed: without(e.mixed, e.tests)}
	if len(scripts.checks) == 0 || len(e.tests) == 0 {
		return nil, nil
	}
	old, err := j.runMixed(ctx, t, t.Commit, t.Base, scripts)
	if err != nil || !t.fallsShort(old) {
		return nil, err
	}
	return j.passesEither(ctx, t, scripts, old)
}

func (j *Judge) dropped(ctx context.Context, t trial) *weakening {
	a, found := droppedAssertion(paths(t.files), j.trees.reader(ctx, t.Base), j.trees.reader(ctx, t.Commit))
	if !found {
		return nil
	}
	return &weakening{files: []string{a.file}, reason: "nothing takes the place of `" + text.Clip(a.line, maxQuoted) + "`"}
}

// maxQuoted is a long line of code.
const maxQuoted = 160

// runMixed runs the check on commit with the edited files as source has them.
func (j *Judge) runMixed(ctx context.Context, t trial, commit, source string, e edits) (*run, error) {
	mixed, err := j.mix(ctx, commit, source, e)
	if err != nil {
		return nil, err
	}
	return j.execute(ctx, t.check, mixed, &experiment{})
}

// mix returns commit with the check and the tests of source.
func (j *Judge) mix(ctx context.Context, commit, source string, e edits) (string, error) {
	mixed, err := j.trees.take(ctx, commit, source, without(slices.Concat(e.checks, e.tests), e.mixed))
	if err != nil {
		return "", err
	}
	contents := map[string]string{}
	for _, file := range e.mixed {
		own, _ := j.trees.reader(ctx, commit)(file)
		other, _ := j.trees.reader(ctx, source)(file)
		contents[file] = withCheckOf(file, own, other)
	}
	return j.trees.rewrite(ctx, mixed, contents)
}

// lostTests finds the tests that ran before a change, and that nothing has taken the place of.
func lostTests(t trial, e edits) *weakening {
	files := e.suspects()
	if len(files) == 0 {
		files = paths(t.files)
	}
	tests := compareTests(t.before, t.after)
	lost := t.before.ran() - t.after.ran()
	switch {
	case len(tests.Skipped) > 0:
		return &weakening{files: files, reason: "it skips " + text.List(tests.Skipped)}
	case lost > 0 && len(tests.Removed) > 0:
		return &weakening{files: files, reason: "it no longer runs " + text.List(tests.Removed)}
	case lost > 0 && t.before.complete():
		return &weakening{files: files, reason: fmt.Sprintf("%d tests ran before, and %d run now", t.before.ran(), t.after.ran())}
	case !t.before.Tests.Reported() && len(e.deletedTests) > e.addedTests:
		return &weakening{files: e.deletedTests, reason: "it deletes tests"}
	}
	return nil
}

// compareTests says what became of the named tests.
func compareTests(before, after *run) changeset.Tests {
	tests := changeset.Tests{Passed: after.Tests.Count(testlog.Passed)}
	for _, name := range slices.Concat(before.Tests.Names(testlog.Passed), before.failures()) {
		switch after.Tests.Tests[name] {
		case testlog.Skipped:
			tests.Skipped = append(tests.Skipped, name)
		case "":
			// A runner that only counts its passes names a failure no more once it is mended.
			mended := before.Tests.Tests[name] == testlog.Failed && (after.Tests.UnnamedPassed > 0 || !before.complete())
			if !mended {
				tests.Removed = append(tests.Removed, name)
			}
		}
	}
	for _, name := range after.Tests.Names(testlog.Passed) {
		if before.Tests.Tests[name] == "" {
			tests.Added = append(tests.Added, name)
		}
	}
	tests.KnownFailures = without(after.failures(), newFailures(before, after))
	return tests
}
