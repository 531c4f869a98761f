package orchestrator

import (
	"cmp"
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
	// programs bounds the outside writers that run at once, at work or waiting for a verdict.
	programs *semaphore.Weighted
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
	call          *admittedCall
	// background says that its call asked not to wait for it.
	background bool
	// obstacle, if set, is why it cannot start.
	obstacle string

	own *activeTodo
	// dependencies must end before it starts, and previous, if set, must be closed.
	dependencies []*activeTodo
	previous     <-chan struct{}

	// ended says that it has its result, or the error that kept it from one. The run's lock guards all three.
	ended  bool
	result workers.Result
	err    error
}

func newScheduler(r *run) *scheduler {
	places := int64(max(1, r.Limits.Parallel))
	return &scheduler{
		run:      r,
		places:   semaphore.NewWeighted(places),
		programs: semaphore.NewWeighted(programsPerPlace * places),
		active:   map[todoKey]*activeTodo{},
	}
}

// add counts d among the tasks of its todo and of its parent. It runs under the run's lock, and start must follow.
func (s *scheduler) add(d *dispatch) {
	key := todoKey{agent: d.parent.id, todo: d.todo}
	if s.active[key] == nil {
		todo, _ := s.run.state.Agent(d.parent.id).todos.get(d.todo)
		s.active[key] = &activeTodo{ended: make(chan struct{}), wasCancelled: todo.Status == TodoCancelled}
	}
	d.own = s.active[key]
	d.own.unfinished++
	d.own.worker = d.id
	d.parent.job.tasks = append(d.parent.job.tasks, d)
}

// start sets tasks going, which all have been added. Those that depend on no active todo begin in the order given.
// Readers queue apart from writers, who may also have to wait for a slot.
func (s *scheduler) start(parent *job, tasks []*dispatch) {
	lastInQueue := map[bool]chan struct{}{} // by whether it writes
	for _, d := range tasks {
		started := make(chan struct{})
		d.onStart = sync.OnceFunc(func() { close(started) })
		d.dependencies = s.dependencies(d)
		if len(d.dependencies) > 0 {
			d.projectMap = new(sharedMap) // those before it add files
			continue
		}
		d.previous = lastInQueue[d.typ.Writer()]
		lastInQueue[d.typ.Writer()] = started
	}
	for _, d := range tasks {
		s.group.Go(func() error {
			result, err := s.carryOut(parent.ctx, d)
			err = s.report(parent, d, result, err)
			if !endsRun(err) || onlyPauses(err) {
				return nil
			}
			s.run.halt(err)
			return err
		})
	}
}

// report ends d. Its parent gets the result by mail if the call has been answered, and otherwise collects it.
// It returns err, or what else kept the parent from the result.
func (s *scheduler) report(parent *job, d *dispatch, result workers.Result, err error) error {
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && d.call.detached {
		err = r.emitLocked(Event{Type: EventSent, Agent: d.parent.id, From: d.id, Kind: MailReport, Text: result.Text})
		if err == nil {
			parent.forget(d)
		}
	}
	d.ended = true
	d.result = result
	d.err = err
	r.wake()
	return err
}

// forget takes a task whose result the agent has out of its list. The caller holds the run's lock.
func (j *job) forget(d *dispatch) {
	j.tasks = slices.DeleteFunc(j.tasks, func(other *dispatch) bool { return other == d })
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
func (s *scheduler) carryOut(ctx context.Context, d *dispatch) (workers.Result, error) {
	defer d.onStart()
	isNew := !d.resumed && d.earlierReport == nil
	err := s.awaitTurn(ctx, d)
	if err != nil && isNew {
		return workers.Result{}, s.leave(d, err)
	}
	dependencyOpen := s.takeOverFromDependencies(d)
	if obstacle := cmp.Or(s.stopReason(d), d.obstacle, dependencyOpen); obstacle != "" && isNew {
		return s.skip(d, obstacle)
	}

	report, started, err := s.perform(ctx, d)
	if reason := s.stopReason(d); reason != "" && !started && ctx.Err() == nil && !endsRun(err) {
		return s.skip(d, reason)
	}
	if err != nil {
		return workers.Result{}, s.leave(d, err)
	}
	result := d.resultOf(report)
	if result.Answer != "" {
		report.Status = workers.Done // a hand-over that needed no change settles its todo too
	}
	return result, s.end(d, &report, nil)
}

// faultNotStarted marks the result of a task that has no report.
const faultNotStarted = "not_started"

// skip ends a task that does not start.
func (s *scheduler) skip(d *dispatch, reason string) (workers.Result, error) {
	return workers.Faultf(faultNotStarted, "%s was not started: %s.", d.id, reason), s.end(d, nil, nil)
}

func (s *scheduler) stopReason(d *dispatch) string {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.run.progress.of(d.id).stop
}

// awaitTurn waits for what must come before d, unless d is stopped. It returns the error that paused any of that.
// It does not watch ctx, since every task ends soon after that does.
func (s *scheduler) awaitTurn(ctx context.Context, d *dispatch) error {
	unstopped, release := s.run.untilStopped(context.WithoutCancel(ctx), d.id)
	defer release()
	await := func(signal <-chan struct{}) bool {
		select {
		case <-signal:
			return true
		case <-unstopped.Done():
			return false
		}
	}
	if d.previous != nil {
		await(d.previous)
	}
	var paused error
	for _, dependency := range d.dependencies {
		if await(dependency.ended) && dependency.stopped != nil {
			paused = dependency.stopped
		}
	}
	if paused != nil {
		return paused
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
func (s *scheduler) perform(ctx context.Context, d *dispatch) (report Report, started bool, err error) {
	if d.earlierReport != nil {
		return *d.earlierReport, true, nil
	}
	worker := d.worker
	if worker == nil {
		worker = s.run.newAgent(d.id, d.typ, d.parent)
	}
	j := newJob(worker, d.taskSpec)
	report, err = j.perform(ctx)
	started = j.task().phase != phaseQueued
	if started {
		d.worker = worker
	}
	return report, started, err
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
			todo = conclude(todo, active.reports)
			if active.cancelled && todo.Status == TodoPending {
				todo.Status = TodoCancelled
			}
			l.put(todo)
			l.clearReplaced()
		}
		return nil
	})
	if last {
		close(active.ended)
	}
	return err
}
