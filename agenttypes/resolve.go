package agenttypes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamltree"
)

// defaultMaxTurns is for a type that neither sets nor inherits a limit: that of the built-in readers.
const defaultMaxTurns = 60

// A name becomes part of agent ids and file names.
var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,63}$`)

// Set is a group of resolved types. It never changes, and is safe for concurrent use.
type Set struct {
	types map[string]Type
	names []string
}

// Resolve applies Extends and checks the result against the names of the tools that exist.
// The error joins every fault, each with its place.
func Resolve(definitions map[string]Type, tools []string) (*Set, error) {
	r := resolver{definitions: definitions, tools: tools}
	r.set = &Set{types: map[string]Type{}, names: slices.Sorted(maps.Keys(definitions))}
	for _, name := range r.set.names {
		r.resolve(name, nil)
	}
	if len(r.errs) > 0 {
		return nil, errors.Join(r.errs...)
	}
	return r.set, nil
}

// Get returns the named type, or an error that lists the names.
func (s *Set) Get(name string) (Type, error) {
	t, ok := s.types[name]
	if !ok {
		return t, fmt.Errorf("unknown agent type %q; %s", name, text.Choices(name, s.names))
	}
	return t, nil
}

// All returns the types in order of name.
func (s *Set) All() []Type { return s.Delegates(Type{Delegates: []string{"*"}}) }

// Delegates returns the types that t may dispatch, in order of name.
func (s *Set) Delegates(t Type) []Type {
	var types []Type
	all := slices.Contains(t.Delegates, "*")
	for _, name := range s.names {
		if all || slices.Contains(t.Delegates, name) {
			types = append(types, s.types[name])
		}
	}
	return types
}

// Reachable returns top and every type that it can dispatch within depth levels.
func (s *Set) Reachable(top Type, depth int) []Type {
	found, seen := []Type{top}, map[string]bool{top.Name: true}
	for level := found; depth > 0 && len(level) > 0; depth-- {
		before := len(found)
		for _, t := range level {
			if !t.Has("task") {
				continue
			}
			for _, d := range s.Delegates(t) {
				if !seen[d.Name] {
					seen[d.Name], found = true, append(found, d)
				}
			}
		}
		level = found[before:]
	}
	return found
}

type resolver struct {
	definitions map[string]Type
	tools       []string
	set         *Set
	errs        []error
}

func (r *resolver) errorf(t Type, key, format string, args ...any) {
	message := fmt.Sprintf("agent type %q: ", t.Name) + fmt.Sprintf(format, args...)
	if place := cmp.Or(t.Origins[key], t.Origins[""]); place != "" {
		message = place + ": " + message
	}
	r.errs = append(r.errs, errors.New(message))
}

// resolve returns the named type; chain holds the types that are waiting for it.
func (r *resolver) resolve(name string, chain []string) Type {
	if t, ok := r.set.types[name]; ok {
		return t
	}
	t := r.definitions[name]
	t.Name = name
	r.check(t)
	// A user who names delegates means them to be used.
	wantsTask := len(t.Delegates) > 0 && !strings.HasPrefix(t.Origins["delegates"], Builtin+":")

	chain = append(chain, name)
	_, known := r.definitions[t.Extends]
	switch {
	case t.Extends == "":
		if t.Prompt == "" {
			r.errorf(t, "", "it has no prompt; give it one or set extends. To tune an existing type: %s",
				text.Choices(name, slices.DeleteFunc(slices.Clone(r.set.names), func(n string) bool { return n == name })))
		}
	case !known:
		r.errorf(t, "extends", "it extends the unknown type %q; %s", t.Extends, text.Choices(t.Extends, r.set.names))
	case slices.Contains(chain, t.Extends):
		r.errorf(t, "extends", "extends forms a cycle (%s -> %s); remove one link", strings.Join(chain, " -> "), t.Extends)
	default:
		t = inherit(t, r.resolve(t.Extends, chain))
	}
	if wantsTask && !t.Has("task") {
		t.Tools = append(slices.Clip(t.Tools), "task")
	}
	t.MaxTurns = cmp.Or(t.MaxTurns, defaultMaxTurns)
	r.set.types[name] = t
	return t
}

// check looks at a definition's own values, so that an inherited fault is reported once.
func (r *resolver) check(t Type) {
	if !validName.MatchString(t.Name) {
		r.errorf(t, "", "a name is up to 64 letters, digits, dots, dashes and underscores")
	}
	for i, tool := range t.Tools {
		if !slices.Contains(r.tools, tool) {
			r.errorf(t, "tools."+strconv.Itoa(i), "unknown tool %q; %s", tool, text.Choices(tool, r.tools))
		}
	}
	for i, name := range t.Delegates {
		if _, ok := r.definitions[name]; !ok && name != "*" {
			r.errorf(t, "delegates."+strconv.Itoa(i), "unknown delegate %q; %s", name, text.Choices(name, r.set.names))
		}
	}
}

// inherit fills t's unset keys, and their origins, from parent.
func inherit(t, parent Type) Type {
	origins := map[string]string{}
	maps.Copy(origins, t.Origins)
	to, from := reflect.ValueOf(&t).Elem(), reflect.ValueOf(parent)
	for _, key := range yamltree.Keys(to.Type()) {
		if field := to.FieldByIndex(key.Index); field.IsZero() && origins[key.Name] == "" {
			field.Set(from.FieldByIndex(key.Index))
			if origin, ok := parent.Origins[key.Name]; ok {
				origins[key.Name] = origin
			}
		}
	}
	t.Origins = origins
	return t
}
