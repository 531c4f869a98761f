package orchestrator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// An admitter checks the task calls of one reply, and gives each a worker and a todo.
// Its methods run under the run's lock, and their errors are for the model.
type admitter struct {
	run    *run
	parent *agent
	state  *AgentState // the parent's
	todos  *todoList
	calls  []*taskCall
	// earlier has the calls of the reply that were admitted before, as by an earlier process.
	earlier map[string]*admittedCall
	// unplanned says that no list exists or was attempted, so a task's todo refers to nothing.
	unplanned bool

	tasks []*dispatch
}

// admit returns the tasks that the calls stand for, which it has added to the scheduler. It gives the other calls a refusal.
// The new todos and the admissions are one event, so that a resume finds both or neither.
func admit(parent *agent, calls []*taskCall) ([]*dispatch, error) {
	r := parent.run
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.state.Agent(parent.id)
	a := &admitter{
		run:       r,
		parent:    parent,
		state:     state,
		todos:     &state.todos,
		calls:     calls,
		earlier:   r.progress.of(parent.id).byCall,
		unplanned: len(state.todos.items) == 0 && !state.planned,
	}
	var admissions []Admission
	changed, _ := state.todos.try(func(*todoList) error { // it cannot fail
		admissions = a.admitAll()
		return nil
	})
	a.recallAnswered()
	if len(changed)+len(admissions) == 0 {
		return a.tasks, nil
	}
	return a.tasks, r.emitLocked(Event{Type: EventTodos, Agent: parent.id, Todos: changed, Admitted: admissions})
}

// admitAll returns the admissions that the journal has yet to hear of.
func (a *admitter) admitAll() []Admission {
	var admissions []Admission
	for _, call := range a.calls {
		earlier := a.earlier[call.id]
		if earlier != nil {
			call.refusal = nil // what was admitted once goes on, whatever has changed since
		}
		if call.refusal != nil {
			continue
		}
		d, err := a.admitOne(call)
		if err != nil {
			call.refusal = new(workers.Faultf("task", "%v.", err))
			continue
		}
		a.run.scheduler.add(d)
		a.tasks = append(a.tasks, d)
		if earlier == nil {
			admissions = append(admissions, Admission{Call: call.id, Agent: d.id, Todo: d.todo})
		}
	}
	return admissions
}

func (a *admitter) admitOne(call *taskCall) (*dispatch, error) {
	in := call.args
	earlier := a.earlier[call.id]
	if a.unplanned || earlier != nil {
		in.Todo = ""
	}
	if _, ok := a.todos.get(in.Todo); !ok && in.Todo != "" {
		return nil, fmt.Errorf("there is no todo %q; add it with the todo tool, or leave todo out", in.Todo)
	}
	partial := in.Verify != nil && !*in.Verify
	d := &dispatch{
		taskSpec: taskSpec{prompt: in.Prompt, todo: in.Todo, skills: in.Skills, files: in.Files, partial: partial},
		parent:   a.parent,
		answer:   call.answer,
	}
	if strings.TrimSpace(in.Prompt) == "" {
		if err := a.handOver(d, in); err != nil {
			return nil, err
		}
	}

	var err error
	switch {
	case earlier != nil:
		err = a.readmit(d, earlier, in.Agent)
	case in.Resume != "" && (in.Agent == "" || a.mayMeanWorker(in.Resume)):
		err = a.useFinishedWorker(d, in.Resume)
	default:
		err = a.useNewWorker(d, call.id, in.Agent)
	}
	if _, limited := errors.AsType[noRoomError](err); limited && (a.parent.typ.Has(todoToolName) || !a.parent.typ.Writer()) {
		// A writer may do the work itself, and so may anyone who only wanted something read.
		needsWorker := !a.parent.typ.Writer() && a.wouldWrite(in.Agent)
		return nil, fmt.Errorf("%w. Its work stays on your list as todo %s", err, a.keepRefused(d, needsWorker))
	}
	if err != nil {
		return nil, err
	}
	a.assignTodo(d)
	return d, nil
}

