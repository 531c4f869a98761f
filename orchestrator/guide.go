package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator/internal/guided"
	"github.com/muster/muster/workers"
)

// A capable model mends a call within a try or two, so this many failures in a row mean that it cannot.
const maxFailedCalls = 4

// guide puts the agent's model behind guided steps, if it is one that needs them and the type's tools allow it.
func (a *agent) guide(seat Seat) {
	a.guided = false
	if a.outside != nil || a.run.Guided == nil || !a.run.Guided(seat) {
		return
	}
	if a.job.reviews != "" { // its task holds the diff, so one plain request serves
		a.worker.Tools = nil
		return
	}
	role, ok := a.run.guidedRole(a.typ, a.depth)
	project, browsable := a.tools.(guided.Project)
	if !ok || !browsable {
		a.run.notify("", fmt.Sprintf("the type %s calls its tools freely, since guided steps need read, and both write and edit to change files", a.typ.Name))
		return
	}
	builtIn := []string{"read", "write", "edit", patchToolName, "glob", "grep", "bash", todoToolName, taskToolName, askToolName}
	unused := slices.DeleteFunc(a.typ.ToolNames(), func(name string) bool { return slices.Contains(builtIn, name) })
	if len(unused) > 0 {
		a.run.notify("", fmt.Sprintf("guided steps do not use the %s type's tools %s", a.typ.Name, text.List(unused)))
	}
	a.guided = true
	a.worker.Unwatched = true
	a.worker.Model = &guided.Steps{
		Model:    a.model,
		Role:     role,
		Project:  project,
		Task:     func(ctx context.Context) guided.Task { return a.job.guidedTask(ctx) },
		Declines: leadingWord.MatchString,
		Notify:   seat.Notify,
	}
}

// guidedRole returns the steps for an agent of type t, and reports whether it has the tools for them.
func (r *run) guidedRole(t agenttypes.Type, depth int) (role guided.Role, ok bool) {
	switch {
	case editsItself(t):
		return guided.Writer, t.Has("read") && t.Has("write") && t.Has("edit")
	case t.Has(taskToolName) && !r.planning && depth < r.Limits.Depth && r.guidedDelegate(t, true) != "":
		return guided.Planner, true
	default:
		return guided.Reader, t.Has("read") && !t.Writer()
	}
}

// guidedDelegate returns the type to which a guided planner gives changes, or else questions. It is "" if there is none.
func (r *run) guidedDelegate(planner agenttypes.Type, writes bool) string {
	fitting := slices.DeleteFunc(r.offeredTypes(planner), func(t agenttypes.Type) bool { return t.Writer() != writes })
	for _, t := range fitting {
		if t.Name == "code" || t.Name == "explore" {
			return t.Name
		}
	}
	if len(fitting) == 0 {
		return ""
	}
	return fitting[0].Name
}

// guidedTask describes the job to the steps. All of it is known again after a resume.
func (j *job) guidedTask(ctx context.Context) guided.Task {
	a := j.agent
	t := j.task()
	described := guided.Task{
		Opening:      t.brief,
		Files:        pathsOf(j.files),
		Edited:       t.escalation.writtenFiles(),
		FailedChecks: t.repairs - t.conflicts + t.fixes,
		Window:       windowOf(ctx, a.model),
		Code:         j.run.guidedDelegate(a.typ, true),
		Explorer:     j.run.guidedDelegate(a.typ, false),
	}
	if j.draftNote != "" || j.assignment != nil && j.assignment.Draft != nil {
		described.Asked = j.prompt // a small model rewrites what it is shown, such as the rules that a codemod's command names
	}
	if j.assignment != nil {
		described.Unwanted = j.assignment.Unwanted
	}
	j.run.mu.Lock()
	for _, m := range j.run.state.mailboxes[a.id].read {
		described.Mail = append(described.Mail, m.note())
	}
	j.run.mu.Unlock()
	if len(described.Files) > 0 && a.parent != nil && a.parent.guided {
		described.Part = described.Files[0]
	}
	return described
}

// cancelOpenTodos cancels what earlier requests left open, which a guided planner has no step to settle.
func (r *run) cancelOpenTodos(agent string) error {
	return r.editTodos(agent, func(l *todoList) error {
		for _, todo := range l.open() {
			todo.Status = TodoCancelled
			l.put(todo)
		}
		return nil
	})
}

// guidedSystemPrompt is what a guided agent keeps of a system prompt. The built-in prompts are about tools, which it does not see.
func (r *run) guidedSystemPrompt(t agenttypes.Type) string {
	own := strings.TrimSpace(t.Prompt)
	if t.IsBuiltin("prompt") {
		own = ""
	}
	return joinParagraphs(own, strings.TrimSpace(t.PromptAppend), scopeRule(t), titled("Project instructions", r.Instructions))
}

// watchCall suggests guided steps to the user of a model whose calls keep failing.
func (a *agent) watchCall(result *workers.Message) {
	switch result.Fault {
	case "":
		a.failedCalls = 0
	case "arguments", "unknown_tool", "not_found", "no_match", "no_change":
		a.failedCalls++
	}
	if a.failedCalls == maxFailedCalls {
		a.suggestGuided("keeps making tool calls that fail")
	}
}

func (a *agent) suggestGuided(symptom string) {
	if a.guided || a.request == nil || a.typ.Outside() {
		return
	}
	a.run.notify("", fmt.Sprintf("%s %s. A small model does better with guided steps: set models: {%[1]q: {guided: true}}", a.request.Model, symptom))
}
