package agenttypes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// Outside reports whether another program does the type's work. Model and Effort are then among that program's own
// options, and Tools only say what it is allowed when it asks.
func (t Type) Outside() bool { return len(t.Command) > 0 }

// RunBy returns t with its work done by the program or the model of other. It keeps its own tools and limits.
func (t Type) RunBy(other Type) Type {
	if t.Outside() && !other.Outside() && !t.IsBuiltin("prompt") { // a model has to be told how to work
		t.Prompt = strings.TrimSpace(other.Prompt + "\n\n" + t.Prompt)
	}
	if other.Outside() {
		t.Network = other.Network
	}
	t.Command = other.Command
	t.Hosts = other.Hosts
	t.Env = other.Env
	t.SignIn = other.SignIn
	t.Silence = other.Silence
	t.Model = other.Model
	t.Fallback = other.Fallback
	t.Effort = other.Effort
	t.Deny = slices.Concat(t.Deny, other.Deny)
	return t
}

// Rungs returns the type as it works at first, and after each escalation.
func (t Type) Rungs() []Type {
	var rungs []Type
	for n := range len(t.Escalate) + 1 {
		rungs = append(rungs, t.AtRung(n))
	}
	return rungs
}

// bequest returns what t may inherit of its parent, where either of them has a command.
func bequest(parent, t Type) Type {
	if t.Command == nil {
		return parent
	}
	if t.Outside() != parent.Outside() { // a provider's names mean nothing to a program, nor the reverse
		parent.Model = ""
		parent.Effort = ""
	}
	// Otherwise a project could lend the user's sign-in to its own program, by extending a type of the user's.
	if fileOf(parent.Origins["command"]) != fileOf(t.Origins["command"]) {
		parent.Hosts = nil
		parent.Env = nil
		parent.SignIn = nil
	}
	return parent
}

// withOutsideTools gives an outside type the tools that stand for what its program may do.
func withOutsideTools(t Type) Type {
	writes := t.Tools == nil || t.Writer()
	if t.Writes != nil {
		writes = *t.Writes
	}
	if t.Tools == nil {
		t.Tools = usualTools
	}
	t.Tools = slices.DeleteFunc(slices.Clone(t.Tools), func(entry string) bool {
		return !appliesOutside(entry) || slices.Contains([]string{"write", "edit", "apply_patch"}, entry)
	})
	if writes {
		t.Tools = append(t.Tools, "write", "edit")
	}
	t.Delegates = nil
	return t
}

// appliesOutside reports whether an entry of [Type.Tools] stands for something that a program may ask to do.
func appliesOutside(entry string) bool {
	return slices.Contains(usualTools, toolName(entry)) || entry == "apply_patch" || entry == "web_fetch"
}

// idleKeys warns of the keys of a definition that mean nothing with a command, or nothing without one.
func idleKeys(def Type, outside bool) (warnings []string) {
	tell := func(key string, isSet bool, why string) {
		if isSet && !def.IsBuiltin(key) {
			warnings = append(warnings, fmt.Sprintf("%s ignores %s, since %s", def.Name, key, why))
		}
	}
	if !outside {
		const why = "it has no command"
		tell("hosts", def.Hosts != nil, why)
		tell("env", def.Env != nil, why)
		tell("sign_in", def.SignIn != nil, why)
		tell("silence", def.Silence != 0, why)
		return warnings
	}
	const why = "its command has a model and tools of its own"
	tell("fallback", def.Fallback != nil, why)
	tell("delegates", len(def.Delegates) > 0, why)
	tell("temperature", def.Temperature != nil, why)
	tell("max_output_tokens", def.MaxOutputTokens != 0, why)
	tell("skill_mode", def.SkillMode != "", why)
	tell("read_named", def.ReadNamed != nil, why)
	if def.Tools != nil && !def.IsBuiltin("tools") {
		warnings = append(warnings, fmt.Sprintf("tools cannot give or take the tools of %s, since %s; it decides only whether it writes, and what it is allowed when it asks", def.Name, why))
	}
	return warnings
}

// linkRungs gives each rung that names an agent type that type. All types must be resolved.
func (r *resolver) linkRungs(t Type) Type {
	t.Escalate = slices.Clone(t.Escalate)
	for i, rung := range t.Escalate {
		if rung.Agent == "" {
			continue
		}
		key := "escalate." + strconv.Itoa(i)
		if t.Origins[key] == "" {
			key = "escalate"
		}
		other, known := r.set.types[rung.Agent]
		switch {
		case !known:
			r.fault(&t, key, "it escalates to the unknown type %q; %s", rung.Agent, text.Choices(rung.Agent, r.set.names))
		case t.Writer() && !other.Writer():
			r.fault(&t, key, "it writes, and escalates to %s, which does not; name a type that writes", other.Name)
		case len(other.Scope) > 0 && !slices.Equal(t.Scope, other.Scope):
			r.fault(&t, key, "it escalates to %s, which has another scope; give both the same", other.Name)
		case other.Outside() && t.Has("task") && !t.Writer():
			r.fault(&t, key, "it works through workers, and escalates to %s, whose program cannot start any; put the rung on its workers' type", other.Name)
		}
		other.Escalate = nil
		t.Escalate[i].Type = &other
	}
	return t
}

// AtRung returns the type as it works after n escalations.
func (t Type) AtRung(n int) Type {
	if n < 1 || n > len(t.Escalate) {
		return t
	}
	rung := t.Escalate[n-1]
	if rung.Type != nil {
		t = t.RunBy(*rung.Type)
	}
	t.Model = cmp.Or(rung.Model, t.Model)
	t.Effort = cmp.Or(rung.Effort, t.Effort)
	return t
}