func (a *admitter) wouldWrite(typeName string) bool {
	typ, err := a.run.Types.Get(typeName)
	return err == nil && a.run.canChange(typ)
}

// noRoomError is the refusal of a task that is in order, but that the run's limits have no room for.
type noRoomError struct{ error }

// keepRefused leaves a failed todo for a task that cannot start, so that its work does not drop out of the account. It returns the id.
func (a *admitter) keepRefused(d *dispatch, needsWorker bool) string {
	todo, ok := a.todos.get(d.todo)
	if !ok {
		todo = Todo{ID: a.todos.freshID(), Content: cmp.Or(d.title, title(d.prompt))}
		if same := a.todos.where(func(t Todo) bool { return t.Status == TodoFailed && t.Content == todo.Content }); len(same) > 0 {
			todo = same[0]
		}
	}
	todo.Status = TodoFailed
	todo.Refused = needsWorker
	a.todos.put(todo)
	return todo.ID
}

// assignTodo gives a task without a todo the one that it retries, or else a new one.
func (a *admitter) assignTodo(d *dispatch) {
	if d.todo == "" {
		d.todo = a.retriedTodo(d.typ)
	}
	if d.todo == "" {
		d.todo = a.todos.freshID()
		a.todos.put(Todo{ID: d.todo, Content: cmp.Or(d.title, title(d.prompt)), Status: TodoPending})
	}
	todo, _ := a.todos.get(d.todo)
	d.title = title(todo.Content)
}

// retriedTodo returns the todo that a task without one is a retry of: the only failed todo,
// unless another task has it, or it needs a writer and this is none.
func (a *admitter) retriedTodo(typ agenttypes.Type) string {
	failed := a.todos.where(func(t Todo) bool { return t.Status == TodoFailed || len(t.FailedBy) > 0 && !t.closed() })
	if len(failed) != 1 {
		return ""
	}
	todo := failed[0]
	named := slices.ContainsFunc(a.calls, func(c *taskCall) bool { return c.args.Todo == todo.ID })
	if named || a.activeTodo(todo.ID) != nil || len(todo.FailedBy) > 0 && !a.run.canChange(typ) {
		return ""
	}
	return todo.ID
}

func (a *admitter) activeTodo(id string) *activeTodo {
	return a.run.scheduler.active[todoKey{agent: a.parent.id, todo: id}]
}

// handOver makes d the parent's own task, whole.
func (a *admitter) handOver(d *dispatch, in taskArgs) error {
	if in.Resume != "" && a.mayMeanWorker(in.Resume) {
		return errors.New("prompt is empty; tell the worker what to do next")
	}
	if countCalls(a.state.lastCalls, taskToolName) > 1 {
		return errors.New("a task without a prompt takes the whole request, so it must be the only task of its reply; give each task a prompt")
	}
	d.handOver = true
	d.prompt = a.parent.job.prompt
	if a.parent.parent == nil {
		_, d.prompt = a.run.state.userWords()
		d.title = a.run.state.requestTitle
	}
	return nil
}

// checkHandOver says why a type cannot be handed the parent's whole task, or returns nil.
func (a *admitter) checkHandOver(t agenttypes.Type) error {
	switch {
	case t.Request != nil && !*t.Request:
		return fmt.Errorf("the type %s is not shown the user's request, so it needs a prompt", t.Name)
	case a.parent.typ.Writer() && !t.Writer():
		return fmt.Errorf("prompt is empty; tell the %s worker what to find out", t.Name)
	default:
		return nil
	}
}

// mayMeanWorker reports whether id is a worker's, or could be a slip for one.
func (a *admitter) mayMeanWorker(id string) bool {
	return len(a.parent.children) > 0 || a.run.state.Agent(id) != nil || a.hasTaskFor(id)
}

func (a *admitter) hasTaskFor(worker string) bool {
	return slices.ContainsFunc(a.tasks, func(d *dispatch) bool { return d.id == worker })
}

