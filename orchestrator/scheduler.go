package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/workers"
)

// The scheduler runs all the tasks that the agents of a run give to workers. Each task starts
// as soon as the todos that it comes after are closed, and a place is free.
type scheduler struct {
	run *run
	// places bounds the workers that work at once. See [Limits.Parallel].
	places *semaphore.Weighted
	// group has a goroutine for each task. A task's failure is a value, so its error is a fault that ended the run.
	group errgroup.Group
	// active has the todos with tasks that have not ended. The run's lock guards it.
	active map[todoKey]*activeTodo
}

// A todoKey names a todo of one agent's list.
type todoKey struct{ agent, todo string }

// A dispatch is a task call that has been admitted.
type dispatch struct {
	taskSpec
	parent *agent
	// id and typ are those of its worker, which is nil for one that has had no task yet.
	id     string
	typ    agenttypes.Type
	worker *agent
	// earlierReport is set if the task ended in an earlier process.
	earlierReport *Report
	// answer gives the call its result.
	answer func(workers.Result)

	own *activeTodo
	// dependencies must end before it starts, and previous, if set, must be closed.
	dependencies []*activeTodo
	previous     <-chan struct{}

	// err is what kept it from a result. It is set before ended is closed.
	err   error
	ended chan struct{}
}

func newScheduler(r *run) *scheduler {
	return &scheduler{run: r, places: semaphore.NewWeighted(int64(max(1, r.Limits.Parallel))), active: map[todoKey]*activeTodo{}}
}

// add counts d among the tasks of its todo. It runs under the run's lock, and start must follow.
func (s *scheduler) add(d *dispatch) {
	key := todoKey{agent: d.parent.id, todo: d.todo}
	if s.active[key] == nil {
		s.active[key] = &activeTodo{ended: make(chan struct{})}
	}
	d.own = s.active[key]
	d.own.unfinished++
	d.ended = make(chan struct{})
}

// start sets tasks going, which all have been added. Those that depend on no active todo begin in the order given.
// Readers queue apart from writers, who may also have to wait for a slot.
func (s *scheduler) start(ctx context.Context, tasks []*dispatch) {
	lastInQueue := map[bool]chan struct{}{} // by whether it writes
	for _, d := range tasks {
		started := make(chan struct{})
		d.onStart = sync.OnceFunc(func() { close(started) })
		d.dependencies = s.dependencies(d)
		if len(d.dependencies) == 0 {
			d.previous = lastInQueue[d.typ.Writer()]
			lastInQueue[d.typ.Writer()] = started
		}
	}
	for _, d := range tasks {
		s.group.Go(func() error {
			defer close(d.ended)
			d.err = s.carryOut(ctx, d)
			if !endsRun(d.err) || onlyPauses(d.err) {
				return nil
			}
			s.run.halt(d.err)
			return d.err
		})
	}
}

// wait returns once the tasks have ended. After an error some have no result.
// The caller must not hold a place, or nested tasks could deadlock.
func (s *scheduler) wait(tasks []*dispatch) error {
	var err error
	for _, d := range tasks {
		<-d.ended
		if d.err != nil && (err == nil || onlyPauses(err) && !onlyPauses(d.err)) {
			err = d.err
		}
	}
	return err
}

func (s *scheduler) dependencies(d *dispatch) []*activeTodo {
	var dependencies []*activeTodo
	s.run.viewTodos(d.parent.id, func(l *todoList) {
		needed, standIns := l.prerequisites(d.todo)
		for _, id := range slices.Concat(needed, standIns) {
			if active := s.active[todoKey{agent: d.parent.id, todo: id}]; active != nil {
				dependencies = append(dependencies, active)
			}
		}
	})
	return dependencies
}

// carryOut takes one task from its wait to its result.
func (s *scheduler) carryOut(ctx context.Context, d *dispatch) error {
	defer d.onStart()
	isNew := !d.resumed && d.earlierReport == nil
	err := d.awaitTurn(ctx)
	if err != nil && isNew {
		return s.leave(d, err)
	}
	obstacle := s.takeOverFromDependencies(d)
	if obstacle != "" && isNew {
		err := s.end(d, nil, nil)
		d.answer(workers.Faultf("not_started", "not started: %s.", obstacle))
		return err
	}

	report, err := s.perform(ctx, d)
	if err != nil {
		return s.leave(d, err)
	}
	result := d.result(report)
	if result.Answer != "" {
		report.Status = workers.Done // a hand-over that needed no change settles its todo too
	}
	if err := s.end(d, &report, nil); err != nil {
		return err
	}
	d.answer(result)
	return ctx.Err()
}

