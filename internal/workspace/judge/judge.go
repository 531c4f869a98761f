// Package judge decides whether a change passes the project's check. An exit code is not enough for that:
// the check may have failed before the change, the change may have weakened it, or it may never read the change.
// So the judge runs the check on the change, on what came before it, and on mixtures of the two, and compares.
package judge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/verify"
)

// Checkout is the folder in which the check runs. Its paths are from the top of the repository.
type Checkout interface {
	// Fill gives it the files of commit, their dependencies and nothing else, and returns the project's folder in it.
	// failure is that of the setup command.
	Fill(ctx context.Context, commit string) (dir, failure string, err error)
	// Collect commits what it holds now on the commit that it was filled with.
	Collect(ctx context.Context, commit string) (string, error)
	// Lacking lists the ignored files and folders of the user's that it does not get. A folder ends in a slash.
	Lacking(ctx context.Context) ([]string, error)
	// Borrow copies some of those into it, until the next Fill.
	Borrow(ctx context.Context, paths []string) error
	// Provide has every slot get some of those from now on.
	Provide(paths []string)
	// Install has every slot get the dependencies that the user has not installed. It reports whether that is news.
	Install(ctx context.Context) (bool, error)
}

// Config is what a [Judge] works with.
type Config struct {
	Verifier verify.Verifier
	Store    *gitstore.Store
	// Start is the user's tree before any change.
	Start    string
	Checkout Checkout
	Advisers Advisers
}

// Judge judges the changes of one round of a run. Its methods must not overlap.
type Judge struct {
	verifier verify.Verifier
	trees    *trees
	start    string
	checkout Checkout
	adviser  *adviser

	// runs has what the check did on the trees that may be asked about again.
	runs map[runKey]*run
	// base is the latest tree that changes were compared with.
	base string
	// failedOnce has the tests that failed on a tree, by its run, and flaky those that then passed on it.
	failedOnce map[runKey][]string
	flaky      []string
	// generated are the ignored files that slots get because the check needs them.
	generated []string
	// unopened has the changed source files that no run of the check has opened since.
	unopened map[string]bool
	// plain says that the check fails if it is asked to name its tests.
	plain bool
	// latest are the trials of the latest change.
	latest []trial
	// judged has the pairs of trees whose difference is known not to weaken the check.
	judged map[[2]string]bool
}

// New returns a judge that has run nothing yet.
func New(cfg Config) *Judge {
	return &Judge{
		verifier:   cfg.Verifier,
		trees:      &trees{store: cfg.Store},
		start:      cfg.Start,
		checkout:   cfg.Checkout,
		adviser:    newAdviser(cfg.Advisers),
		runs:       map[runKey]*run{},
		failedOnce: map[runKey][]string{},
		unopened:   map[string]bool{},
		judged:     map[[2]string]bool{},
	}
}

// Change is the difference between a tree that was accepted, or the first one, and a later tree.
type Change struct {
	Base, Commit string
	// Agents made it. There are none if it is all that has landed unverified.
	Agents []string
}

func (c Change) author() string {
	if len(c.Agents) == 0 {
		return ""
	}
	return c.Agents[0]
}

// Verify judges a change. It runs the check again on a tree that failed, so that a flaky test shows.
func (j *Judge) Verify(ctx context.Context, c Change) (verify.Result, error) {
	files, err := j.trees.changes(ctx, c.Base, c.Commit)
	if err != nil {
		return verify.Result{}, err
	}
	if refusal := protected(j.verifier, files); refusal.Failed() {
		return refusal, nil
	}
	j.forgetBefore(ctx, c.Base)
	commands := j.verifier.Commands(paths(files)...)
	j.latest = nil
	var trials []trial
	overall := verify.Result{Verdict: changeset.VerifyNone}
	for _, command := range commands {
		t, err := j.try(ctx, command, c, files)
		if err != nil {
			return verify.Result{}, err
		}
		j.latest = append(j.latest, t)
		if len(files) == 0 && t.after != nil { // it is too early to ask which failures are known, and which owed
			overall = combine(overall, t.after.Result)
			continue
		}
		result, err := j.decide(ctx, t)
		if err != nil || result.Worse {
			return result, err
		}
		overall = combine(overall, result)
		if result.Verdict == changeset.VerifyPassed {
			trials = append(trials, t)
		}
	}
	if overall.Failed() {
		return overall, nil
	}
	for _, t := range trials {
		refusal, err := j.guard(ctx, t)
		if err != nil || refusal.Verdict != "" || refusal.Undecided {
			return refusal, err
		}
	}
	j.judged[[2]string{c.Base, c.Commit}] = true
	return overall, j.carryOver(ctx, c, commands)
}

