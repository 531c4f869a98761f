package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	wrapUpNote = "The run's budget is nearly used up. Start nothing new. Finish the step that you are on, then give your final answer. If any of your task is left, begin it with " + unfinished + " and say what."
	raisedNote = "The run's budget has been raised, so you need not wrap up. Finish the whole task."
	userNote   = "The user adds:\n"
	unfinished = "UNFINISHED"
)

// inbox returns what the agent should hear before its next turn.
func (a *agent) inbox() string {
	// Half an item is worth nothing, and guided steps have no way to wrap up.
	low := a.run.Leader == nil && !a.guided && a.run.budget.low() != nil
	a.run.mu.Lock()
	unheard, warned := a.run.state.unheard, a.run.state.Agent(a.id).warned
	a.run.mu.Unlock()
	var notes []string
	if a.parent == nil && len(unheard) > 0 {
		for _, message := range unheard {
			notes = append(notes, userNote+message)
		}
		notes = append(notes, a.updateSkills(a.run.scan(), a.job)...)
	}
	if low && !warned {
		a.run.notify("", "the run neared a limit, and agents were told to wrap up")
		notes = append(notes, wrapUpNote)
	} else if warned && !low {
		notes = append(notes, raisedNote)
	}
	return strings.Join(notes, "\n\n")
}

// gaveUp reports whether the agent ended its work early because it was told to wrap up.
// Its word is taken for that, since it can only make the status worse.
func (a *agent) gaveUp(r *Report) bool {
	return r.Status == workers.Done && a.state().warned && strings.Contains(strings.ToUpper(text.Clip(r.Summary, 40)), unfinished)
}

// restate returns what muster knows of the agent's work, so that it does not depend on a summary.
// Its lists take about room tokens at most.
func (a *agent) restate(ctx context.Context, room int) ([]string, error) {
	var files []changeset.FileChange
	if a.typ.Writer() && !a.job.submitted {
		var err error
		if files, err = a.slot.Changes(ctx); err != nil {
			return nil, fatalError{err}
		}
	}
	texts := append([]string{a.job.brief}, a.active.Prompts()...)

	a.run.mu.Lock()
	defer a.run.mu.Unlock()
	state := a.run.state.Agent(a.id)
	if a.parent == nil {
		texts = append(texts, a.run.state.heard...)
	}
	if !a.typ.Writer() {
		files = sumChanges(state.delegated)
	}
	// Open todos come last, where the bound spares them.
	closed := slices.DeleteFunc(slices.Clone(state.Todos()), func(t Todo) bool { return !t.closed() })
	texts = append(texts, section("Todo list", room/2, append(closed, state.todos.open()...), func(t Todo) string {
		line := fmt.Sprintf("%s (%s): %s", t.ID, t.Status, t.Content)
		if len(t.After) > 0 {
			line += " [after " + strings.Join(t.After, ", ") + "]"
		}
		return line
	}))
	children := slices.DeleteFunc(slices.Clone(a.run.state.Agents), func(s *AgentState) bool { return s.Task.Parent != a.id })
	texts = append(texts, section("Your workers (task with resume continues one)", room/5, children, func(s *AgentState) string {
		status := "still running"
		if s.Report != nil {
			status = string(s.Report.Status)
		}
		return fmt.Sprintf("%s, todo %s: %s", s.ID, s.Task.Todo, status)
	}))
	if state.warned {
		texts = append(texts, wrapUpNote)
	}
	return append(texts, section("Files changed so far", room*3/10, files, changeset.FileChange.String)), nil
}

// section lists under a heading as many of the last items as fit in room tokens, or is "".
func section[T any](heading string, room int, items []T, line func(T) string) string {
	var lines []string
	for i, item := range slices.Backward(items) {
		next := "- " + line(item)
		if room -= len(next)/2 + 1; room < 0 && lines != nil {
			lines = append(lines, fmt.Sprintf("(%d earlier ones are left out)", i+1))
			break
		}
		lines = append(lines, next)
	}
	if lines == nil {
		return ""
	}
	slices.Reverse(lines)
	return "# " + heading + "\n" + strings.Join(lines, "\n")
}
