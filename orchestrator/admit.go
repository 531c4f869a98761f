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
	// unplanned says that no list exists or was attempted, so a task's todo refers to nothing.
	unplanned bool

	tasks []*dispatch
}

// admit gives each call a task or a result, and returns the new tasks, which it has added to the scheduler.
// The new todos and the admissions are one event, so that a resume finds both or neither.
func admit(parent *agent, calls []*taskCall) ([]*dispatch, error) {
	r := parent.run
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.state.Agent(parent.id)
	a := &admitter{run: r, parent: parent, state: state, todos: &state.todos, calls: calls}
	a.unplanned = len(state.todos.items) == 0 && !state.planned
	for _, call := range calls {
		if err := a.sortOut(call); err != nil {
			return nil, err
		}
	}

	var admissions []Admission
	changed, _ := state.todos.try(func(*todoList) error { // it cannot fail
		admissions = a.admitAll()
		return nil
	})
	if len(changed)+len(admissions) == 0 {
		return nil, nil
	}
	if err := r.emitLocked(Event{Type: EventTodos, Agent: parent.id, Todos: changed, Admitted: admissions}); err != nil {
		return nil, err
	}

	var taskless []string
	for _, call := range calls {
		if r.progress.of(parent.id).byCall[call.id] == nil {
			taskless = append(taskless, call.id)
		}
	}
	siblings := siblingsOf(state.lastCalls, taskless)
	projectMap := new(sharedMap)
	for _, d := range a.tasks {
		d.call = r.progress.of(d.id).call
		d.siblings = siblings
		d.projectMap = projectMap
		r.scheduler.add(d)
	}
	return a.tasks, nil
}

// sortOut deals with a call that is to start nothing: one that an earlier process admitted, one for a running worker, and an outdated one.
func (a *admitter) sortOut(call *taskCall) error {
	if earlier := a.run.progress.of(a.parent.id).byCall[call.id]; earlier != nil {
		call.result = new(backgroundResult(earlier)) // unless it is still to be waited for
		for _, d := range a.parent.job.tasks {
			if d.call == earlier {
				call.result = nil
				call.task = d
			}
		}
		return nil
	}
	if call.result != nil {
		return nil
	}
	if err := a.steer(call); err != nil {
		return err
	}
	if call.result == nil && !a.parent.guided && a.run.state.hasInstructions(a.parent.id) {
		call.result = new(outdatedCall())
	}
	return nil
}

func (a *admitter) admitAll() []Admission {
	var admissions []Admission
	for _, call := range a.calls {
		if call.result != nil || call.task != nil {
			continue
		}
		d, err := a.admitOne(call)
		if err != nil {
			call.result = new(workers.Faultf("task", "%v.", err))
			continue
		}
		call.task = d
		a.tasks = append(a.tasks, d)
		admissions = append(admissions, Admission{Call: call.id, Agent: d.id, Todo: d.todo})
	}
	return admissions
}

// newDispatch returns the task that a call describes. Without a prompt, that is the parent's own task, whole.
// The caller holds the run's lock.
func newDispatch(parent *agent, in taskArgs) *dispatch {
	partial := in.Verify != nil && !*in.Verify
	spec := taskSpec{prompt: in.Prompt, todo: in.Todo, skills: in.Skills, files: in.Files, partial: partial}
	d := &dispatch{taskSpec: spec, parent: parent, background: in.Background}
	if strings.TrimSpace(in.Prompt) != "" {
		return d
	}
	d.handOver = true
	d.prompt = parent.job.prompt
	if parent.parent == nil {
		_, d.prompt = parent.run.state.userWords(parent.id)
		d.title = parent.run.state.requestTitle
	}
	return d
}

func (a *admitter) admitOne(call *taskCall) (*dispatch, error) {
	in := call.args
	if a.unplanned {
		in.Todo = ""
	}
	if _, ok := a.todos.get(in.Todo); !ok && in.Todo != "" {
		return nil, fmt.Errorf("there is no todo %q; add it with the todo tool, or leave todo out", in.Todo)
	}
	if active := a.activeTodo(in.Todo); active != nil {
		return nil, fmt.Errorf("%s is still at work on todo %s; message or cancel it with resume, or give this task another todo", active.worker, in.Todo)
	}
	d := newDispatch(a.parent, in)
	if d.handOver {
		if err := a.mayHandOver(in); err != nil {
			return nil, err
		}
	}

	var err error
	if in.Resume != "" && (in.Agent == "" || a.mayMeanWorker(in.Resume)) {
		err = a.useFinishedWorker(d, in.Resume)
	} else {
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
	taken := slices.ContainsFunc(a.tasks, func(d *dispatch) bool { return d.todo == todo.ID })
	if named || taken || a.activeTodo(todo.ID) != nil || len(todo.FailedBy) > 0 && !a.run.canChange(typ) {
		return ""
	}
	return todo.ID
}

func (a *admitter) activeTodo(id string) *activeTodo {
	return a.run.scheduler.active[todoKey{agent: a.parent.id, todo: id}]
}

// mayHandOver says why a call cannot give away the parent's whole task, or returns nil.
func (a *admitter) mayHandOver(in taskArgs) error {
	switch {
	case in.Resume != "" && a.mayMeanWorker(in.Resume):
		return errors.New("prompt is empty; tell the worker what to do next")
	case countCalls(a.state.lastCalls, taskToolName) > 1:
		return errors.New("a task without a prompt takes the whole request, so it must be the only task of its reply; give each task a prompt")
	case len(a.parent.job.tasks) > 0:
		return errors.New("a task without a prompt takes the whole request, but other workers are running; give it a prompt")
	default:
		return nil
	}
}

// checkHandOver says why a type cannot be handed the parent's whole task, or returns nil.
func (a *admitter) checkHandOver(t agenttypes.Type) error {
	switch {
	case hidesRequest(t):
		return fmt.Errorf("the type %s is not shown the user's request, so it needs a prompt", t.Name)
	case a.parent.typ.Writer() && !t.Writer():
		return fmt.Errorf("prompt is empty; tell the %s worker what to find out", t.Name)
	default:
		return nil
	}
}

// mayMeanWorker reports whether id is a worker's, or could be a slip for one.
func (a *admitter) mayMeanWorker(id string) bool {
	return len(a.parent.children)+len(a.parent.job.tasks) > 0 || a.run.state.Agent(id) != nil || a.hasTaskFor(id)
}

func (a *admitter) hasTaskFor(worker string) bool {
	return slices.ContainsFunc(a.tasks, func(d *dispatch) bool { return d.id == worker })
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
	if state == nil || state.Task.Parent != a.parent.id || state.Task.Reviews != "" {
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
	if a.activeTodo(state.Task.Todo) == nil {
		d.todo = cmp.Or(d.todo, state.Task.Todo)
	}
	return nil
}
