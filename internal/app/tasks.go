package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// Tasks ties the steps of a run's change to the tasks in its journal.
type Tasks struct {
	// byAuthor has the task of each submission. Under Seq 0 it has the agent's latest task.
	byAuthor map[gitstore.Author]task
	// after has what each todo comes after, when it was last written.
	after map[todoKey][]string
}

type task struct {
	todo    todoKey
	request string
}

// A todoKey names a todo among all lists. A later turn may use an id again.
type todoKey struct {
	owner, id string
	turn      int
}

// ReadTasks reads a run's journal.
func ReadTasks(run runs.Run) (Tasks, error) {
	t := Tasks{byAuthor: map[gitstore.Author]task{}, after: map[todoKey][]string{}}
	submissions := map[string]int{}
	var request string
	var turn int
	var ended bool
	err := journal.Read(run.Dir, func(e orchestrator.Event) {
		if !e.Whole() {
			return
		}
		latest := gitstore.Author{Agent: e.Agent}
		switch e.Type {
		case orchestrator.EventRunStarted:
			request = e.Run.Task
		case orchestrator.EventRunFinished:
			ended = !e.Result.Status.Resumable() && e.Result.Status != orchestrator.StatusPlanned
		case orchestrator.EventRunResumed:
			if ended && e.Text != "" {
				request = e.Text
				turn++
			}
			ended = false
		case orchestrator.EventAgentStarted:
			t.byAuthor[latest] = task{todo: todoKey{owner: e.Task.Parent, id: e.Task.Todo, turn: turn}, request: request}
		case orchestrator.EventLanding:
			submissions[e.Agent]++
			t.byAuthor[gitstore.Author{Agent: e.Agent, Seq: submissions[e.Agent]}] = t.byAuthor[latest]
		case orchestrator.EventTodos:
			for _, todo := range e.Todos {
				t.after[todoKey{owner: e.Agent, id: todo.ID, turn: turn}] = todo.After
			}
		}
	})
	return t, err
}

func (t Tasks) of(author gitstore.Author) task {
	if found, ok := t.byAuthor[author]; ok {
		return found
	}
	return t.byAuthor[gitstore.Author{Agent: author.Agent}]
}

// Requests returns the [delivery.Change.Request] of a run. It reads the journal at its first call.
func Requests(run runs.Run) func(delivery.Step) string {
	read := sync.OnceValues(func() (Tasks, error) { return ReadTasks(run) })
	return func(step delivery.Step) string {
		tasks, _ := read() // a message is sound without the request
		if len(step.Authors) == 0 {
			return ""
		}
		return tasks.of(step.Authors[0]).request
	}
}

// Name returns the ids that a step answers to, and its subject.
func (t Tasks) Name(step delivery.Step) string {
	var names []string
	for _, author := range step.Authors {
		names = append(names, t.authorName(author))
	}
	if len(names) == 0 {
		return step.Subject()
	}
	return text.List(names) + ": " + step.Subject()
}

func (t Tasks) authorName(author gitstore.Author) string {
	if todo := t.of(author).todo.id; todo != "" {
		return author.Agent + " (todo " + todo + ")"
	}
	return author.Agent
}

// Find returns the steps of the agent or the todo with the given id. Of todos that share an id, the latest counts.
func (t Tasks) Find(steps []delivery.Step, id string) ([]delivery.Step, error) {
	var todo todoKey
	var names []string
	for _, step := range steps {
		for _, author := range step.Authors {
			key := t.of(author).todo
			names = append(names, t.authorName(author))
			outranked := todo.owner == orchestrator.TopAgent && key.owner != orchestrator.TopAgent
			if key.id == id && !outranked {
				todo = key
			}
		}
	}
	found := slices.DeleteFunc(slices.Clone(steps), func(step delivery.Step) bool {
		return !slices.ContainsFunc(step.Authors, func(a gitstore.Author) bool {
			return a.Agent == id || todo.id != "" && t.of(a).todo == todo
		})
	})
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(found) > 0:
		return found, nil
	case len(names) == 0:
		return nil, errors.New("the run has no change by task: nothing has landed, or an earlier release made it")
	}
	return nil, fmt.Errorf("no change of a task %q has landed; the tasks are %s, and muster diff --stat describes them", id, text.List(names))
}

// Dependents describes the later steps, not undone, that depend on the chosen ones, directly or through each other.
// A step depends on another if its todo comes after the other's, or if it changes one of the same files.
func (t Tasks) Dependents(steps, chosen []delivery.Step) (dependents []string) {
	files := map[string]bool{}
	todos := map[todoKey]bool{}
	for _, step := range steps {
		isChosen := slices.ContainsFunc(chosen, func(c delivery.Step) bool { return c.Commit == step.Commit })
		shared := slices.IndexFunc(step.Files, func(f changeset.FileChange) bool { return files[f.Path] })
		planned := slices.ContainsFunc(step.Authors, func(a gitstore.Author) bool { return t.comesAfter(t.of(a).todo, todos, map[todoKey]bool{}) })
		switch {
		case isChosen:
		case step.Undone:
			continue
		case planned:
			dependents = append(dependents, t.Name(step)+", which was planned after it")
		case shared >= 0:
			dependents = append(dependents, t.Name(step)+", which also changes "+step.Files[shared].Path)
		default:
			continue
		}
		for _, f := range step.Files {
			files[f.Path] = true
		}
		for _, author := range step.Authors {
			todos[t.of(author).todo] = true
		}
	}
	return dependents
}

// comesAfter reports whether todo waits for one of earlier, also by way of todos that changed nothing.
func (t Tasks) comesAfter(todo todoKey, earlier, seen map[todoKey]bool) bool {
	if seen[todo] {
		return false
	}
	seen[todo] = true
	return slices.ContainsFunc(t.after[todo], func(id string) bool {
		before := todoKey{owner: todo.owner, id: id, turn: todo.turn}
		for _, written := t.after[before]; !written && before.turn > 0; _, written = t.after[before] {
			before.turn--
		}
		return earlier[before] || t.comesAfter(before, earlier, seen)
	})
}

// commitFinished commits the change of a run that had finished already. The caller holds the run.
func (s *Session) commitFinished(ctx context.Context, run runs.Run, result *orchestrator.Result) error {
	change, err := delivery.Open(ctx, s.state(), run, s.opts.Env)
	if err != nil {
		return err
	}
	change.Request = Requests(run)
	notify := func(notice string) { result.Notices = append(result.Notices, notice) }
	made, err := change.CommitWhereBegun(ctx, notify)
	result.AddProblem(s.commands.Redact(change.ReportCommits(made, err, notify)))
	return errors.Join(change.Close(), run.SaveSettings(s.settings()))
}
