package orchestrator

import (
	"fmt"
	"maps"
	"reflect"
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
	// Changed says that a task on it changed the project, and Unchanged that its writers all had empty diffs.
	Changed   bool `json:"changed,omitempty"`
	Unchanged bool `json:"unchanged,omitempty"`
	// FailedBy lists the writers that failed at it. While there are any, it cannot be closed by hand.
	FailedBy []string `json:"failed_by,omitempty"`
	// Refused says that its task could not start. It cannot be closed by hand until one has.
	Refused bool `json:"refused,omitempty"`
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
	// before has, during [todoList.try], what each todo that was put had been, by position.
	before map[int]Todo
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
		if _, noted := l.before[i]; l.before != nil && !noted {
			l.before[i] = l.items[i]
		}
		l.items[i] = t
		return
	}
	if l.index == nil {
		l.index = map[string]int{}
	}
	l.index[t.ID] = len(l.items)
	l.items = append(l.items, t)
}

// try returns the todos that edit changes or adds, in the list's order, and then takes the edit back.
// Unlike an edit of a copy, it costs no more for a long list.
func (l *todoList) try(edit func(*todoList) error) (changed []Todo, err error) {
	size := len(l.items)
	l.before = map[int]Todo{}
	defer func() {
		for i, t := range l.before {
			l.items[i] = t
		}
		for _, t := range l.items[size:] {
			delete(l.index, t.ID)
		}
		l.items = l.items[:size]
		l.before = nil
	}()
	if err := edit(l); err != nil {
		return nil, err
	}
	for _, i := range slices.Sorted(maps.Keys(l.before)) {
		if i < size && !reflect.DeepEqual(l.items[i], l.before[i]) {
			changed = append(changed, l.items[i])
		}
	}
	return append(changed, l.items[size:]...), nil
}

// where returns the todos that match.
func (l *todoList) where(match func(Todo) bool) (todos []Todo) {
	for _, t := range l.items {
		if match(t) {
			todos = append(todos, t)
		}
	}
	return todos
}

func (l *todoList) ids() []string {
	ids := make([]string, len(l.items))
	for i, t := range l.items {
		ids[i] = t.ID
	}
	return ids
}

func (l *todoList) open() []Todo {
	return l.where(func(t Todo) bool { return !t.closed() })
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
	replacers := l.replacers()
	if cycle := l.cycle(func(t Todo) []string { return slices.Concat(t.After, replacers[t.ID]) }); cycle != "" {
		return fmt.Errorf("the todos would wait for each other in a cycle (%s); remove one link of after or replaces", cycle)
	}
	return nil
}

// replacers lists, by id, the todos that stand in for it. A cancelled one does not.
func (l *todoList) replacers() map[string][]string {
	replacers := map[string][]string{}
	for _, t := range l.items {
		for _, id := range t.Replaces {
			if t.Status != TodoCancelled {
				replacers[id] = append(replacers[id], t.ID)
			}
		}
	}
	return replacers
}

// prerequisites returns the todos that id really waits for: its after list, what the cancelled
// ones among them come after, and the stand-ins of any. The first result leaves the stand-ins out.
func (l *todoList) prerequisites(id string) (needed, standIns []string) {
	t, _ := l.get(id)
	for queue := slices.Clone(t.After); len(queue) > 0; queue = queue[1:] {
		before, _ := l.get(queue[0])
		if slices.Contains(needed, before.ID) {
			continue
		}
		needed = append(needed, before.ID)
		if before.Status == TodoCancelled {
			queue = append(queue, before.After...)
		}
	}
	if len(needed) == 0 {
		return nil, nil
	}
	replacers := l.replacers()
	for queue := slices.Clone(needed); len(queue) > 0; queue = queue[1:] {
		for _, id := range replacers[queue[0]] {
			if !slices.Contains(needed, id) && !slices.Contains(standIns, id) {
				standIns = append(standIns, id)
				queue = append(queue, id)
			}
		}
	}
	return needed, standIns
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
		marks[id] = visited
		path = path[:len(path)-1]
		return false
	}
	if slices.ContainsFunc(l.ids(), visit) {
		return strings.Join(path, " -> ")
	}
	return ""
}

// clearReplaced closes each failed todo whose stand-ins are all done. That may close another in turn.
func (l *todoList) clearReplaced() {
	replacers := l.replacers()
	for again := len(replacers) > 0; again; {
		again = false
		for _, t := range l.items {
			if l.clearIfReplaced(t, replacers[t.ID]) {
				again = true
			}
		}
	}
}

// clearIfReplaced reports whether it closed t. A failed change is not cleared by stand-ins that no writer worked on.
func (l *todoList) clearIfReplaced(t Todo, standIns []string) bool {
	failedChange := len(t.FailedBy) > 0
	if len(standIns) == 0 || !failedChange && t.Status != TodoFailed {
		return false
	}
	written := false
	for _, id := range standIns {
		standIn, _ := l.get(id)
		if standIn.Status != TodoDone {
			return false
		}
		written = written || standIn.Changed || standIn.Unchanged
	}
	if failedChange && !written {
		return false
	}
	t.Status = TodoDone
	t.FailedBy = nil
	t.Refused = false
	t.Changed = t.Changed || written
	l.put(t)
	return true
}

// checkReplacements refuses to close by hand a stand-in for a failed change that nobody worked on.
func (l *todoList) checkReplacements() error {
	for _, t := range l.items {
		for _, id := range t.Replaces {
			if old, _ := l.get(id); (len(old.FailedBy) > 0 || old.Refused) && t.Status == TodoDone && len(t.Agents) == 0 {
				return fmt.Errorf("todo %s replaces the failed todo %s, so it is done only when a task on it succeeds", t.ID, id)
			}
		}
	}
	return nil
}

// lineage returns id and every todo that it waits for, directly or not.
func (l *todoList) lineage(id string) map[string]bool {
	found := map[string]bool{}
	replacers := l.replacers()
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		if t, ok := l.get(queue[0]); ok && !found[t.ID] {
			found[t.ID] = true
			queue = append(queue, t.After...)
			queue = append(queue, replacers[t.ID]...)
		}
	}
	return found
}