// readmit takes up a task as an earlier process left it.
func (a *admitter) readmit(d *dispatch, earlier *admittedCall, typeName string) error {
	d.id = earlier.Agent
	d.todo = earlier.Todo
	d.earlierReport = earlier.report
	d.worker = a.parent.children[d.id]
	if d.worker != nil {
		d.typ = d.worker.typ
		d.resumed = earlier.started && earlier.report == nil
		return nil
	}
	typ, err := a.run.Types.Get(typeName)
	if err != nil {
		return err
	}
	d.typ = typ
	*a.parent.treeSize++
	return nil
}

// recallAnswered gives each active todo the reports of the tasks that were started together with
// these ones, and that an earlier process has answered already.
func (a *admitter) recallAnswered() {
	together := 0
	for _, call := range a.calls {
		if earlier := a.earlier[call.id]; earlier != nil {
			together = earlier.together
		}
	}
	for _, call := range a.state.lastCalls {
		earlier := a.earlier[call.ID]
		if earlier == nil || earlier.together != together || earlier.report == nil {
			continue
		}
		if slices.ContainsFunc(a.calls, func(c *taskCall) bool { return c.id == call.ID }) {
			continue
		}
		if active := a.activeTodo(earlier.Todo); active != nil {
			canChange := a.run.canChange(a.parent.children[earlier.Agent].typ)
			active.reports = append(active.reports, workerReport{Report: *earlier.report, id: earlier.Agent, canChange: canChange})
		}
	}
}

func (a *admitter) useNewWorker(d *dispatch, callID, typeName string) error {
	typ, err := a.allowedType(typeName)
	if err != nil {
		return err
	}
	if d.handOver {
		if err := a.checkHandOver(typ); err != nil {
			return err
		}
	}
	*a.parent.treeSize++
	d.typ = typ
	// The id depends only on where the call stands, so a replay gives the same one.
	index := slices.IndexFunc(a.state.lastCalls, func(c workers.Call) bool { return c.ID == callID })
	d.id = fmt.Sprintf("%s-%d-%d", typ.Name, a.state.replies, index+1)
	if a.parent.parent != nil {
		d.id = a.parent.id + "." + d.id
	}
	return nil
}

// allowedType returns the named type, if the parent may start one more worker of it.
func (a *admitter) allowedType(name string) (agenttypes.Type, error) {
	r := a.run
	typ, _ := r.Types.Get(name) // an unknown name is no delegate
	isDelegate := slices.ContainsFunc(r.Types.Delegates(a.parent.typ), func(t agenttypes.Type) bool { return t.Name == typ.Name })
	switch {
	case a.parent.depth >= r.Limits.Depth:
		return typ, noRoomError{fmt.Errorf("workers may be nested only %d deep (limits.depth); do this yourself, or report what is left", r.Limits.Depth)}
	case !isDelegate:
		var names []string
		for _, t := range r.offeredTypes(a.parent.typ) {
			names = append(names, t.Name)
		}
		return typ, fmt.Errorf("you cannot start a worker of type %q; %s", name, text.Choices(name, names))
	case r.planning && r.canChange(typ):
		return typ, errPlanning
	case *a.parent.treeSize >= r.Limits.Agents:
		return typ, noRoomError{fmt.Errorf("this run has reached its limit of %s (limits.agents); continue a finished one with resume, or report what is left",
			text.Count(r.Limits.Agents, "worker"))}
	default:
		return typ, nil
	}
}

func (a *admitter) useFinishedWorker(d *dispatch, id string) error {
	if a.hasTaskFor(id) {
		return fmt.Errorf("worker %s already has a task in this reply; put both in one prompt", id)
	}
	state := a.run.state.Agent(id)
	if state == nil || state.Task.Parent != a.parent.id {
		var ids []string
		for _, worker := range a.run.state.workersOf(a.parent.id) {
			ids = append(ids, worker.ID)
		}
		return fmt.Errorf("resume takes the id of a finished worker of yours, not %q; %s. Leave it out to start a new worker", id, text.Choices(id, ids))
	}
	worker := a.parent.children[id]
	if a.run.planning && a.run.canChange(worker.typ) {
		return errPlanning
	}
	d.id = id
	d.worker = worker
	d.typ = worker.typ
	d.todo = cmp.Or(d.todo, state.Task.Todo)
	return nil
}
