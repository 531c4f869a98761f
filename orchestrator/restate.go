package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
)

// restate is the agent's [workers.Worker.Restate]. It returns what muster knows of the work, so that
// this does not depend on a summary. Its three lists together take about room tokens at most.
func (j *job) restate(ctx context.Context, room int) ([]string, error) {
	a := j.agent
	var files []changeset.FileChange
	if a.typ.Writer() && j.slotOpen {
		var err error
		files, err = j.slot.Changes(ctx)
		if err != nil {
			return nil, fatalError{err}
		}
	}
	texts := append([]string{j.task().brief}, a.skills.active.Prompts()...)

	j.run.mu.Lock()
	defer j.run.mu.Unlock()
	state := j.run.state.Agent(a.id)
	if !a.typ.Writer() {
		files = changeset.Sum(state.delegated)
	}
	texts = append(texts, textsOf(j.run.state.mailboxes[a.id].read)...)

	// Open todos come last, where the bound spares them.
	todos := append(state.todos.where(Todo.closed), state.todos.open()...)
	texts = append(texts, section("Todo list", room/2, todos, describeTodo))
	texts = append(texts, section("Your workers (task with resume continues one)", room/5, j.run.state.workersOf(a.id), describeWorker))
	if state.toldToWrapUp {
		texts = append(texts, wrapUpNote)
	}
	return append(texts, section("Files changed so far", room*3/10, files, changeset.FileChange.String)), nil
}

func describeTodo(t Todo) string {
	line := fmt.Sprintf("%s (%s): %s", t.ID, t.Status, t.Content)
	if len(t.After) > 0 {
		line += " [after " + strings.Join(t.After, ", ") + "]"
	}
	return line
}

func describeWorker(s *AgentState) string {
	status := "still running"
	if s.Report != nil {
		status = string(s.Report.Status)
	}
	return fmt.Sprintf("%s, todo %s: %s", s.ID, s.Task.Todo, status)
}

// section lists under a heading as many of the last items as fit in room tokens, and at least one. It is "" if there are none.
func section[T any](heading string, room int, items []T, describe func(T) string) string {
	var lines []string
	for i, item := range slices.Backward(items) {
		line := "- " + describe(item)
		room -= len(line)/2 + 1 // ids and paths take a token for about every two bytes
		if room < 0 && lines != nil {
			lines = append(lines, fmt.Sprintf("(%d earlier ones are left out)", i+1))
			break
		}
		lines = append(lines, line)
	}
	slices.Reverse(lines)
	return titled(heading, strings.Join(lines, "\n"))
}
