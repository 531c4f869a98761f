package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// fanOut runs the tasks of one reply, each as soon as its todo's dependencies are closed.
type fanOut struct {
	parent *agent
	tasks  []*task
	nodes  map[string]*node // by todo
	named  map[string]bool  // the todos that the calls name
	// unplanned says that no list exists or was attempted, so a task's todo refers to nothing.
	unplanned bool
	// taskCalls counts those of the reply, answered or not.
	taskCalls int
	// admitted are the tasks that the journal has yet to hear of.
	admitted []Admission
}

// task is an admitted task call.
type task struct {
	job
	id     string
	typ    agenttypes.Type
	worker *agent // nil until a new worker starts
	done   func(workers.Result)
	// ended is its report if it ended in an earlier process, and stopped the error that leaves it to a later one.
	ended   *Report
	stopped error
	// waitsFor holds what must be closed before it starts.
	waitsFor []<-chan struct{}
}

// node is a todo that has tasks in a fan-out. Its fields are guarded by the run's lock.
type node struct {
	after   []string
	waiting int // tasks that have not ended
	reports []taskEnd
	ended   chan struct{} // closed once the todo has its new status, or stopped is set
	stopped error         // leaves the todo as it is for a resume
}

type taskEnd struct {
	Report
	id     string
	writer bool
}

// run returns an error only for a fault that ends the whole run: a task's failure is its result.
func (f *fanOut) run(ctx context.Context) error {
	// The parent gives up its place while it waits, or nested dispatch would deadlock.
	f.parent.rest()
	f.queue()
	group, groupCtx := errgroup.WithContext(ctx)
	for _, t := range f.tasks {
		group.Go(func() error {
			err := f.runTask(groupCtx, t)
			if isLimit(err) { // it must not cancel the others
				return nil
			}
			if endsRun(err) {
				f.parent.run.halt(err)
			}
			return err
		})
	}
	err := group.Wait()
	for _, t := range f.tasks {
		if t.worker != nil {
			f.parent.children[t.id] = t.worker
		}
	}
	for _, t := range f.tasks {
		err = cmp.Or(err, t.stopped)
	}
	if err != nil {
		return err
	}
	return f.parent.resume(ctx)
}

// queue makes each task wait for its dependencies. Those with none start in the order of
// their calls; readers queue apart from writers, who may also have to wait for a slot.
func (f *fanOut) queue() {
	previous := map[bool]chan struct{}{}
	for _, t := range f.tasks {
		started := make(chan struct{})
		t.onStart = sync.OnceFunc(func() { close(started) })
		for _, id := range f.nodes[t.todo].after {
			if dependency := f.nodes[id]; dependency != nil {
				t.waitsFor = append(t.waitsFor, dependency.ended)
			}
		}
		if writer := t.typ.Writer(); len(t.waitsFor) == 0 {
			if previous[writer] != nil {
				t.waitsFor = append(t.waitsFor, previous[writer])
			}
			previous[writer] = started
		}
	}
}

func (f *fanOut) runTask(ctx context.Context, t *task) error {
	defer t.onStart()
	for _, signal := range t.waitsFor {
		<-signal // every task ends soon after ctx does
	}
	obstacle, err := f.prepare(t)
	if err = cmp.Or(err, ctx.Err()); err != nil && !t.started && t.ended == nil {
		return f.leave(t, err)
	}
	if obstacle != "" {
		err := f.end(t, nil)
		t.done(workers.Faultf("not_started", "not started: %s.", obstacle))
		return err
	}
	if t.worker == nil {
		t.worker = f.parent.run.newAgent(t.id, t.typ, f.parent)
	}
	var report Report
	if t.ended != nil {
		report = *t.ended
	} else if report, err = t.worker.perform(ctx, &t.job); t.worker.stops(err) || !t.started {
		return f.leave(t, err)
	}
	result := workers.Result{Text: report.describe(t.id, t.todo), Changed: report.Outcome == changeset.Landed || report.Outcome == changeset.Held}
	result.Answer = f.answer(t, report)
	if result.Answer != "" {
		report.Status = workers.Done // with no change needed too, the todo is settled
	}
	if report.Status != workers.Done {
		result.Fault = string(report.Status)
	}
	advise := report.Status == workers.Unchanged && !f.parent.guided // a guided planner shows the result to the user
	if advise && len(t.retries) > 0 {
		result.Text += "\n\nThe todo is still failed. If no change is needed, add a todo that replaces it, run a writing task on that, and then mark that done."
	} else if advise {
		result.Text += "\n\nNo file changed, so the todo is still open. Mark it done if no change was needed, or try again."
	}
	if err := f.end(t, &report); err != nil {
		return err
	}
	t.done(result)
	return ctx.Err()
}

