package orchestrator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

const taskToolName = "task"

type taskArgs struct {
	Agent      string   `json:"agent" jsonschema:"the worker type"`
	Prompt     string   `json:"prompt,omitempty" jsonschema:"its part of the work; leave out to hand over the whole request"`
	Files      []string `json:"files,omitempty" jsonschema:"files to attach, as path or path:from-to"`
	Todo       string   `json:"todo,omitempty" jsonschema:"id of its todo"`
	Skills     []string `json:"skills,omitempty" jsonschema:"skills for it to start with"`
	Resume     string   `json:"resume,omitempty" jsonschema:"id of a worker to continue, or to message if it is running"`
	Cancel     bool     `json:"cancel,omitempty" jsonschema:"stop that worker"`
	Background bool     `json:"background,omitempty" jsonschema:"return at once; the report comes as a message"`
	Verify     *bool    `json:"verify,omitempty" jsonschema:"false for a step that cannot pass the checks until the todos after it are done"`
}

// taskTool admits the task calls of a reply, has the scheduler start them, and waits for the results of those that block.
type taskTool struct {
	parent *agent
	args   *workers.Args[taskArgs]
}

// A taskCall is one call of the tool. Admission gives it a result or a task.
type taskCall struct {
	id     string
	args   taskArgs
	result *workers.Result
	task   *dispatch
	answer func(workers.Result)
}

func newTaskTool(parent *agent) taskTool {
	return taskTool{parent: parent, args: workers.NewArgs[taskArgs]()}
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

// RunAll implements [workers.FanOut]. A task's failure is its result, so an error means that the run or the parent is stopping.
func (t taskTool) RunAll(ctx context.Context, calls []workers.Call, done func(int, workers.Result)) error {
	j := t.parent.job
	var taskCalls []*taskCall
	for i, call := range calls {
		c := &taskCall{id: call.ID, answer: func(result workers.Result) { done(i, result) }}
		c.args, c.result = t.decode(call)
		taskCalls = append(taskCalls, c)
	}
	tasks, err := admit(t.parent, taskCalls)
	var waiting []*taskCall
	for _, c := range taskCalls {
		if c.result != nil {
			c.answer(*c.result)
		} else if c.task != nil {
			waiting = append(waiting, c)
		}
	}
	if err != nil {
		return err
	}

	j.releasePlace()
	j.run.scheduler.start(j, tasks)
	if err := j.answerCalls(ctx, waiting); err != nil {
		return err
	}
	return j.takePlace(ctx)
}

// answerCalls gives each call its task's report, or leaves the task to the background.
// It returns what kept any task from a result.
func (j *job) answerCalls(ctx context.Context, calls []*taskCall) error {
	r := j.run
	var failed []*dispatch
	for len(calls) > 0 {
		var due []*taskCall
		var detachErr error
		err := r.await(ctx, func() bool {
			detachErr = j.detach(calls)
			calls = slices.DeleteFunc(calls, func(c *taskCall) bool {
				isDue := c.task.ended || c.task.call.detached
				if isDue {
					due = append(due, c)
					j.settleCall(c)
				}
				return isDue
			})
			return len(due) > 0 || detachErr != nil
		})
		switch {
		case detachErr != nil:
			return detachErr
		case err != nil && j.ctx.Err() == nil:
			return err
		case err != nil: // the run is stopping, and a task may say why
			ctx = context.WithoutCancel(ctx)
		}
		for _, c := range due {
			if c.result != nil {
				c.answer(*c.result)
			} else {
				failed = append(failed, c.task)
			}
		}
	}
	return worstError(failed)
}

// settleCall gives a call that waits no longer its result, unless its task was kept from one. The caller holds the run's lock.
func (j *job) settleCall(c *taskCall) {
	d := c.task
	switch {
	case d.call.detached:
		c.result = new(backgroundResult(d.call))
		if !d.background {
			c.result.Text += " " + detachedNote
		}
	case d.err == nil:
		c.result = &d.result
		j.forget(d)
	}
}

func backgroundResult(call *admittedCall) workers.Result {
	return workers.Result{Text: fmt.Sprintf(backgroundNote, call.Agent, call.Todo)}
}

// detach leaves to the background the tasks that were sent there, and all others if the agent must not be kept waiting.
// The caller holds the run's lock.
func (j *job) detach(calls []*taskCall) error {
	a := j.agent
	needed := slices.ContainsFunc(j.run.state.mailboxes[a.id].unread, func(m mail) bool { return m.kind != MailReport })
	// A worker that waits for an answer may have the slot or the todo that one of these waits for.
	if len(j.askingWorkers()) > 0 {
		needed = needed || slices.ContainsFunc(calls, func(c *taskCall) bool { return j.run.canChange(c.task.typ) || len(c.task.dependencies) > 0 })
	}
	var detached []Admission
	for _, c := range calls {
		d := c.task
		if (needed || d.background) && !d.ended && !d.call.detached {
			detached = append(detached, d.call.Admission)
		}
	}
	if len(detached) == 0 || a.guided { // guided steps have no way to wait
		return nil
	}
	return j.run.emitLocked(Event{Type: EventDetached, Agent: a.id, Admitted: detached})
}

// decode reads a call. Some models fill in every optional argument, so here and in
// admission a value that can refer to nothing does not cost the call.
func (t taskTool) decode(call workers.Call) (taskArgs, *workers.Result) {
	in, refusal := t.args.Decode(withType(call))
	in.Todo = strings.TrimSpace(in.Todo)
	in.Resume = strings.TrimSpace(in.Resume)
	var skills []string
	for _, name := range in.Skills {
		_, err := Preloadable(t.parent.run.scanSkills(), name)
		switch {
		case err == nil:
			skills = append(skills, name)
		case name != in.Agent && name != "":
			return in, new(workers.Faultf("task", "%v.", err))
		}
	}
	in.Skills = skills
	return in, refusal
}

// withType gives a follow-up that names no type an empty one. It needs none, since its worker has one.
func withType(call workers.Call) workers.Call {
	var args map[string]any
	_ = json.Unmarshal(call.Args, &args) // decoding refuses what is no object
	if resume, _ := args["resume"].(string); resume != "" && args["agent"] == nil {
		args["agent"] = ""
		call.Args, _ = json.Marshal(args) // it was just decoded
	}
	return call
}

// siblingsOf describes the task calls of a reply, except those that have started no task.
func siblingsOf(calls []workers.Call, without []string) []sibling {
	var siblings []sibling
	for _, call := range calls {
		if call.Name != taskToolName || slices.Contains(without, call.ID) {
			continue
		}
		var in taskArgs
		if err := json.Unmarshal(call.Args, &in); err != nil {
			continue
		}
		name := strings.TrimSpace(in.Agent)
		if name == "" {
			name = in.Resume
		}
		siblings = append(siblings, sibling{agent: name, title: title(in.Prompt), files: in.Files})
	}
	return siblings
}
