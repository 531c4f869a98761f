package judge

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/verify"
)

// Confirmation is the last word on a run's whole change.
type Confirmation struct {
	Result   verify.Result
	Evidence changeset.Evidence
	// Commit is what passed. It is a child of the given one if the check rewrote files.
	Commit string
}

// Confirm judges all that has landed as one change, before it is delivered. Each part of it has passed [Judge.Verify].
func (j *Judge) Confirm(ctx context.Context, commit string) (Confirmation, error) {
	c := Confirmation{Result: verify.Result{Verdict: changeset.VerifyNone}, Commit: commit}
	files, err := j.trees.changes(ctx, j.start, commit)
	if err != nil {
		return c, err
	}
	if refusal := j.outdatesGenerated(ctx, commit, files); refusal.Failed() {
		c.Result = refusal
		return c, nil
	}
	for _, command := range j.verifier.Commands(paths(files)...) {
		result, err := j.confirmCommand(ctx, command, &c)
		if err != nil {
			return c, err
		}
		c.Result = combine(c.Result, result)
		if result.Failed() {
			c.Commit = commit
			return c, nil
		}
	}
	overlooked := slices.DeleteFunc(paths(files), func(file string) bool { return !j.verifier.Overlooks(file) })
	if len(overlooked) > 0 && len(j.verifier.Rules) > 0 {
		j.adviser.Notify("no command checked " + text.List(overlooked) + ", since no rule of verify.rules covers that, and there is no verify.command")
	}
	return c, nil
}

// usesFile matches a line that only loads a file.
var usesFile = text.Regexp(`\b(import|from|require|include|source)\b|^\. `)

// outdatesGenerated refuses a change to the code that makes an ignored file, since the check has only the user's old copy of that.
func (j *Judge) outdatesGenerated(ctx context.Context, commit string, files []changeset.FileChange) verify.Result {
	for _, generated := range j.generated {
		makes := func(line string) bool {
			return strings.Contains(line, path.Base(generated)) && !usesFile().MatchString(line)
		}
		for _, file := range files {
			code, _ := j.trees.reader(ctx, commit)(file.Path)
			if languageOf(file.Path) != nil && slices.ContainsFunc(codeLines(code), makes) {
				result := refuse("Verification failed: the change touches %s, which seems to generate %s, and the check ran on the old copy of that. "+
					"The verify command must generate it first, or workspace.copy must list it.", file.Path, j.trees.store.Relative(generated))
				result.Worse = false
				return result
			}
		}
	}
	return verify.Result{}
}

// FailureEvidence returns what is known of a commit that failed, without running anything.
func (j *Judge) FailureEvidence(ctx context.Context, commit string) (e changeset.Evidence) {
	for _, t := range j.latest {
		if t.Commit == commit && t.after != nil {
			addEvidence(&e, t, j.checkEdits(ctx, t).checks, j.flaky)
		}
	}
	return e
}

// whole runs a command on both sides of all that has changed up to commit.
func (j *Judge) whole(ctx context.Context, command, commit string) (trial, error) {
	files, err := j.trees.changes(ctx, j.start, commit)
	if err != nil {
		return trial{}, err
	}
	c := Change{Base: j.start, Commit: commit}
	t, err := j.try(ctx, command, c, files)
	if err == nil && t.after != nil && len(files) > 0 && compare(command, t.before, t.after).Failed() {
		return j.try(ctx, command, c, files) // in case a test is flaky
	}
	return t, err
}

// confirmCommand adds the evidence of one command to c, and moves c's commit to what that command leaves.
func (j *Judge) confirmCommand(ctx context.Context, command string, c *Confirmation) (verify.Result, error) {
	examined := j.judged[[2]string{j.start, c.Commit}]
	t, err := j.whole(ctx, command, c.Commit)
	if err != nil {
		return verify.Result{}, err
	}
	t, err = j.takeRewrites(ctx, t)
	if err != nil {
		return verify.Result{}, err
	}
	result, err := j.decide(ctx, t)
	if err != nil || t.after == nil {
		return result, err
	}
	c.Commit = t.Commit
	checks := j.checkEdits(ctx, t).checks
	addEvidence(&c.Evidence, t, checks, j.flaky)
	if result.Failed() {
		return result, nil
	}
	// One change may have loosened the check harmlessly, and a later one made use of that.
	if len(checks) > 0 && !examined {
		refusal, err := j.guard(ctx, t)
		if err != nil || refusal.Failed() {
			return refusal, err
		}
	}

	s, err := j.measureSight(ctx, t)
	if err != nil || s.sees == nil {
		return result, err
	}
	if c.Evidence.SeesChange == nil || !*s.sees {
		c.Evidence.SeesChange = s.sees
	}
	if len(s.unseen) == 0 {
		return result, nil
	}
	j.adviser.Notify("`" + command + "` does not depend on " + text.List(s.unseen) + ", so it says nothing about that")
	if *s.sees || !j.verifier.Strict {
		return result, nil
	}
	return blind(command, s.unseen), nil
}

