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

// maxTrials is far more than any budget pays for, and keeps a mistyped --repeat from filling the memory.
const maxTrials = 100_000

// Eval is one evaluation, new or resumed.
type Eval struct {
	// Record comes from [Find] for a resume. For a new evaluation, it needs only Suite, Project and Flags.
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
	// KeepGoing has a trial judged even if its run failed. Otherwise such a run stops the evaluation.
	KeepGoing bool
	Yes       bool
	// Observe is told of each trial that ends, and of how many have ended. It is never called concurrently.
	Observe  func(t Trial, ended, total int)
	Progress io.Writer
	Log      zerolog.Logger

	suite    *Suite
	variants []*Variant
	area     scratchArea
	budget   *orchestrator.Budget
	// dropped is what the trials used that a lower Repeat leaves out.
	dropped workers.Usage
}

// Fault is an error of the machine, such as a state folder that cannot be written.
type Fault struct{ error }

// Run does the trials that are left. If it returns an error, nothing was paid for, and
// the error is the user's to fix unless it is a [Fault].
func (e *Eval) Run(ctx context.Context) (*Report, error) {
	if err := e.openRecord(ctx); err != nil {
		return nil, err
	}
	release, err := e.Record.folder.Hold()
	if err != nil {
		return nil, err
	}
	defer func() { _ = release() }() // the process's end releases it too
	trials, spent, err := e.loadTrials()
	if err != nil {
		return nil, err
	}
	workLeft := slices.ContainsFunc(trials, func(t *Trial) bool { return !t.judged() })
	if !workLeft {
		return e.report(trials, nil), nil
	}
	if e.suite == nil {
		if err := e.prepare(ctx, spent); err != nil {
			return nil, err
		}
	}
	e.Record.updateDigests(e.suite, e.variants)
	if err := e.Record.save(); err != nil {
		return e.report(trials, err), nil
	}
	stopped := e.attemptAll(ctx, trials)
	return e.report(trials, stopped), nil
}

// openRecord raises the record's Repeat to e's. For a new evaluation, it also
// fills in the tasks and variants, and creates the folder.
func (e *Eval) openRecord(ctx context.Context) error {
	r := e.Record
	isNew := r.folder.ID == ""
	if isNew {
		if err := e.prepare(ctx, workers.Usage{}); err != nil {
			return err
		}
		for _, t := range e.suite.Tasks {
			r.Tasks = append(r.Tasks, t.Name)
		}
		r.Variants = e.variants
	}
	if e.Repeat > r.maxRepeat() {
		return fmt.Errorf("that is more than the limit of %d trials; lower --repeat", maxTrials)
	}
	r.Repeat = max(r.Repeat, e.Repeat)
	if !isNew {
		return nil
	}
	folder, err := runs.State(e.Env.StateDir()).CreateEval()
	if err != nil {
		return Fault{err}
	}
	r.folder = folder
	r.Started = folder.Started
	return nil
}

// prepare loads the suite and the variants, and finds what is wrong with them before anything is paid for.
func (e *Eval) prepare(ctx context.Context, spent workers.Usage) (err error) {
	if err := gitstore.Check(ctx); err != nil {
		return err
	}
	e.suite, e.variants, err = e.Load()
	if err != nil {
		return err
	}
	for _, name := range e.Record.Tasks {
		if e.task(name) == nil {
			return fmt.Errorf("the task %s is gone from %s; put it back, or start a new evaluation", name, e.suite.Dir)
		}
	}
	for _, recorded := range e.Record.Variants {
		if e.variant(recorded.Name) == nil {
			return fmt.Errorf("the variant %s is not among those that the evaluation's flags name; start a new evaluation", recorded.Name)
		}
	}
	for _, notice := range e.suite.hidden.notices {
		e.Record.notify(notice)
	}
	e.budget = &orchestrator.Budget{Tokens: e.Tokens, Cost: e.Cost, Spent: spent}
	notices, err := e.checkVariants(ctx, app.New)
	for _, notice := range notices {
		e.Record.notify(notice)
	}
	return err
}

func (e *Eval) task(name string) *Task {
	byName := func(t *Task, name string) int { return cmp.Compare(t.Name, name) }
	if i, ok := slices.BinarySearchFunc(e.suite.Tasks, name, byName); ok {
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

// loadTrials returns the trials as they stand on disk, and what all of them have spent. The variants
// alternate, so that all have had as many trials at a stop, and a slow hour at the provider hits all alike.
func (e *Eval) loadTrials() (trials []*Trial, spent workers.Usage, err error) {
	r := e.Record
	for repeat := 1; repeat <= r.Repeat; repeat++ {
		for i, task := range r.Tasks {
			for j, v := range r.Variants {
				t := &Trial{
					Task:        task,
					Variant:     v.Name,
					Repeat:      repeat,
					Outcome:     Pending,
					FailedCalls: []FailedCalls{},
					folderName:  fmt.Sprintf("%d-%d-%d", i+1, j+1, repeat),
				}
				home := r.folder.Trial(t.folderName)
				if err := t.load(home); err != nil {
					return nil, spent, fmt.Errorf("%w\nRemove %s to do that trial again", err, home)
				}
				spent = spent.Add(t.Usage)
				if repeat <= e.Repeat {
					trials = append(trials, t)
				} else {
					e.dropped = e.dropped.Add(t.Usage)
				}
			}
		}
	}
	return trials, spent, nil
}

// stopError says why an evaluation cannot go on now, and with which status it ends.
type stopError struct {
	status orchestrator.Status
	reason string
}

func (s stopError) Error() string { return s.reason }

func stopf(status orchestrator.Status, format string, args ...any) error {
	return stopError{status: status, reason: fmt.Sprintf(format, args...)}
}

// attemptAll does the trials that are left, within the time limit. It returns why it stopped early, if it did.
func (e *Eval) attemptAll(ctx context.Context, trials []*Trial) error {
	e.area = scratchArea{folder: e.Record.folder, env: e.Env, hidden: e.suite.hidden.paths}
	if e.Time > 0 {
		timeUp := stopf(orchestrator.StatusBudget, "the evaluation reached its time limit of %s; raise --timeout", e.Time)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, e.Time, timeUp)
		defer cancel()
	}
	err := e.attemptInParallel(ctx, trials)
	if err == nil {
		return removeAll(e.area.caches())
	}
	if timeUp, ok := errors.AsType[stopError](context.Cause(ctx)); ok {
		return timeUp
	}
	if ctx.Err() != nil {
		return stopf(orchestrator.StatusInterrupted, "the evaluation was interrupted")
	}
	return err
}

// attemptInParallel returns the first error of a trial. After that it starts no more trials, and lets the others end.
func (e *Eval) attemptInParallel(ctx context.Context, trials []*Trial) error {
	left := slices.DeleteFunc(slices.Clone(trials), (*Trial).judged)
	ended := len(trials) - len(left)
	var mu sync.Mutex // guards ended and the calls of Observe
	group, stopped := errgroup.WithContext(ctx)
	group.SetLimit(max(1, e.Jobs))
	for _, t := range left {
		group.Go(func() error {
			if stopped.Err() != nil {
				return stopped.Err()
			}
			err := e.attempt(ctx, t, e.task(t.Task), e.variant(t.Variant))
			mu.Lock()
			defer mu.Unlock()
			if t.Outcome != Pending {
				ended++
				e.Observe(*t, ended, len(trials))
			}
			return err
		})
	}
	return group.Wait()
}
