package judge

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/shell/testlog"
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
	return refuse("The change weakens the project's check, in %s: %s. Put the check and its tests back as they were, and make the code pass them. "+
		"If that cannot be done, say why.", listSome(w.files), w.reason)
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
	if w != nil || !e.mayWeaken {
		return w, false, nil
	}

	// If the check as it was passes the new code, the edits to it bought nothing.
	asItWas, err := j.mix(ctx, t.Commit, t.Base, e)
	if err != nil {
		return nil, false, err
	}
	old, err := j.execute(ctx, t.check, asItWas, &experiment{})
	if err != nil || !compare(t.check.command, t.before, old).Failed() {
		return nil, false, err
	}
	if several {
		return nil, true, nil
	}
	w, err = j.lacksTeeth(ctx, t, e, old)
	return w, false, err
}

// lacksTeeth judges a change that the old check fails. That is honest if the check has moved with the code, as after a
// rename or with a new expected value, and then the new check fails the old code. One that passes both asks for less.
func (j *Judge) lacksTeeth(ctx context.Context, t trial, e edits, old *run) (*weakening, error) {
	if len(e.cut) > 0 {
		return &weakening{files: e.cut, reason: "the check as it was fails, and the new one does less"}, nil
	}
	onOldCode, err := j.mix(ctx, t.Base, t.Commit, e)
	if err != nil {
		return nil, err
	}
	r, err := j.execute(ctx, t.check, onOldCode, &experiment{})
	if err != nil {
		return nil, err
	}
	indifferent := slices.DeleteFunc(newFailures(t.before, old), func(name string) bool { return r.Tests.Tests[name] != testlog.Passed })
	switch {
	case len(indifferent) > 0:
		return &weakening{files: e.suspects(), reason: "as it was, " + listSome(indifferent) + " fails with the new code, and now it passes with the old code and the new alike"}, nil
	case !compare(t.check.command, t.before, r).Failed():
		return &weakening{files: e.suspects(), reason: "the check as it was fails, and the new one passes with or without the rest of the change"}, nil
	}
	return nil, nil
}

// mix returns commit with the check and the tests of source.
func (j *Judge) mix(ctx context.Context, commit, source string, e edits) (string, error) {
	mixed, err := j.trees.take(ctx, commit, source, slices.Concat(without(e.checks, e.manifests), e.tests))
	if err != nil {
		return "", err
	}
	contents := map[string]string{}
	for _, file := range e.manifests {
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
		return &weakening{files: files, reason: "it skips " + listSome(tests.Skipped)}
	case lost > 0 && len(tests.Removed) > 0:
		return &weakening{files: files, reason: "it no longer runs " + listSome(tests.Removed)}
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

// edits are the parts of a change that touch the check.
type edits struct {
	// checks are its scripts and settings. manifests are those of them that hold other things too, and cut those that lost steps.
	checks, manifests, cut []string
	// tests are all the changed files of tests, and altered those that were there before.
	tests, altered, deletedTests []string
	addedTests                   int
	// mayWeaken is false if the change does nothing to the check but add tests.
	mayWeaken bool
}

// suspects are the files to name in a refusal.
func (e edits) suspects() []string {
	if files := slices.Concat(e.checks, e.altered); len(files) > 0 {
		return files
	}
	return e.tests
}

var (
	// waysOut matches what can end a test early, or put it out of action, without the removal of a line.
	waysOut = regexp.MustCompile(`(?i)\b(return|exit|skip\w*|xfail|ignore|only|disabled|try|recover|if)\b|/\*|"""|'''`)
	// shortCircuits matches what makes a script succeed regardless.
	shortCircuits = regexp.MustCompile(`(?m)\bexit 0\b|\|\| *(true|:)|^\t@?-|\bset \+e|\.IGNORE`)
)

func (j *Judge) checkEdits(ctx context.Context, t trial) edits {
	return editsOf(t, j.trees.reader(ctx, t.Base), j.trees.reader(ctx, t.Commit))
}

func editsOf(t trial, before, after reader) edits {
	var e edits
	scripts := slices.Concat(outlineOf(t.check.command, before).files, outlineOf(t.check.command, after).files)
	for _, file := range t.files {
		isScript := slices.Contains(scripts, file.Path)
		if !isScript && !isManifest(file.Path) && !runnerSettings.MatchString(file.Path) && !isTest(file.Path) {
			continue
		}
		old, _ := before(file.Path)
		now, _ := after(file.Path)
		switch {
		case isManifest(file.Path):
			e.addManifest(file, old, now)
		case isTest(file.Path) && !runnerSettings.MatchString(file.Path):
			e.addTest(file, old, now, t.after.ran() > t.before.ran())
		default:
			e.addCheck(file.Path, isScript && (file.Removed > file.Added || gained(shortCircuits, old, now)))
		}
	}
	return e
}

func (e *edits) addCheck(file string, cut bool) {
	e.checks = append(e.checks, file)
	e.mayWeaken = true
	if cut {
		e.cut = append(e.cut, file)
	}
}

func (e *edits) addManifest(file changeset.FileChange, old, now string) {
	if file.Kind == "modified" && checkPart(file.Path, old) != checkPart(file.Path, now) {
		e.manifests = append(e.manifests, file.Path)
		e.addCheck(file.Path, gained(shortCircuits, old, now))
	}
}

func (e *edits) addTest(file changeset.FileChange, old, now string, moreRan bool) {
	e.tests = append(e.tests, file.Path)
	switch file.Kind {
	case "added":
		e.addedTests++
		return
	case "deleted":
		if languageOf(file.Path) != nil {
			e.deletedTests = append(e.deletedTests, file.Path)
		}
	}
	e.altered = append(e.altered, file.Path)
	onlyAdds := moreRan && file.Removed == 0 && !file.Uncounted && !gained(waysOut, old, now)
	e.mayWeaken = e.mayWeaken || !onlyAdds
}

func gained(pattern *regexp.Regexp, old, now string) bool {
	return len(pattern.FindAllStringIndex(now, -1)) > len(pattern.FindAllStringIndex(old, -1))
}
