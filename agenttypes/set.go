package agenttypes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// Set is a group of resolved types. It never changes, and is safe for concurrent use.
// The slices and maps of its types are shared, and must not be changed.
type Set struct {
	types map[string]Type
	names []string
}

// Get returns the type with the given name or, failing that, with that name or alias in any case.
// The error lists the names.
func (s *Set) Get(name string) (Type, error) {
	if t, ok := s.types[name]; ok {
		return t, nil
	}
	matches := func(other string) bool { return strings.EqualFold(other, strings.TrimSpace(name)) }
	if i := slices.IndexFunc(s.names, matches); i >= 0 {
		return s.types[s.names[i]], nil
	}
	for _, other := range s.names {
		if t := s.types[other]; slices.ContainsFunc(t.Aliases, matches) {
			return t, nil
		}
	}
	return Type{}, fmt.Errorf("unknown agent type %q; %s", name, text.Choices(name, s.names))
}

// Map returns the set with each type replaced by what change makes of it.
func (s *Set) Map(change func(Type) Type) *Set {
	changed := &Set{types: map[string]Type{}, names: s.names}
	for name, t := range s.types {
		changed.types[name] = change(t)
	}
	return changed
}

// All returns the types in order of name.
func (s *Set) All() []Type {
	var types []Type
	for _, name := range s.names {
		types = append(types, s.types[name])
	}
	return types
}

// Delegates returns the types that t may dispatch, in order of name. The built-in [Lead]
// and [Review] have other jobs, so * leaves them out.
func (s *Set) Delegates(t Type) []Type {
	var types []Type
	all := slices.Contains(t.Delegates, "*")
	for _, name := range s.names {
		namedOnly := Replaceable(name) && s.types[name].IsBuiltin("")
		if all && !namedOnly || slices.Contains(t.Delegates, name) {
			types = append(types, s.types[name])
		}
	}
	return types
}

// Reachable returns top and every type that it can dispatch within depth levels.
func (s *Set) Reachable(top Type, depth int) []Type {
	found := []Type{top}
	seen := map[string]bool{top.Name: true}
	level := found
	for ; depth > 0 && len(level) > 0; depth-- {
		before := len(found)
		for _, t := range level {
			if !t.Has("task") {
				continue
			}
			for _, d := range s.Delegates(t) {
				if !seen[d.Name] {
					seen[d.Name] = true
					found = append(found, d)
				}
			}
		}
		level = found[before:]
	}
	return found
}

// Writes reports whether top can change the project, itself or through workers within depth levels.
func (s *Set) Writes(top Type, depth int) bool {
	return slices.ContainsFunc(s.Reachable(top, depth), Type.Writer)
}
