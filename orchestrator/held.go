package orchestrator

import (
	"maps"
	"slices"
)

// heldBy returns the held changes of the given todos, in the list's order.
func (l *todoList) heldBy(todos map[string]bool) []string {
	var changes []string
	for _, t := range l.items {
		if todos[t.ID] {
			changes = append(changes, t.Held...)
		}
	}
	return changes
}

// heldGroup returns the todos whose held changes must be verified together with a change for id:
// those that it builds on, those that build on them, and so on.
func (l *todoList) heldGroup(id string) map[string]bool {
	held := l.where(func(t Todo) bool { return len(t.Held) > 0 })
	if len(held) == 0 {
		return nil
	}
	group := l.heldLineage(id)
	for grew := len(group) > 0; grew; {
		grew = false
		for _, t := range held {
			if group[t.ID] {
				continue
			}
			if lineage := l.heldLineage(t.ID); overlap(group, lineage) {
				maps.Copy(group, lineage)
				grew = true
			}
		}
	}
	return group
}

// heldLineage returns the todos of id's lineage that have held changes.
func (l *todoList) heldLineage(id string) map[string]bool {
	ids := l.lineage(id)
	maps.DeleteFunc(ids, func(id string, _ bool) bool {
		t, _ := l.get(id)
		return len(t.Held) == 0
	})
	return ids
}

func overlap(a, b map[string]bool) bool {
	for id := range b {
		if a[id] {
			return true
		}
	}
	return false
}

// awaits reports whether the group still lacks the change of a todo other than id:
// a direct dependent of one of its partial steps.
func (l *todoList) awaits(group map[string]bool, id string) bool {
	isPartialStep := func(id string) bool {
		t, _ := l.get(id)
		return group[id] && t.Partial
	}
	return slices.ContainsFunc(l.items, func(t Todo) bool {
		due := (t.Status == TodoPending || t.Status == TodoInProgress) && !t.Unchanged
		return due && t.ID != id && !group[t.ID] && slices.ContainsFunc(t.After, isPartialStep)
	})
}

// release forgets changes that are no longer held.
func (l *todoList) release(changes []string) {
	for _, t := range l.items {
		if len(t.Held) > 0 && slices.Contains(changes, t.Held[0]) {
			t.Held = nil
			t.Partial = false
			l.put(t)
		}
	}
}
