package judge

import (
	"context"
	"slices"
)

// This file runs the check on the changes that are likely to be judged next, each in a checkout of its own.
// Only the commands overlap. The verdicts are still given one by one, from the same runs as without this.

// Step is the Base and Commit of a [Change] to come.
type Step = struct{ Base, Commit string }

// runsAhead are the runs that were begun before they were asked for. A commit has one at most.
type runsAhead struct {
	spares chan Checkout
	runs   []*runAhead
}

type runAhead struct {
	commit string
	check  check
	plain  bool
	cancel context.CancelFunc
	// done is closed once result is set. That is nil if the run came to no end.
	done   chan struct{}
	result *run
}

func newRunsAhead(spares []Checkout) *runsAhead {
	a := &runsAhead{spares: make(chan Checkout, len(spares))}
	for _, spare := range spares {
		a.spares <- spare
	}
	return a
}

// runAhead starts the command of current for those of next that it concerns, as far as there are spare checkouts.
func (j *Judge) runAhead(ctx context.Context, current check, next []Step) {
	for _, step := range next {
		if len(j.ahead.spares) == 0 {
			return
		}
		if j.ahead.find(step.Commit) >= 0 {
			continue
		}
		files, _ := j.trees.changes(ctx, step.Base, step.Commit) // the verdict meets the same error
		c := current
		c.changed = paths(files)
		if len(files) > 0 && slices.Contains(j.verifier.Commands(c.changed...), c.command) && !protected(j.verifier, files).Failed() {
			j.startRun(ctx, c, step.Commit)
		}
	}
}

func (j *Judge) startRun(ctx context.Context, c check, commit string) {
	ctx, cancel := context.WithCancel(ctx)
	r := &runAhead{commit: commit, check: c, plain: j.plain, cancel: cancel, done: make(chan struct{})}
	j.ahead.runs = append(j.ahead.runs, r)
	runner := &Judge{verifier: j.verifier, checkout: <-j.ahead.spares, plain: j.plain}
	spares := j.ahead.spares
	go func() {
		defer close(r.done)
		result, err := runner.executeForVerdict(ctx, c, commit)
		if err == nil && ctx.Err() == nil { // otherwise it runs again when it is asked for
			r.result = result
		}
		spares <- runner.checkout
	}()
}

func (a *runsAhead) find(commit string) int {
	return slices.IndexFunc(a.runs, func(r *runAhead) bool { return r.commit == commit })
}

// take waits for the run of c on commit, if one was begun under the same conditions. It gives each run once.
func (a *runsAhead) take(commit string, c check, plain bool) (_ *run, ok bool) {
	i := a.find(commit)
	if i < 0 || a.runs[i].check.command != c.command {
		return nil, false
	}
	r := a.runs[i]
	a.runs = slices.Delete(a.runs, i, i+1)
	defer r.stop()
	if r.plain != plain || !slices.Equal(r.check.changed, c.changed) || !slices.Equal(r.check.goOnAfter, c.goOnAfter) {
		return nil, false
	}
	<-r.done
	return r.result, r.result != nil
}

// keepFor stops the runs that are of no use for c or for what is likely to follow it.
func (a *runsAhead) keepFor(c Change) {
	a.runs = slices.DeleteFunc(a.runs, func(r *runAhead) bool {
		wanted := r.commit == c.Commit || slices.ContainsFunc(c.Next, func(s Step) bool { return s.Commit == r.commit })
		if !wanted {
			r.stop()
		}
		return !wanted
	})
}

func (r *runAhead) stop() {
	r.cancel()
	<-r.done
}

// Close stops the commands that were begun ahead. It accepts nil.
func (j *Judge) Close() {
	if j != nil {
		j.ahead.keepFor(Change{})
	}
}
