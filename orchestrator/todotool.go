package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	todoToolName = "todo"
	// maxTodos is ten times the default number of workers, and keeps each update quick.
	maxTodos = 2000
	// maxListed bounds a list of todos or files in a message to a model.
	maxListed = 30
)

type todoArgs struct {
	Todos []todoPatch `json:"todos"`
}

type todoPatch struct {
	ID       string   `json:"id"`
	Content  string   `json:"content,omitempty" jsonschema:"like a commit subject"`
	Status   string   `json:"status,omitempty" jsonschema:"pending, in_progress, done, failed or cancelled"`
	After    []string `json:"after,omitempty" jsonschema:"ids that must be done first"`
	Replaces []string `json:"replaces,omitempty" jsonschema:"ids of failed todos that it stands in for"`
}

func newTodoTool(a *agent) workers.Tool {
	spec := workers.ToolSpec{
		Name:        todoToolName,
		Description: "Plan large work as todos, merged into the list by id. It starts nothing. Tasks set the status of their todos.",
		Order:       workers.First, // so that the reply's tasks find their todos
	}
	return workers.NewTool(spec, func(_ context.Context, in todoArgs) (workers.Result, error) {
		var answer string
		err := a.run.editTodos(a.id, func(l *todoList) error {
			if err := l.merge(in.Todos); err != nil {
				return err
			}
			answer = "Saved. No todo is open."
			if open := l.open(); len(open) > 0 {
				answer = "Saved. Open todos: " + listTodos(open)
			}
			return nil
		})
		if err != nil && !endsRun(err) {
			return workers.Faultf("todo", "%v. The list was not changed.", err), nil
		}
		if err == nil {
			err = a.job.stopCancelledTodos()
		}
		return workers.Result{Text: answer}, err
	})
}

// stopCancelledTodos stops the tasks whose todos have been cancelled since they were given out.
func (j *job) stopCancelledTodos() error {
	return j.stopTasks(stoppedByParent, func(d *dispatch) bool {
		todo, _ := j.run.state.Agent(j.agent.id).todos.get(d.todo)
		d.own.cancelled = todo.Status == TodoCancelled && !d.own.wasCancelled
		return d.own.cancelled
	})
}

// editTodos records what edit changes in an agent's list, unless it fails. edit runs under the run's lock.
func (r *run) editTodos(agent string, edit func(*todoList) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	changed, err := r.state.Agent(agent).todos.try(edit)
	if err != nil || len(changed) == 0 {
		return err
	}
	return r.emitLocked(Event{Type: EventTodos, Agent: agent, Todos: changed})
}

// viewTodos calls view with an agent's list, under the run's lock.
func (r *run) viewTodos(agent string, view func(*todoList)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	view(&r.state.Agent(agent).todos)
}

// merge applies a todo call. After an error the list is partly changed.
func (l *todoList) merge(patches []todoPatch) error {
	for _, p := range patches {
		if err := l.patch(p); err != nil {
			return err
		}
	}
	if len(l.items) > maxTodos {
		return fmt.Errorf("a list holds at most %d todos; make each cover more", maxTodos)
	}
	if err := l.check(); err != nil {
		return err
	}
	if err := l.checkReplacements(); err != nil {
		return err
	}
	l.clearReplaced()
	for _, t := range l.items {
		if len(t.FailedBy) > 0 && t.closed() {
			return fmt.Errorf("todo %s cannot be marked %s, because its task failed. %s", t.ID, t.Status, waysOutOfFailure)
		}
		if t.Refused && t.closed() {
			return fmt.Errorf("todo %s cannot be marked %s, because its task never ran. Give it to a finished worker with resume, or say that it is not done", t.ID, t.Status)
		}
	}
	return nil
}

func (l *todoList) patch(p todoPatch) error {
	id := strings.TrimSpace(p.ID)
	t, exists := l.get(id)
	switch {
	case id == "":
		return errors.New(`every todo needs an id, such as "1"`)
	case !exists && strings.TrimSpace(p.Content) == "":
		return fmt.Errorf("there is no todo %q, and a new one needs content", id)
	case !exists:
		t = Todo{ID: id, Status: TodoPending}
	}
	t.Content = cmp.Or(strings.TrimSpace(p.Content), t.Content)
	if p.After != nil {
		t.After = p.After
	}
	if p.Replaces != nil {
		t.Replaces = p.Replaces
	}
	if p.Status != "" {
		status, err := parseTodoStatus(p.Status)
		if err != nil {
			return err
		}
		t.Status = status
	}
	l.put(t)
	return nil
}

func parseTodoStatus(s string) (TodoStatus, error) {
	// Models bring the words of other tools.
	s = strings.NewReplacer("-", "_", " ", "_", "completed", "done", "complete", "done", "canceled", "cancelled").Replace(strings.ToLower(s))
	accepted := []string{string(TodoPending), string(TodoInProgress), string(TodoDone), string(TodoFailed), string(TodoCancelled)}
	if !slices.Contains(accepted, s) {
		return "", fmt.Errorf("unknown status %q; %s", s, text.Choices(s, accepted))
	}
	return TodoStatus(s), nil
}

// listTodos names todos with their status.
func listTodos(todos []Todo) string {
	return listSome(todos, func(t Todo) string { return fmt.Sprintf("%s (%s)", t.ID, describeStatus(t)) })
}

func listTodosWithContent(todos []Todo) string {
	return listSome(todos, func(t Todo) string { return fmt.Sprintf("%s (%s: %s)", t.ID, describeStatus(t), title(t.Content)) })
}

func describeStatus(t Todo) string {
	if t.Unchanged && !t.closed() {
		return string(t.Status) + ", changed nothing"
	}
	return string(t.Status)
}

func listSome[T any](items []T, format func(T) string) string {
	var parts []string
	for _, item := range items[:min(len(items), maxListed)] {
		parts = append(parts, format(item))
	}
	if len(items) > maxListed {
		parts = append(parts, fmt.Sprintf("and %d more", len(items)-maxListed))
	}
	return strings.Join(parts, ", ")
}
