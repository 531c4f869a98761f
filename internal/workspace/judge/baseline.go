package judge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/shell/testlog"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/verify"
)

// Baseline is what one of the project's commands does before any change.
type Baseline struct {
	Command string
	Passed  bool
	// Usable says that it can pass a change as things are, and Hopeless that no change could make it pass.
	Usable, Hopeless bool
	// Summary says in sentences what happened and what follows from it, and Problem only why it fails.
	Summary, Problem string
}

// Baselines runs the project's commands on the first tree, as far as that has not been done.
// It leaves out those that take the changed files, since they have nothing to judge yet.
func (j *Judge) Baselines(ctx context.Context) ([]Baseline, error) {
	var all []Baseline
	for _, command := range j.verifier.Commands() {
		c := j.newCheck(ctx, command, nil)
		if c.usesList {
			continue
		}
		r, err := j.baseline(ctx, c, j.start)
		if err != nil {
			return nil, err
		}
		all = append(all, Baseline{
			Command:  command,
			Passed:   !r.Failed(),
			Usable:   !r.Failed() || r.explained && j.verifier.AllowKnown,
			Hopeless: !givesUp(j.verifier, r) && (r.cannotRun || r.cause != ""),
			Summary:  describe(j.verifier, command, r),
			Problem:  r.problem(),
		})
	}
	return all, nil
}

// baseline returns what a check reliably does on a tree that changes are compared with.
func (j *Judge) baseline(ctx context.Context, c check, commit string) (*run, error) {
	key, err := j.keyOf(ctx, c, commit)
	if err != nil {
		return nil, err
	}
	if r, ok := j.runs[key]; ok {
		return r, nil
	}
	if c.usesList && !j.hasAny(ctx, commit, c.changed) { // given no files, many tools would take all
		return &run{Outcome: verify.Outcome{Result: verify.Result{Verdict: changeset.VerifyPassed}}}, nil
	}
	r, err := j.steady(ctx, c, commit)
	if err == nil && r.Failed() && !r.TimedOut {
		r, err = j.diagnose(ctx, c, commit, r)
	}
	if err != nil {
		return nil, err
	}
	if r.Failed() && commit == j.start {
		j.adviser.Notify(describe(j.verifier, c.command, r))
	}
	j.runs[key] = r
	return r, nil
}

func (j *Judge) hasAny(ctx context.Context, commit string, files []string) bool {
	read := j.trees.reader(ctx, commit)
	return slices.ContainsFunc(files, func(file string) bool {
		_, ok := read(file)
		return ok
	})
}

// steady runs a check until it is clear what fails. It goes on past each stage that fails in named tests, to learn about
// the later ones, and it repeats the last run. Only the tests that fail both times count as failing.
func (j *Judge) steady(ctx context.Context, c check, commit string) (*run, error) {
	c.goOnAfter = nil
	stages := verify.Stages(c.command)
	previous := &run{}
	for {
		r, err := j.executeAndCollect(ctx, c, commit, &experiment{})
		if err != nil || r.TimedOut {
			return r, err
		}
		r.cannotRun = cannotRun(r, j.trees.reader(ctx, commit))
		if !r.Failed() && previous.Failed() {
			j.adviser.Notify("the verify command is flaky: before any change it failed, and then passed on the same files")
			j.flaky = append(j.flaky, previous.failures()...)
		}
		if !r.Failed() || r.cannotRun {
			return r, nil
		}
		if previous.Failed() && slices.Equal(r.FailedStages, previous.FailedStages) {
			j.keepCommonFailures(r, previous)
			j.explain(ctx, r, commit, stages, c.goOnAfter)
			return r, nil
		}
		if r.complete() && len(newFailures(previous, r)) > 0 {
			c.goOnAfter = r.FailedStages
		} else if previous.Failed() { // a later stage fails, and names no test
			return r, nil
		}
		previous = r
	}
}

// keepCommonFailures makes flaky the tests that failed in only one of two runs.
func (j *Judge) keepCommonFailures(r, previous *run) {
	onlyNow := newFailures(previous, r)
	j.flaky = slices.Concat(j.flaky, onlyNow, newFailures(r, previous))
	r.Tests.Tests = maps.Clone(r.Tests.Tests)
	for _, name := range onlyNow {
		r.Tests.Tests[name] = testlog.Passed
	}
}

// explain decides whether named tests are all that is wrong with a run. named are the stages that failed in such.
func (j *Judge) explain(ctx context.Context, r *run, commit string, stages []string, named []int) {
	if !slices.Equal(r.FailedStages, named) || !r.complete() || len(r.failures()) == 0 {
		return
	}
	for _, i := range r.FailedStages {
		o := outlineOf(stages[min(i, len(stages)-1)], j.trees.reader(ctx, commit))
		if o.hasOtherVerdicts() {
			return
		}
		r.unreached = cmp.Or(r.unreached, o.afterTests())
	}
	// If no test passes, they are the work to be done.
	r.explained = r.unreached == "" && r.Tests.Count(testlog.Passed) > 0
}

// describe tells the user how a command does before any change, and what follows from that.
func describe(v verify.Verifier, command string, r *run) string {
	if !r.Failed() {
		summary := fmt.Sprintf("`%s` passes", command)
		if r.Tests.Reported() {
			summary += fmt.Sprintf(", with %d tests", r.ran())
		}
		return summary
	}
	var sentences []string
	switch {
	case givesUp(v, r) && r.TimedOut:
		sentences = append(sentences, fmt.Sprintf("this run is not verified, because `%s` takes longer than %s. Raise verify.timeout, or give --verify a shorter check.", command, v.Timeout))
	case givesUp(v, r):
		sentences = append(sentences, fmt.Sprintf("this run is not verified, because `%s` cannot run. Install what it needs, or give --verify another check.", command))
	case r.cannotRun:
		sentences = append(sentences, "the verify command cannot run. Once it is corrected, muster verify checks and delivers the run's work.")
	case r.cause != "":
		sentences = append(sentences, "verification fails before any change, though it may pass in your own folder.")
	case r.explained && v.AllowKnown:
		sentences = append(sentences, "verification fails before any change, so muster judges test by test, and refuses any new failure.")
	default:
		sentences = append(sentences, "verification fails before any change, so no worker is blamed until it has passed once.")
	}
	return strings.Join(append(sentences, r.problem()), " ")
}

// problem says in sentences why a run fails.
func (r *run) problem() string {
	sentences := []string{r.cause}
	if failures := r.failures(); len(failures) > 0 {
		sentences = append(sentences, "These tests fail: "+text.List(failures)+".")
	} else if !r.TimedOut {
		sentences = append(sentences, verify.Result{Failure: strings.TrimSuffix(r.Failure, "\n["+r.Hint+"]")}.Headline())
	}
	if r.unreached != "" {
		sentences = append(sentences, fmt.Sprintf("They keep `%s` from running, so no change can pass while they fail; muster goes on after known failures if verify.command lists the stages itself.", r.unreached))
	}
	if r.Log != "" {
		sentences = append(sentences, "The log is in "+r.Log)
	}
	return strings.Join(without(sentences, []string{""}), " ")
}
