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
	heldLineage := func(id string) map[string]bool {
		ids := l.lineage(id)
		maps.DeleteFunc(ids, func(id string, _ bool) bool { t, _ := l.get(id); return len(t.Held) == 0 })
		return ids
	}
	if !slices.ContainsFunc(l.items, func(t Todo) bool { return len(t.Held) > 0 }) {
		return nil
	}
	group := heldLineage(id)
	for size := 0; size != len(group); {
		size = len(group)
		for _, t := range l.items {
			if len(t.Held) == 0 || group[t.ID] {
				continue
			}
			if ids := heldLineage(t.ID); slices.ContainsFunc(slices.Collect(maps.Keys(ids)), func(id string) bool { return group[id] }) {
				maps.Copy(group, ids)
			}
		}
	}
	return group
}

// awaits reports whether the group still lacks the change of a todo other than id:
// a direct dependent of one of its partial steps.
func (l *todoList) awaits(group map[string]bool, id string) bool {
	partial := func(id string) bool { t, _ := l.get(id); return group[id] && t.Partial }
	return slices.ContainsFunc(l.items, func(t Todo) bool {
		due := (t.Status == TodoPending || t.Status == TodoInProgress) && !t.Unchanged
		return due && t.ID != id && !group[t.ID] && slices.ContainsFunc(t.After, partial)
	})
}

// release forgets changes that are no longer held.
func (l *todoList) release(changes []string) {
	for _, t := range l.items {
		if len(t.Held) > 0 && slices.Contains(changes, t.Held[0]) {
			t.Held, t.Partial = nil, false
			l.put(t)
		}
	}
}
