package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
)

// OutOfScope measures the change, and returns a problem for the worker if it touches a path that inScope
// refuses. A lockfile may follow a manifest that is in scope. scope names the allowed paths.
func (w Work) OutOfScope(ctx context.Context, scope string, inScope func(path string) bool) (problem string, err error) {
	changes, err := w.Changes(ctx)
	if err != nil {
		return "", err
	}
	var inside, outside []string
	for _, change := range changes {
		if inScope(change.Path) {
			inside = append(inside, change.Path)
		} else {
			outside = append(outside, change.Path)
		}
	}
	if w.follows != nil {
		outside = slices.DeleteFunc(outside, func(path string) bool { return w.follows(path, inside) })
	}
	if len(outside) == 0 {
		return "", nil
	}
	return fmt.Sprintf("The change is out of scope: it touches %s. Only %s may change."+changeset.Advice+
		"Put the rest back as it was. Undo only your own edits: a file may also hold the user's, which git checkout would destroy.", text.List(outside), scope), nil
}

// scopedTypes returns the types whose scopes hold for the agent: its own, and those of the agents above it.
func (a *agent) scopedTypes() []agenttypes.Type {
	var types []agenttypes.Type
	for above := a; above != nil; above = above.parent {
		isRepeat := slices.ContainsFunc(types, func(t agenttypes.Type) bool { return slices.Equal(t.Scope, above.typ.Scope) })
		if len(above.typ.Scope) > 0 && !isRepeat {
			types = append(types, above.typ)
		}
	}
	return types
}

// checkScopes holds a writer's measured change to every scope that applies to it.
func (j *job) checkScopes(ctx context.Context, work Work) (string, error) {
	if !j.agent.typ.Writer() {
		return "", nil
	}
	for _, t := range j.agent.scopedTypes() {
		problem, err := work.OutOfScope(ctx, describeScope(t), t.InScope)
		if problem != "" || err != nil {
			return problem, err
		}
	}
	return "", nil
}

// track is [Seat.Track]. It refuses a write out of scope, unless a command has changed that file, which must then be put back.
func (j *job) track(path string) error {
	for _, t := range j.agent.scopedTypes() {
		if !t.InScope(path) && !j.hasChanged(path) {
			return fmt.Errorf("%s is out of scope: only %s may change. If the task needs that change, say so in your reply", path, describeScope(t))
		}
	}
	return j.slot.Track(path)
}

func (j *job) hasChanged(path string) bool {
	edits, _ := j.slot.Edits(j.ctx) // without them the write is refused
	return slices.ContainsFunc(edits, func(e changeset.Edit) bool { return e.Path == path })
}

// scopesFromAbove tells a worker of the scopes that its own type's prompt does not give.
func (a *agent) scopesFromAbove() []string {
	var rules []string
	for _, t := range a.scopedTypes() {
		if a.run.canChange(a.typ) && !slices.Equal(t.Scope, a.typ.Scope) {
			rules = append(rules, scopeRule(t))
		}
	}
	return rules
}

// scopeRule is what an agent is told of a type's scope, or "" if it has none.
func scopeRule(t agenttypes.Type) string {
	if len(t.Scope) == 0 {
		return ""
	}
	return "Only " + describeScope(t) + " may change. A change elsewhere is refused, even if a command or a worker makes it."
}

// describeScope puts a type's scope in words, as in "docs/** (but not docs/api)".
func describeScope(t agenttypes.Type) string {
	var included, excluded []string
	for _, pattern := range t.Scope {
		if rest, excludes := strings.CutPrefix(pattern, "!"); excludes {
			excluded = append(excluded, rest)
		} else {
			included = append(included, pattern)
		}
	}
	switch {
	case excluded == nil:
		return strings.Join(included, ", ")
	case included == nil:
		return "files other than " + strings.Join(excluded, ", ")
	default:
		return fmt.Sprintf("%s (but not %s)", strings.Join(included, ", "), strings.Join(excluded, ", "))
	}
}