func blind(command string, unseen []string) verify.Result {
	result := refuse("Verification failed: `%s` is blind to the change, since it also passes with %s broken on purpose.\n"+
		"If no test uses that code, add one. If the tests use some other copy of it, or none can be written, say so: "+
		"the user can then correct the check or set verify.strict: false, and run muster verify.", command, text.List(unseen))
	result.Worse = false // the tree is no worse for it, so later changes still answer for their own failures
	return result
}

func addEvidence(e *changeset.Evidence, t trial, checks, flaky []string) {
	e.ChecksChanged = union(e.ChecksChanged, checks)
	if !t.after.Tests.Reported() {
		return
	}
	if e.Tests == nil {
		e.Tests = &changeset.Tests{}
	}
	tests := compareTests(t.before, t.after)
	e.Tests.Passed += tests.Passed
	e.Tests.KnownFailures = union(e.Tests.KnownFailures, tests.KnownFailures)
	e.Tests.Flaky = union(e.Tests.Flaky, flaky)
	e.Tests.Removed = union(e.Tests.Removed, tests.Removed)
	e.Tests.Skipped = union(e.Tests.Skipped, tests.Skipped)
	if t.before.complete() { // otherwise they may have been there all along
		e.Tests.Added = union(e.Tests.Added, tests.Added)
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// rewritesMessage is that of the commit which a branch gets for a formatter's or a generator's work.
const rewritesMessage = "Take what the verify command rewrote"

// takeRewrites returns the trial of the files as a check such as ruff --fix left them, since those are what passed.
// A file that the check rewrites every time, such as a log, is left as it was.
func (j *Judge) takeRewrites(ctx context.Context, t trial) (trial, error) {
	if t.after == nil || len(t.files) == 0 {
		return t, nil
	}
	rewritten, err := j.rewrites(ctx, t)
	if err != nil || len(rewritten) == 0 {
		return t, err
	}
	fixed, err := j.withRewrites(ctx, t, rewritten)
	if err != nil {
		return t, err
	}
	restless, err := j.rewrites(ctx, fixed)
	if err != nil {
		return t, err
	}
	if len(restless) > 0 {
		j.adviser.Notify("the verify command changes " + text.List(restless) + " every time that it runs, so those changes are not delivered")
		rewritten = without(rewritten, restless)
		fixed, err = j.withRewrites(ctx, t, rewritten)
	}
	if len(rewritten) > 0 {
		j.adviser.Notify("the verify command rewrote " + text.List(rewritten) + ", and the change is delivered as it left that")
	}
	return fixed, err
}

func (j *Judge) withRewrites(ctx context.Context, t trial, files []string) (trial, error) {
	commit, err := j.trees.store.Take(ctx, t.Commit, t.after.left, j.trees.fromTop(files...), rewritesMessage)
	if err != nil {
		return t, err
	}
	return j.whole(ctx, t.check.command, commit)
}

// rewrites lists the files that a check changed because of the change. Of the files that it adds, only code counts.
func (j *Judge) rewrites(ctx context.Context, t trial) ([]string, error) {
	if t.after.left == "" {
		return nil, nil
	}
	files, err := j.trees.changes(ctx, t.Commit, t.after.left)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f changeset.FileChange) bool {
		return f.Kind == "added" && languageOf(f.Path) == nil || j.verifier.Protects(f.Path)
	})
	if t.before.left == "" {
		return paths(files), nil
	}
	// What it does to the untouched tree as well is no part of the change.
	different, err := j.trees.changes(ctx, t.before.left, t.after.left)
	alike := without(paths(files), slices.Concat(paths(different), paths(t.files)))
	return without(paths(files), alike), err
}

// Holds reports whether the check does as well on another tree as on a confirmed commit. If not, it returns the failure.
func (j *Judge) Holds(ctx context.Context, confirmed, other string) (failure string, err error) {
	files, err := j.trees.changes(ctx, j.start, confirmed)
	if err != nil {
		return "", err
	}
	for _, command := range j.verifier.Commands(paths(files)...) {
		t, err := j.whole(ctx, command, confirmed)
		if err != nil {
			return "", err
		}
		if t.after == nil {
			continue
		}
		result, err := j.compareTwice(ctx, t.check, other, t.after)
		if err != nil || result.Failed() {
			return result.Failure, err
		}
	}
	return "", nil
}

// Needs returns as few of candidates, which are from the top of the repository, as other must take from a confirmed commit to pass.
func (j *Judge) Needs(ctx context.Context, confirmed, other string, candidates []string) ([]string, error) {
	// A cluster confirms on another machine, and this one may lack what the check needs.
	files, err := j.trees.changes(ctx, j.start, confirmed)
	if err != nil {
		return nil, err
	}
	for _, command := range j.verifier.Commands(paths(files)...) {
		t, err := j.whole(ctx, command, confirmed)
		if err != nil || t.after == nil || compare(command, t.before, t.after).Failed() {
			return candidates, err
		}
	}
	enough := func(some []string) (bool, error) {
		commit, err := j.trees.store.Take(ctx, other, confirmed, some, trialMessage)
		if err != nil {
			return false, err
		}
		failure, err := j.Holds(ctx, confirmed, commit)
		return failure == "", err
	}
	ok, err := enough(nil)
	if err != nil || ok {
		return nil, err
	}
	return narrow(candidates, enough)
}