// leave ends t with no result. If the whole run is stopping, its todo stays as it is for a resume.
func (f *fanOut) leave(t *task, err error) error {
	if !t.started {
		t.worker = f.parent.children[t.id]
	}
	if r := f.parent.run; endsRun(err) || r.ctx.Err() != nil {
		t.stopped = err
	}
	return cmp.Or(f.end(t, nil), err)
}

// prepare gives t what its dependencies left for it, or says why it cannot start.
// The error is that which stopped one of them.
func (f *fanOut) prepare(t *task) (obstacle string, stopped error) {
	f.parent.viewTodos(func(l *todoList) {
		todo, _ := l.get(t.todo)
		needed, standIns := l.prerequisites(t.todo)
		for i, id := range slices.Concat(needed, standIns) {
			dependency, _ := l.get(id)
			if n := f.nodes[id]; n != nil && n.stopped != nil {
				stopped = n.stopped
			}
			if i < len(needed) && !dependency.closed() && !t.started && t.ended == nil {
				obstacle = cmp.Or(obstacle, fmt.Sprintf("todo %s comes after todo %s, %s. Settle that todo, then send this task again", t.todo, id, whyOpen(dependency)))
			}
			for _, agent := range dependency.Agents {
				if report := f.parent.run.state.Agent(agent).Report; report != nil && report.ok() {
					t.reports = append(t.reports, report.describe(agent, id))
				}
			}
		}
		t.on, t.retries = l.heldBy(l.lineage(t.todo)), todo.FailedBy
	})
	return obstacle, stopped
}

func whyOpen(t Todo) string {
	switch {
	case t.Status == TodoFailed:
		return "which failed"
	case t.Unchanged:
		return "whose task changed nothing"
	}
	return "which is not done"
}

// end records that t is over, with a nil report if it never started.
// The last task of a todo sets its status and releases its dependents.
func (f *fanOut) end(t *task, report *Report) error {
	n, r := f.nodes[t.todo], f.parent.run
	last := false
	err := f.parent.editTodos(func(l *todoList) error {
		if report != nil {
			n.reports = append(n.reports, taskEnd{Report: *report, id: t.id, writer: r.canChange(t.typ)})
		} else if t.worker == nil {
			*f.parent.hired--
		}
		n.waiting, n.stopped = n.waiting-1, cmp.Or(n.stopped, t.stopped)
		if last = n.waiting == 0; last && n.stopped == nil {
			todo, _ := l.get(t.todo)
			l.put(n.conclude(todo))
			l.clearReplaced()
		}
		return nil
	})
	if last {
		close(n.ended)
	}
	return err
}

// conclude returns the todo as its tasks leave it. The worst outcome decides.
func (n *node) conclude(t Todo) Todo {
	if len(n.reports) == 0 {
		if t.closed() {
			t.Status = TodoPending // it was given more to do, and that is not done
		}
		return t
	}
	t.Agents = nil
	var failedBy []string
	var failed, open, wrote bool
	for _, r := range n.reports {
		t.Agents = append(t.Agents, r.id)
		switch r.Status {
		case workers.Done:
			wrote = wrote || r.Outcome == changeset.Landed || r.Outcome == changeset.Held
		case workers.Unchanged:
			t.Unchanged, open = true, true
		case workers.Interrupted:
			open = true
		default:
			failed = true
			if r.writer {
				failedBy = append(failedBy, r.id)
			}
		}
	}
	if wrote {
		t.FailedBy, t.Changed = nil, true
	}
	t.Unchanged = t.Unchanged && !t.Changed
	t.FailedBy = slices.Concat(t.FailedBy, slices.DeleteFunc(failedBy, func(id string) bool { return slices.Contains(t.FailedBy, id) }))
	switch {
	case failed || len(t.FailedBy) > 0:
		t.Status = TodoFailed
	case open || t.Unchanged: // a reader does not settle whether a change was needed
		t.Status = TodoPending
	default:
		t.Status = TodoDone
	}
	return t
}

// canChange reports whether a worker of this type can change the project, itself or through its delegates.
func (r *run) canChange(t agenttypes.Type) bool {
	return t.Writer() || t.Has(taskToolName) && slices.ContainsFunc(r.Types.Delegates(t), agenttypes.Type.Writer)
}