// awaitTurn waits for what must come before d, and returns the error that stopped any of that.
// It does not watch ctx, since every task ends soon after that does.
func (d *dispatch) awaitTurn(ctx context.Context) error {
	if d.previous != nil {
		<-d.previous
	}
	var stopped error
	for _, dependency := range d.dependencies {
		<-dependency.ended
		if dependency.stopped != nil {
			stopped = dependency.stopped
		}
	}
	if stopped != nil {
		return stopped
	}
	return ctx.Err()
}

// takeOverFromDependencies gives d the reports and held changes that it builds on. It says why d cannot start, or returns "".
func (s *scheduler) takeOverFromDependencies(d *dispatch) (obstacle string) {
	s.run.viewTodos(d.parent.id, func(l *todoList) {
		needed, standIns := l.prerequisites(d.todo)
		for _, id := range needed {
			if dependency, _ := l.get(id); !dependency.closed() {
				obstacle = fmt.Sprintf("todo %s comes after todo %s, %s. Settle that todo, then send this task again", d.todo, id, whyOpen(dependency))
				break
			}
		}
		for _, id := range slices.Concat(needed, standIns) {
			dependency, _ := l.get(id)
			for _, agent := range dependency.Agents {
				if report := s.run.state.Agent(agent).Report; report != nil && report.ok() {
					d.reports = append(d.reports, report.describe(agent, id))
				}
			}
		}
		todo, _ := l.get(d.todo)
		d.on = l.heldBy(l.lineage(d.todo))
		d.retries = todo.FailedBy
	})
	return obstacle
}

func whyOpen(t Todo) string {
	switch {
	case t.Status == TodoFailed:
		return "which failed"
	case t.Unchanged:
		return "whose task changed nothing"
	default:
		return "which is not done"
	}
}

// perform has d's worker do the task. A new worker counts as its parent's only if its task started.
func (s *scheduler) perform(ctx context.Context, d *dispatch) (Report, error) {
	if d.earlierReport != nil {
		return *d.earlierReport, nil
	}
	worker := d.worker
	if worker == nil {
		worker = s.run.newAgent(d.id, d.typ, d.parent)
	}
	j := newJob(worker, d.taskSpec)
	report, err := j.perform(ctx)
	if j.task().phase != phaseQueued {
		d.worker = worker
	}
	return report, err
}

// leave ends d with no result, and returns err. If the whole run is stopping, the todo stays as it is for a resume.
func (s *scheduler) leave(d *dispatch, err error) error {
	var stopped error
	if endsRun(err) || s.run.ctx.Err() != nil {
		stopped = err
	}
	if endErr := s.end(d, nil, stopped); endErr != nil {
		return endErr
	}
	return err
}

// end records that d is over. report is nil if it has none, and stopped is the error that leaves it for a resume.
// The last task of a todo sets the todo's status, and releases the tasks that depend on it.
func (s *scheduler) end(d *dispatch, report *Report, stopped error) error {
	active := d.own
	last := false
	err := s.run.editTodos(d.parent.id, func(l *todoList) error {
		if d.worker == nil {
			*d.parent.treeSize--
		} else {
			d.parent.children[d.id] = d.worker
		}
		if report != nil {
			active.reports = append(active.reports, workerReport{Report: *report, id: d.id, canChange: s.run.canChange(d.typ)})
		}
		if active.stopped == nil {
			active.stopped = stopped
		}
		active.unfinished--
		last = active.unfinished == 0
		if !last {
			return nil
		}
		delete(s.active, todoKey{agent: d.parent.id, todo: d.todo})
		if active.stopped == nil {
			todo, _ := l.get(d.todo)
			l.put(conclude(todo, active.reports))
			l.clearReplaced()
		}
		return nil
	})
	if last {
		close(active.ended)
	}
	return err
}
