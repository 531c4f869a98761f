package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// maxTrials is far more than any budget pays for, and keeps a slip of --repeat from filling the memory.
const maxTrials = 100_000

// Eval is one evaluation, new or resumed.
type Eval struct {
	// Record is from [Find], or else has Suite, Project and Flags.
	Record *Record
	// Load is called if there are trials to do.
	Load func() (*Suite, []*Variant, error)
	Env  configs.Env
	// Repeat is how often each variant tries each task, and Jobs how many trials go at once.
	Repeat, Jobs int
	// Tokens and Cost bound all trials together, with all resumes. Time bounds one [Eval.Run]. 0 is no limit.
	Tokens int
	Cost   float64
	Time   time.Duration
	// MinPass is the pass rate that every variant but the baseline must reach.
	MinPass float64
	// KeepGoing counts a run-fatal fault as a failure of that trial.
	KeepGoing, Yes bool
	// Observe is told of each trial that ends, and how many have, one at a time.
	Observe  func(t Trial, ended, total int)
	Progress io.Writer
	Log      zerolog.Logger

	suite    *Suite
	variants []*Variant
	workshop workshop
	budget   *orchestrator.Budget
	// dropped is what the trials used that a lower Repeat leaves out.
	dropped workers.Usage
}

// Fault is an error of the machine, such as a state folder that cannot be written.
type Fault struct{ error }

// Run does the trials that are left. An error is the user's to fix unless it is a [Fault], and nothing was paid for.
func (e *Eval) Run(ctx context.Context) (report *Report, err error) {
	r := e.Record
	if r.folder.ID == "" {
		if err := e.prepare(ctx, workers.Usage{}); err != nil {
			return nil, err
		}
		for _, t := range e.suite.Tasks {
			r.Tasks = append(r.Tasks, t.Name)
		}
		r.Variants = e.variants
	}
	if e.Repeat > r.maxRepeat() {
		return nil, fmt.Errorf("that is more than the limit of %d trials; lower --repeat", maxTrials)
	}
	if r.Repeat = max(r.Repeat, e.Repeat); r.folder.ID == "" {
		if r.folder, err = runs.State(e.Env.StateDir()).CreateEval(); err != nil {
			return nil, Fault{err}
		}
		r.Started = r.folder.Started
	}
	release, err := r.folder.Hold()
	if err != nil {
		return nil, err
	}
	defer func() { _ = release() }() // the process's end releases it too
	trials, spent, err := e.trials()
	if err != nil {
		return nil, err
	}
	var stopped error
	if slices.ContainsFunc(trials, func(t *Trial) bool { return !t.judged() }) {
		if e.suite == nil {
			err = e.prepare(ctx, spent)
		}
		if err != nil {
			return nil, err
		}
		r.noteAll(e.suite, e.variants)
		if stopped = r.save(); stopped == nil {
			stopped = e.attemptAll(ctx, trials)
		}
	}
	return e.report(trials, stopped), nil
}

// prepare loads the suite and the variants, and finds what is wrong with them before anything is paid for.
func (e *Eval) prepare(ctx context.Context, spent workers.Usage) (err error) {
	if err := gitstore.Check(ctx); err != nil {
		return err
	}
	if e.suite, e.variants, err = e.Load(); err != nil {
		return err
	}
	for _, name := range e.Record.Tasks {
		if e.task(name) == nil {
			return fmt.Errorf("the task %s is gone from %s; put it back, or start a new evaluation", name, e.suite.Dir)
		}
	}
	for _, was := range e.Record.Variants {
		if e.variant(was.Name) == nil {
			return fmt.Errorf("the variant %s is not among those that the evaluation's flags name; start a new evaluation", was.Name)
		}
	}
	for _, notice := range e.suite.secrets.notices {
		e.Record.notify(notice)
	}
	e.budget = &orchestrator.Budget{Tokens: e.Tokens, Cost: e.Cost, Spent: spent}
	for _, v := range e.variants {
		m, err := app.New(e.options(v.project, v, v.config))
		if err != nil {
			return fmt.Errorf("the variant %s: %w", v.Name, err)
		}
		if e.Record.notify(m.Untrusted()); !m.Protection().Confined {
			e.Record.notify("there is no sandbox, so an agent's commands could read the checks")
		}
		if err := m.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (e *Eval) task(name string) *Task {
	if i, ok := slices.BinarySearchFunc(e.suite.Tasks, name, func(t *Task, name string) int { return cmp.Compare(t.Name, name) }); ok {
		return e.suite.Tasks[i]
	}
	return nil
}

func (e *Eval) variant(name string) *Variant {
	if i := slices.IndexFunc(e.variants, func(v *Variant) bool { return v.Name == name }); i >= 0 {
		return e.variants[i]
	}
	return nil
}

// trials returns them all as they stand. Variants alternate, so that a stop leaves them level, and
// a slow hour at the provider falls on all alike.
func (e *Eval) trials() (trials []*Trial, spent workers.Usage, err error) {
	r := e.Record
	for repeat := 1; repeat <= r.Repeat; repeat++ {
		for i, task := range r.Tasks {
			for j, v := range r.Variants {
				t := &Trial{Task: task, Variant: v.Name, Repeat: repeat, Outcome: Pending, FailedCalls: []FailedCalls{}, name: fmt.Sprintf("%d-%d-%d", i+1, j+1, repeat)}
				if err := t.load(r.folder.Trial(t.name)); err != nil {
					return nil, spent, fmt.Errorf("%w\nRemove %s to do that trial again", err, r.folder.Trial(t.name))
				}
				if spent = spent.Add(t.Usage); repeat <= e.Repeat {
					trials = append(trials, t)
				} else {
					e.dropped = e.dropped.Add(t.Usage)
				}
			}
		}
	}
	return trials, spent, nil
}

// attemptAll returns why it stopped short, if it did. A stop starts no more trials, and lets the others end.
func (e *Eval) attemptAll(ctx context.Context, trials []*Trial) (stopped error) {
	e.workshop = workshop{e.Record.folder, e.Env, e.suite.secrets.paths}
	if e.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, e.Time, stop{orchestrator.StatusBudget, fmt.Sprintf("the evaluation reached its time limit of %s; raise --timeout", e.Time)})
		defer cancel()
	}
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(max(1, e.Jobs))
	left := slices.DeleteFunc(slices.Clone(trials), (*Trial).judged)
	ended := len(trials) - len(left)
	for _, t := range left {
		group.Go(func() error {
			mu.Lock()
			err := cmp.Or(stopped, ctx.Err())
			mu.Unlock()
			if err == nil {
				err = e.attempt(ctx, t, e.task(t.Task), e.variant(t.Variant))
			}
			mu.Lock()
			defer mu.Unlock()
			if stopped = cmp.Or(stopped, err); t.Outcome != Pending {
				ended++
				e.Observe(*t, ended, len(trials))
			}
			return nil
		})
	}
	_ = group.Wait() // faults are in stopped
	switch cause, limited := errors.AsType[stop](context.Cause(ctx)); {
	case stopped == nil:
		return removeAll(e.workshop.caches())
	case limited:
		return cause
	case ctx.Err() != nil:
		return stop{orchestrator.StatusInterrupted, "the evaluation was interrupted"}
	}
	return stopped
}
