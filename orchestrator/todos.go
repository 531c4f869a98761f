package orchestrator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// TodoStatus is the state of a [Todo].
type TodoStatus string

// The states of a [Todo].
const (
	TodoPending    TodoStatus = "pending"
	TodoInProgress TodoStatus = "in_progress"
	TodoDone       TodoStatus = "done"
	TodoFailed     TodoStatus = "failed"
	TodoCancelled  TodoStatus = "cancelled"
)

// Todo is one entry of an agent's schedule.
type Todo struct {
	ID      string     `json:"id"`
	Content string     `json:"content"`
	Status  TodoStatus `json:"status"`
	// After lists the todos that must be closed before a task on this one starts.
	After []string `json:"after,omitempty"`
	// Replaces lists the failed todos that this one stands in for.
	Replaces []string `json:"replaces,omitempty"`

	// Agents are the workers of its latest tasks.
	Agents []string `json:"agents,omitempty"`
	// Unchanged says that a writing task on it ended with an empty diff.
	Unchanged bool `json:"unchanged,omitempty"`
	// FailedBy lists the writers that failed at it. While there are any, it cannot be closed by hand.
	FailedBy []string `json:"failed_by,omitempty"`
	// Held lists the writers whose changes wait to be verified with those of other todos.
	Held []string `json:"held,omitempty"`
	// Partial says that its held change cannot pass verification without its dependents.
	Partial bool `json:"partial,omitempty"`
}

func (t Todo) closed() bool { return t.Status == TodoDone || t.Status == TodoCancelled }

// todoList is an ordered list of todos. A Todo's slices are shared with events, so they are
// replaced and never changed.
type todoList struct {
	items []Todo
	index map[string]int
}

func (l *todoList) get(id string) (Todo, bool) {
	i, ok := l.index[id]
	if !ok {
		return Todo{}, false
	}
	return l.items[i], true
}

func (l *todoList) put(t Todo) {
	if i, ok := l.index[t.ID]; ok {
		l.items[i] = t
		return
	}
	if l.index == nil {
		l.index = map[string]int{}
	}
	l.index[t.ID] = len(l.items)
	l.items = append(l.items, t)
}

func (l *todoList) clone() *todoList {
	return &todoList{items: slices.Clone(l.items), index: maps.Clone(l.index)}
}

func (l *todoList) ids() []string {
	ids := make([]string, len(l.items))
	for i, t := range l.items {
		ids[i] = t.ID
	}
	return ids
}

func (l *todoList) open() []Todo {
	return slices.DeleteFunc(slices.Clone(l.items), Todo.closed)
}

// freshID returns a number that is not an id yet.
func (l *todoList) freshID() string {
	for n := len(l.items) + 1; ; n++ {
		if _, taken := l.index[fmt.Sprint(n)]; !taken {
			return fmt.Sprint(n)
		}
	}
}

// check finds unknown ids and cycles.
func (l *todoList) check() error {
	for _, t := range l.items {
		for _, id := range slices.Concat(t.After, t.Replaces) {
			if _, ok := l.get(id); !ok {
				return fmt.Errorf("todo %s names the unknown todo %q; %s", t.ID, id, text.Choices(id, l.ids()))
			}
		}
	}
	if cycle := l.cycle(func(t Todo) []string { return t.After }); cycle != "" {
		return fmt.Errorf("after forms a cycle (%s); remove one link", cycle)
	}
	if cycle := l.cycle(func(t Todo) []string { return t.Replaces }); cycle != "" {
		return fmt.Errorf("replaces forms a cycle (%s); remove one link", cycle)
	}
	return nil
}

// cycle returns one cycle along the given links, or "".
func (l *todoList) cycle(links func(Todo) []string) string {
	const visiting, visited = 1, 2
	marks := map[string]int{}
	var path []string
	var visit func(id string) bool
	visit = func(id string) bool {
		if marks[id] == visited {
			return false
		}
		path = append(path, id)
		if marks[id] == visiting {
			path = path[slices.Index(path, id):]
			return true
		}
		marks[id] = visiting
		if t, _ := l.get(id); slices.ContainsFunc(links(t), visit) {
			return true
		}
		marks[id], path = visited, path[:len(path)-1]
		return false
	}
	if slices.ContainsFunc(l.ids(), visit) {
		return strings.Join(path, " -> ")
	}
	return ""
}

// clearReplaced closes each failed todo whose replacements are all done. A cancelled replacement does not count.
func (l *todoList) clearReplaced() {
	for again := true; again; {
		again = false
		allDone := map[string]bool{}
		for _, t := range l.items {
			for _, id := range t.Replaces {
				if sofar, seen := allDone[id]; t.Status != TodoCancelled && (sofar || !seen) {
					allDone[id] = t.Status == TodoDone
				}
			}
		}
		for _, t := range l.items {
			if allDone[t.ID] && (t.Status == TodoFailed || len(t.FailedBy) > 0) {
				t.Status, t.FailedBy = TodoDone, nil
				l.put(t)
				again = true
			}
		}
	}
}

// checkReplacements refuses a failed change being cleared by a todo that nobody worked on.
func (l *todoList) checkReplacements() error {
	for _, t := range l.items {
		for _, id := range t.Replaces {
			if old, _ := l.get(id); len(old.FailedBy) > 0 && t.Status == TodoDone && len(t.Agents) == 0 {
				return fmt.Errorf("todo %s replaces the failed todo %s, so it is done only when a task on it succeeds", t.ID, id)
			}
		}
	}
	return nil
}

// lineage returns id and every todo that it comes after, directly or not.
func (l *todoList) lineage(id string) map[string]bool {
	found := map[string]bool{}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		if t, ok := l.get(queue[0]); ok && !found[t.ID] {
			found[t.ID] = true
			queue = append(queue, t.After...)
		}
	}
	return found
}
