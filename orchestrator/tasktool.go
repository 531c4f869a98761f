package orchestrator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const taskToolName = "task"

type taskArgs struct {
	Agent  string   `json:"agent" jsonschema:"the worker type"`
	Prompt string   `json:"prompt,omitempty" jsonschema:"its part of the work; leave out to hand over the whole request"`
	Files  []string `json:"files,omitempty" jsonschema:"files to attach, as path or path:from-to"`
	Todo   string   `json:"todo,omitempty" jsonschema:"id of its todo"`
	Skills []string `json:"skills,omitempty" jsonschema:"names of skills for it to start with"`
	Resume string   `json:"resume,omitempty" jsonschema:"id of a finished worker, to continue its conversation"`
	Verify *bool    `json:"verify,omitempty" jsonschema:"false for a step that cannot pass the checks until the todos after it are done"`
}

// taskTool admits the task calls of one reply and runs them as one fan-out.
type taskTool struct {
	parent *agent
	args   *workers.Args[taskArgs]
}

func (t taskTool) Spec() workers.ToolSpec {
	return workers.ToolSpec{
		Name:        taskToolName,
		Description: "Have a worker fix, change, create or investigate something, and get its report. Tasks in one reply run in parallel, each as soon as its todo's after list is done.",
		Schema:      t.args.Schema(),
		Order:       workers.Concurrent,
	}
}

func (t taskTool) Run(ctx context.Context, call workers.Call) (result workers.Result, err error) {
	err = t.RunAll(ctx, []workers.Call{call}, func(_ int, r workers.Result) { result = r })
	return result, err
}

func (t taskTool) RunAll(ctx context.Context, calls []workers.Call, done func(int, workers.Result)) error {
	args := make([]taskArgs, len(calls))
	faults := make([]*workers.Result, len(calls))
	f := &fanOut{parent: t.parent, nodes: map[string]*node{}, named: map[string]bool{}}
	f.taskCalls = countTaskCalls(t.parent.state().lastCalls)
	for i, call := range calls {
		if args[i], faults[i] = t.decode(call); t.parent.dispatched[call.ID] != nil {
			faults[i] = nil
		}
		f.named[args[i].Todo] = true
	}
	err := t.parent.schedule(func(l *todoList) error {
		f.unplanned = len(l.items) == 0 && !t.parent.run.state.Agent(t.parent.id).planned
		for i, call := range calls {
			if faults[i] != nil {
				continue
			}
			if err := f.admit(l, call, args[i], func(r workers.Result) { done(i, r) }); err != nil {
				faults[i] = new(workers.Faultf("task", "%v.", err))
			}
		}
		return nil
	}, &f.admitted)
	f.recall(calls)
	var refused []string
	for i, fault := range faults {
		if fault != nil {
			refused = append(refused, calls[i].ID)
			done(i, *fault)
		}
	}
	f.noteSiblings(refused)
	if err != nil {
		return err
	}
	return f.run(ctx)
}

// decode reads a call. Some models fill in every optional argument, so here and in admit
// a value that can refer to nothing does not cost the call.
func (t taskTool) decode(call workers.Call) (taskArgs, *workers.Result) {
	in, fault := t.args.Decode(call)
	// A follow-up needs no type: its worker has one.
	if fault != nil && json.Unmarshal(call.Args, &in) == nil && in.Resume != "" {
		fault = nil
	}
	in.Todo, in.Resume = strings.TrimSpace(in.Todo), strings.TrimSpace(in.Resume)
	var skills []string
	for _, name := range in.Skills {
		if _, err := Preloadable(t.parent.run.scan(), name); err == nil {
			skills = append(skills, name)
		} else if name != in.Agent && name != "" {
			return in, new(workers.Faultf("task", "%v.", err))
		}
	}
	in.Skills = skills
	return in, fault
}

// admit checks one task call, and gives it a worker and a todo. It runs under the run's lock.
func (f *fanOut) admit(l *todoList, call workers.Call, in taskArgs, done func(workers.Result)) error {
	earlier := f.parent.dispatched[call.ID]
	if f.unplanned || earlier != nil {
		in.Todo = ""
	}
	if _, ok := l.get(in.Todo); !ok && in.Todo != "" {
		return fmt.Errorf("there is no todo %q; add it with the todo tool, or leave todo out", in.Todo)
	}
	t := &task{job: job{prompt: in.Prompt, call: call.ID, todo: in.Todo, skills: in.Skills, files: in.Files, partial: in.Verify != nil && !*in.Verify}, done: done}
	if strings.TrimSpace(in.Prompt) == "" {
		if err := f.handOver(t, in); err != nil {
			return err
		}
	}
	var err error
	switch {
	case earlier != nil:
		err = f.readmit(t, earlier, in.Agent)
	case in.Resume != "" && (in.Agent == "" || f.mayMeanWorker(in.Resume)):
		err = f.rehire(t, in.Resume)
	default:
		err = f.hire(t, call, in.Agent)
	}
	if err != nil {
		return err
	}
	if t.todo == "" {
		t.todo = f.retried(l, t.typ)
	}
	if t.todo == "" {
		t.todo = l.freshID()
		l.put(Todo{ID: t.todo, Content: title(t.prompt), Status: TodoPending})
	}
	todo, _ := l.get(t.todo)
	t.title = title(todo.Content)
	if f.nodes[t.todo] == nil {
		needed, standIns := l.prerequisites(t.todo)
		f.nodes[t.todo] = &node{after: append(needed, standIns...), ended: make(chan struct{})}
	}
	f.nodes[t.todo].waiting++
	if f.tasks = append(f.tasks, t); earlier == nil {
		f.admitted = append(f.admitted, Admission{Call: call.ID, Agent: t.id, Todo: t.todo})
	}
	return nil
}

