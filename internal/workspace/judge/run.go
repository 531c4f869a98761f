package judge

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/reads"
	"github.com/muster/muster/internal/shell/testlog"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/verify"
)

// A check is one command, as it runs for one change.
type check struct {
	command string
	changed []string
	// usesList says that the command reads $MUSTER_CHANGED, so what it does depends on the change.
	usesList  bool
	goOnAfter []int
}

func (j *Judge) newCheck(ctx context.Context, command string, files []changeset.FileChange) check {
	c := check{command: command, changed: paths(files)}
	c.usesList = outlineOf(command, j.trees.reader(ctx, j.start)).usesList
	if c.usesList && verify.Overflows(c.changed) {
		j.adviser.Notify("too many files changed for $MUSTER_CHANGED to reach the programs that the check starts; have them read $MUSTER_CHANGED_FILE")
	}
	return c
}

// A run is what a check did on one tree.
type run struct {
	verify.Outcome
	// left is the commit of the files as the check left them, if it may count as a pass.
	left string
	// explained says that it failed only in named tests, and that all its stages and tests ran.
	explained bool
	// cannotRun says that the check did not get as far as judging anything, and cause how a slot differs from the user's folder, if that is why it fails.
	cannotRun bool
	cause     string
	// unreached is a stage that a failing test kept from running.
	unreached string
	// unopened says of each changed source file whether it was left unread.
	unopened map[string]bool
}

func (r *run) failures() []string { return r.Tests.Names(testlog.Failed) }

func (r *run) ran() int { return r.Tests.Count(testlog.Passed) + r.Tests.Count(testlog.Failed) }

// excusedStages are those that are known to fail, so that the stages after them must run anyway.
func (r *run) excusedStages() []int {
	if !r.explained {
		return nil
	}
	return r.FailedStages
}

// complete reports whether the runner came to its end, and named every failure.
func (r *run) complete() bool { return !r.TimedOut && r.Tests.Cut == "" && r.Tests.UnnamedFailed == 0 }

type runKey struct{ tree, command, list string }

func (j *Judge) keyOf(ctx context.Context, c check, commit string) (runKey, error) {
	tree, err := j.trees.store.Tree(ctx, commit)
	key := runKey{tree: tree, command: c.command}
	if c.usesList {
		key.list = strings.Join(c.changed, "\x00")
	}
	return key, err
}

// An experiment sets the conditions of a run.
type experiment struct {
	// givesVerdict says that the user is told how the sandbox affected it.
	givesVerdict bool
	// borrowed are ignored paths of the user's, and env more variables.
	borrowed, env []string
	// before and after, if set, are called with the project's folder around the command.
	before, after func(dir string)
}

// execute runs a check on a commit.
func (j *Judge) execute(ctx context.Context, c check, commit string, e *experiment) (*run, error) {
	verifier := j.verifier
	if !e.givesVerdict {
		verifier.Notify = nil
	}
	dir, failure, err := j.checkout.Fill(ctx, commit)
	if err != nil || failure != "" {
		return &run{Outcome: verify.Outcome{Result: verify.Result{Verdict: changeset.VerifyFailed, Failure: failure}}}, err
	}
	if len(e.borrowed) > 0 {
		if err := j.checkout.Borrow(ctx, e.borrowed); err != nil {
			return nil, err
		}
	}
	if e.before != nil {
		e.before(dir)
	}
	outcome, err := verifier.Test(ctx, dir, verify.Check{
		Command:   c.command,
		Changed:   existing(dir, c.changed),
		GoOnAfter: c.goOnAfter,
		Env:       e.env,
		Plain:     j.plain,
	})
	if e.after != nil {
		e.after(dir)
	}
	return &run{Outcome: outcome}, err
}

// executeAndCollect is execute for a run whose rewrites of the files matter.
func (j *Judge) executeAndCollect(ctx context.Context, c check, commit string, e *experiment) (*run, error) {
	r, err := j.execute(ctx, c, commit, e)
	if err != nil || r.Failed() && len(r.failures()) == 0 {
		return r, err
	}
	r.left, err = j.checkout.Collect(ctx, commit)
	return r, err
}

// executeForVerdict is executeAndCollect for the run that judges a change. It also sees which changed sources the check opens.
func (j *Judge) executeForVerdict(ctx context.Context, c check, commit string) (*run, error) {
	sources := slices.DeleteFunc(slices.Clone(c.changed), func(file string) bool { return !isSource(file) })
	unopened := map[string]bool{}
	r, err := j.executeAndCollect(ctx, c, commit, &experiment{
		givesVerdict: true,
		before:       func(dir string) { reads.Reset(inFolder(dir, sources)) },
		after: func(dir string) {
			for _, file := range sources {
				read := reads.Any(inFolder(dir, []string{file}))
				unopened[file] = read != nil && !*read
			}
		},
	})
	if err != nil {
		return nil, err
	}
	r.unopened = unopened
	return r, nil
}

