package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const (
	wrapUpNote = "The run's budget is nearly used up. Start nothing new. Finish the step that you are on, then give your final answer and say what is left."
	raisedNote = "The run's budget has been raised, so you need not wrap up. Finish the whole task."
	userNote   = "The user adds:\n"
	// maxRestated bounds each list that is restated, so that a summary always leaves room to work.
	maxRestated = 200
)

// inbox returns what the agent should hear before its next turn.
func (a *agent) inbox() string {
	low := a.run.budget.low() != nil
	a.run.mu.Lock()
	defer a.run.mu.Unlock()
	var notes []string
	if a.parent == nil {
		for _, text := range a.run.state.unheard {
			notes = append(notes, userNote+text)
		}
	}
	if warned := a.run.state.Agent(a.id).warned; low && !warned {
		notes = append(notes, wrapUpNote)
	} else if warned && !low {
		notes = append(notes, raisedNote)
	}
	return strings.Join(notes, "\n\n")
}

// restate returns what muster knows of the agent's work, so that it does not depend on a summary.
func (a *agent) restate(ctx context.Context) ([]string, error) {
	var files []FileChange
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
	texts = append(texts, section("Todo list", append(closed, state.todos.open()...), func(t Todo) string {
		line := fmt.Sprintf("%s (%s): %s", t.ID, t.Status, t.Content)
		if len(t.After) > 0 {
			line += " [after " + strings.Join(t.After, ", ") + "]"
		}
		return line
	}))
	children := slices.DeleteFunc(slices.Clone(a.run.state.Agents), func(s *AgentState) bool { return s.Task.Parent != a.id })
	texts = append(texts, section("Your workers (task with resume continues one)", children, func(s *AgentState) string {
		status := "still running"
		if s.Report != nil {
			status = string(s.Report.Status)
		}
		return fmt.Sprintf("%s, todo %s: %s", s.ID, s.Task.Todo, status)
	}))
	if state.warned {
		texts = append(texts, wrapUpNote)
	}
	return append(texts, section("Files changed so far", files, FileChange.String)), nil
}

// section lists the last of items under a heading, or is "".
func section[T any](heading string, items []T, line func(T) string) string {
	if len(items) == 0 {
		return ""
	}
	lines := []string{"# " + heading}
	if skipped := len(items) - maxRestated; skipped > 0 {
		lines, items = append(lines, fmt.Sprintf("(%d earlier ones are left out)", skipped)), items[skipped:]
	}
	for _, item := range items {
		lines = append(lines, "- "+line(item))
	}
	return strings.Join(lines, "\n")
}