// mayMeanWorker reports whether id is a worker's, or could be a slip for one.
func (f *fanOut) mayMeanWorker(id string) bool {
	return len(f.parent.children) > 0 || f.parent.run.state.Agent(id) != nil ||
		slices.ContainsFunc(f.tasks, func(t *task) bool { return t.id == id })
}

// readmit takes up a task as an earlier process left it.
func (f *fanOut) readmit(t *task, earlier *dispatched, typeName string) (err error) {
	t.id, t.todo, t.ended = earlier.Agent, earlier.Todo, earlier.report
	if t.worker = f.parent.children[t.id]; t.worker == nil {
		*f.parent.hired++
		t.typ, err = f.parent.run.Types.Get(typeName)
		return err
	}
	if t.typ = t.worker.typ; earlier.started && earlier.report == nil {
		t.progress = t.worker.unfinished
	}
	return nil
}

// recall gives each todo the reports of those of its tasks that were answered in an earlier process.
func (f *fanOut) recall(open []workers.Call) {
	for _, call := range f.parent.state().lastCalls {
		d := f.parent.dispatched[call.ID]
		if d == nil || d.report == nil || slices.ContainsFunc(open, func(c workers.Call) bool { return c.ID == call.ID }) {
			continue
		}
		if n := f.nodes[d.Todo]; n != nil {
			n.reports = append(n.reports, taskEnd{Report: *d.report, id: d.Agent, writer: f.parent.run.canChange(f.parent.children[d.Agent].typ)})
		}
	}
}

func (f *fanOut) hire(t *task, call workers.Call, typeName string) error {
	p, r := f.parent, f.parent.run
	typ, _ := r.Types.Get(typeName)
	allowed := slices.ContainsFunc(r.Types.Delegates(p.typ), func(t agenttypes.Type) bool { return t.Name == typ.Name })
	switch {
	case p.depth >= r.Limits.Depth:
		return fmt.Errorf("workers may be nested only %d deep (limits.depth); do this yourself, or report what is left", r.Limits.Depth)
	case !allowed:
		var names []string
		for _, t := range r.offered(p.typ) {
			names = append(names, t.Name)
		}
		return fmt.Errorf("you cannot start a worker of type %q; %s", typeName, text.Choices(typeName, names))
	case r.planning && r.canChange(typ):
		return errPlanning
	case *p.hired >= r.Limits.Agents:
		return fmt.Errorf("this run has reached its limit of %s (limits.agents); continue a finished one with resume, or report what is left",
			text.Count(r.Limits.Agents, "worker"))
	}
	if err := f.mayTakeWhole(typ); err != nil && t.whole {
		return err
	}
	*p.hired++
	// The id depends only on where the call stands, so a replay gives the same one.
	state := r.state.Agent(p.id)
	index := slices.IndexFunc(state.lastCalls, func(c workers.Call) bool { return c.ID == call.ID })
	t.typ, t.id = typ, fmt.Sprintf("%s-%d-%d", typ.Name, state.replies, index+1)
	if p.parent != nil {
		t.id = p.id + "." + t.id
	}
	return nil
}

func (f *fanOut) rehire(t *task, id string) error {
	if slices.ContainsFunc(f.tasks, func(other *task) bool { return other.id == id }) {
		return fmt.Errorf("worker %s already has a task in this reply; put both in one prompt", id)
	}
	state := f.parent.run.state.Agent(id)
	if state == nil || state.Task.Parent != f.parent.id {
		var ids []string
		for _, a := range f.parent.run.state.Agents {
			if a.Task.Parent == f.parent.id {
				ids = append(ids, a.ID)
			}
		}
		return fmt.Errorf("resume takes the id of a finished worker of yours, not %q; %s. Leave it out to start a new worker", id, text.Choices(id, ids))
	}
	if t.worker = f.parent.children[id]; f.parent.run.planning && f.parent.run.canChange(t.worker.typ) {
		return errPlanning
	}
	t.id, t.typ, t.todo = id, t.worker.typ, cmp.Or(t.todo, state.Task.Todo)
	return nil
}

// retried returns the todo that a task without one is a retry of: the only failed todo,
// unless it is taken, replaced, or needs a writer and this is none.
func (f *fanOut) retried(l *todoList, typ agenttypes.Type) string {
	failed := l.where(func(t Todo) bool { return t.Status == TodoFailed || len(t.FailedBy) > 0 && !t.closed() })
	if len(failed) != 1 {
		return ""
	}
	t := failed[0]
	if f.named[t.ID] || f.nodes[t.ID] != nil || len(t.FailedBy) > 0 && !f.parent.run.canChange(typ) {
		return ""
	}
	return t.ID
}