// runUnlessPassed runs a check on a commit, unless it is known to do there as well as it did before.
func (j *Judge) runUnlessPassed(ctx context.Context, c check, commit string, before *run) (*run, error) {
	key, err := j.keyOf(ctx, c, commit)
	if err != nil {
		return nil, err
	}
	if r, ok := j.runs[key]; ok {
		return r, nil
	}
	r, ok := j.ahead.take(commit, c, j.plain)
	if !ok {
		r, err = j.executeForVerdict(ctx, c, commit)
		if err != nil {
			return nil, err
		}
	}
	j.noteUnopened(r.unopened)
	if compare(c.command, before, r).Failed() {
		j.failedOnce[key] = newFailures(before, r)
		return r, nil
	}
	r.explained = r.Failed()
	j.flaky = append(j.flaky, j.failedOnce[key]...)
	j.runs[key] = r
	return r, nil
}

// remember makes r stand for what a check does on a commit.
func (j *Judge) remember(ctx context.Context, c check, commit string, r *run) error {
	key, err := j.keyOf(ctx, c, commit)
	if err == nil {
		j.runs[key] = r
	}
	return err
}

// compareTwice judges a check's run on a commit by an earlier run. After a failure it tries again, in case a test is flaky.
func (j *Judge) compareTwice(ctx context.Context, c check, commit string, before *run) (verify.Result, error) {
	r, err := j.runUnlessPassed(ctx, c, commit, before)
	if err == nil && compare(c.command, before, r).Failed() && !r.TimedOut {
		r, err = j.runUnlessPassed(ctx, c, commit, before)
	}
	if err != nil {
		return verify.Result{}, err
	}
	return compare(c.command, before, r), nil
}

// carryOver lets the commands that a change gave no reason to run keep their latest runs.
func (j *Judge) carryOver(ctx context.Context, c Change, ran []string) error {
	for _, command := range j.verifier.Commands() {
		from, err := j.keyOf(ctx, check{command: command}, c.Base)
		if err != nil {
			return err
		}
		r, ok := j.runs[from]
		if !ok || slices.Contains(ran, command) {
			continue
		}
		earlier := *r
		earlier.left = ""
		if err := j.remember(ctx, check{command: command}, c.Commit, &earlier); err != nil {
			return err
		}
	}
	return nil
}

// forgetBefore drops what is of no more use once changes are compared with base.
func (j *Judge) forgetBefore(ctx context.Context, base string) {
	if base == j.base {
		return
	}
	j.base = base
	first, _ := j.trees.store.Tree(ctx, j.start) // after an error, a run is only repeated
	latest, _ := j.trees.store.Tree(ctx, base)
	maps.DeleteFunc(j.runs, func(key runKey, _ *run) bool { return key.tree != first && key.tree != latest })
	clear(j.failedOnce)
}

// compare judges a run by the one before the change. A pass may still have the failures that were known.
func compare(command string, before, after *run) verify.Result {
	fresh := newFailures(before, after)
	switch {
	case !after.Failed() && len(fresh) > 0:
		return refuse("Verification failed: `%s` exited with code 0, but these tests fail: %s.\n%s", command, text.List(fresh), after.Output)
	case !after.Failed():
		return verify.Result{Verdict: changeset.VerifyPassed}
	case before.explained && len(fresh) == 0 && failsOnlyAsBefore(before, after):
		return verify.Result{Verdict: changeset.VerifyPassed}
	}
	result := after.Result
	known := without(after.failures(), fresh)
	brokeATest := slices.ContainsFunc(fresh, func(name string) bool { return before.Tests.Tests[name] == testlog.Passed })
	addedAFailure := len(fresh) > 0 && len(known) > 0 && before.complete()
	result.Worse = !before.Failed() || before.explained || brokeATest || addedAFailure
	switch {
	case result.Worse && len(known) > 0:
		result.Failure += "\n[These tests failed before the change too: " + text.List(known) + "."
		if len(fresh) > 0 {
			result.Failure += " These did not: " + text.List(fresh) + "."
		}
		result.Failure += "]"
	case before.unreached != "" && len(known) > 0:
		result.Failure += "\n[`" + before.unreached + "` comes after the failing tests, so it never ran, and has not passed.]"
	}
	return result
}

func failsOnlyAsBefore(before, after *run) bool {
	newStage := slices.ContainsFunc(after.FailedStages, func(i int) bool { return !slices.Contains(before.FailedStages, i) })
	return after.complete() && len(after.failures()) > 0 && !newStage
}

func newFailures(before, after *run) []string { return without(after.failures(), before.failures()) }

// without returns the names that are not among others.
func without(names, others []string) []string {
	drop := map[string]bool{}
	for _, name := range others {
		drop[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return drop[name] })
}