// A trial is what one command did before and after a change.
type trial struct {
	Change
	check         check
	files         []changeset.FileChange
	before, after *run
}

// try runs a command on both sides of a change, as far as it has not. after is nil if the command is of no use.
func (j *Judge) try(ctx context.Context, command string, c Change, files []changeset.FileChange) (trial, error) {
	t := trial{Change: c, files: files, check: j.newCheck(ctx, command, files)}
	if t.check.usesList && len(files) == 0 {
		return t, nil
	}
	var err error
	t.before, err = j.baseline(ctx, t.check, c.Base)
	if err != nil {
		return t, err
	}
	t.check.goOnAfter = t.before.excusedStages()
	t.after = t.before
	tooSlow := givesUp(j.verifier, t.before) && t.before.TimedOut
	if len(files) > 0 && !tooSlow {
		t.after, err = j.runUnlessPassed(ctx, t.check, c.Commit, t.before)
	}
	if err != nil || !givesUp(j.verifier, t.before) {
		return t, err
	}
	// The change may have brought what the command lacked, and then the command counts.
	if tooSlow || cannotRun(t.after, j.trees.reader(ctx, c.Commit)) || t.after.Hint != "" || len(files) == 0 {
		t.after = nil
		return t, j.remember(ctx, t.check, c.Commit, t.before)
	}
	return t, nil
}

// givesUp reports whether the run goes on without a command. Only muster's own guess is ever dropped.
func givesUp(v verify.Verifier, before *run) bool {
	return v.Detected && (before.cannotRun || before.TimedOut)
}

// decide gives the verdict of one command.
func (j *Judge) decide(ctx context.Context, t trial) (verify.Result, error) {
	if t.after == nil {
		return verify.Result{Verdict: changeset.VerifyNone}, nil
	}
	result := compare(t.check.command, t.before, t.after)
	if result.Failed() || !t.after.Failed() {
		return result, nil
	}
	known := t.after.failures()
	owed := known
	if j.verifier.AllowKnown {
		var err error
		owed, err = j.adviser.owed(ctx, t.author(), known, paths(t.files))
		if err != nil {
			return verify.Result{}, err
		}
	}
	if len(owed) > 0 {
		return t.after.Result, nil
	}
	result.Note = "these tests failed before the change too, and still do: " + text.List(known)
	return result, nil
}

// combine adds the result of one more command. The first failure stands.
func combine(overall, next verify.Result) verify.Result {
	if overall.Failed() || next.Verdict == changeset.VerifyNone {
		return overall
	}
	next.Note = cmp.Or(next.Note, overall.Note)
	return next
}

// protected refuses a change to the files that verify.protect names.
func protected(v verify.Verifier, files []changeset.FileChange) verify.Result {
	touched := slices.DeleteFunc(paths(files), func(path string) bool { return !v.Protects(path) })
	if len(touched) == 0 {
		return verify.Result{}
	}
	return refuse("The change touches %s, which must not change (verify.protect)."+changeset.Advice+"Put that back as it was.", text.List(touched))
}

func refuse(format string, args ...any) verify.Result {
	return verify.Result{Verdict: changeset.VerifyFailed, Failure: fmt.Sprintf(format, args...), Worse: true}
}

func paths(files []changeset.FileChange) []string {
	var all []string
	for _, file := range files {
		all = append(all, file.Path)
	}
	return all
}
