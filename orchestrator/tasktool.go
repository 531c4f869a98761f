package orchestrator

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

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

// taskTool admits the task calls of a reply, has the scheduler start them, and waits for their results.
type taskTool struct {
	parent *agent
	args   *workers.Args[taskArgs]
}

// A taskCall is one call of the tool.
type taskCall struct {
	id   string
	args taskArgs
	// refusal, if set, is its result.
	refusal *workers.Result
	answer  func(workers.Result)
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
	r := t.parent.run
	var taskCalls []*taskCall
	for i, call := range calls {
		c := &taskCall{id: call.ID, answer: func(result workers.Result) { done(i, result) }}
		c.args, c.refusal = t.decode(call)
		taskCalls = append(taskCalls, c)
	}
	tasks, err := admit(t.parent, taskCalls)
	var refused []string
	for _, c := range taskCalls {
		if c.refusal != nil {
			refused = append(refused, c.id)
			c.answer(*c.refusal)
		}
	}
	if err != nil {
		return err
	}

	siblings := siblingsOf(r.stateOf(t.parent.id).lastCalls, refused)
	projectMap := new(sharedMap)
	for _, d := range tasks {
		d.siblings = siblings
		d.projectMap = projectMap
	}
	t.parent.job.releasePlace()
	r.scheduler.start(ctx, tasks)
	if err := r.scheduler.wait(tasks); err != nil {
		return err
	}
	return t.parent.job.takePlace(ctx)
}

// decode reads a call. Some models fill in every optional argument, so here and in
// admission a value that can refer to nothing does not cost the call.
func (t taskTool) decode(call workers.Call) (taskArgs, *workers.Result) {
	in, refusal := t.args.Decode(call)
	// A follow-up needs no type: its worker has one.
	if refusal != nil && json.Unmarshal(call.Args, &in) == nil && in.Resume != "" {
		refusal = nil
	}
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

// siblingsOf describes the task calls of a reply, those that an earlier process answered too, except the refused.
func siblingsOf(calls []workers.Call, refused []string) []sibling {
	var siblings []sibling
	for _, call := range calls {
		if call.Name != taskToolName || slices.Contains(refused, call.ID) {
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
