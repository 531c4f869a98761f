package agenttypes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/shell/shellrule"
	"github.com/muster/muster/internal/text"
)

// defaultMaxTurns is for a type that neither sets nor inherits a limit: that of the built-in readers.
const defaultMaxTurns = 60

// maxNameLength keeps agent ids and file names, which hold the name, within every system's limits.
const maxNameLength = 64

// nameForm has no bound, since a counted repeat of these classes takes milliseconds to compile.
var nameForm = text.Regexp(`^[\pL\pN][\pL\pN_.-]*$`)

// validName reports whether a name can be part of agent ids and file names.
func validName(name string) bool {
	return utf8.RuneCountInString(name) <= maxNameLength && nameForm().MatchString(name)
}

var mcpEntry = text.Regexp(`^mcp__(\*|[^*()]+\*?)$`)

// Known is what definitions may refer to, besides the tools of MCP servers.
type Known struct {
	Tools []string
	// Skill, if set, says why a type cannot start with the named skill.
	Skill func(name string) error
	// Model, if set, reports whether a model named by a lenient type can be used.
	Model func(name string) bool
}

// Resolve applies Extends, fills in defaults and checks every name.
// The error joins all faults, each with its place.
func Resolve(definitions map[string]Type, known Known) (*Set, error) {
	r := resolver{definitions: definitions, known: known, raw: map[string]Type{}}
	r.set = &Set{types: map[string]Type{}, names: slices.Sorted(maps.Keys(definitions))}
	for _, name := range r.set.names {
		r.set.types[name] = withDefaults(r.resolve(name, nil))
	}
	for _, name := range r.set.names {
		r.set.types[name] = r.linkRungs(r.set.types[name])
	}
	if len(r.errs) > 0 {
		return nil, errors.Join(r.errs...)
	}
	return r.set, nil
}

func withDefaults(t Type) Type {
	if t.Outside() {
		t = withOutsideTools(t)
	}
	t.MaxTurns = cmp.Or(t.MaxTurns, defaultMaxTurns)
	t.SkillMode = cmp.Or(t.SkillMode, SkillsByRead)
	if t.SkillMode == SkillsByRead && !t.Has("read") {
		t.SkillMode = SkillsByTool
	}
	return t
}

type resolver struct {
	definitions map[string]Type
	known       Known
	raw         map[string]Type // resolved but for defaults, which are not inherited
	set         *Set
	errs        []error
}

// fileOf returns the file of "file:line".
func fileOf(origin string) string { return origin[:max(0, strings.LastIndexByte(origin, ':'))] }

// lenient reports whether a key of t came from a file for another tool, and not from YAML laid over it.
func lenient(t *Type, key string) bool {
	key, _, _ = strings.Cut(key, ".")
	return t.Lenient && (t.Origins[key] == "" || fileOf(t.Origins[key]) == fileOf(t.Origins[""]))
}

// fault reports what is wrong with a key of t: as a warning if the key is lenient, and otherwise as an error.
func (r *resolver) fault(t *Type, key, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if lenient(t, key) {
		t.Warnings = append(slices.Clip(t.Warnings), message)
		return
	}
	message = fmt.Sprintf("agent type %q: %s", t.Name, message)
	if place := cmp.Or(t.Origins[key], t.Origins[""]); place != "" {
		message = place + ": " + message
	}
	r.errs = append(r.errs, errors.New(message))
}

// resolve returns the named type; chain holds the types that are waiting for it.
func (r *resolver) resolve(name string, chain []string) Type {
	if t, ok := r.raw[name]; ok {
		return t
	}
	t := r.definitions[name]
	t.Name = name
	r.check(&t)
	own := t
	// A user who names delegates means them to be used.
	wantsTask := len(t.Delegates) > 0 && !t.IsBuiltin("delegates")

	chain = append(chain, name)
	_, known := r.definitions[t.Extends]
	switch {
	case t.Extends == "" && t.Prompt == "" && t.Command != nil && !t.Outside():
		r.fault(&t, "command", "command is empty; name a program and its arguments, as in [opencode, acp]")
	case t.Extends == "":
		if t.Prompt == "" && !t.Outside() {
			others := slices.DeleteFunc(slices.Clone(r.set.names), func(n string) bool { return n == name })
			r.fault(&t, "", "it has no prompt; give it one or set extends. To tune an existing type: %s", text.Choices(name, others))
		}
	case !known:
		r.fault(&t, "extends", "it extends the unknown type %q; %s", t.Extends, text.Choices(t.Extends, r.set.names))
	case slices.Contains(chain, t.Extends):
		r.fault(&t, "extends", "extends forms a cycle (%s -> %s); remove one link", strings.Join(chain, " -> "), t.Extends)
	default:
		parent := r.resolve(t.Extends, chain)
		t.Deny = slices.Concat(parent.Deny, t.Deny) // limits add up
		// The network is inherited only within one file, or a project could get it by extending a type of the user's.
		sameFile := fileOf(parent.Origins["network"]) == fileOf(t.Origins["extends"])
		if parent.Network != nil && *parent.Network && !sameFile {
			parent.Network = nil
		}
		if t.Prompt == "" {
			t.PromptAppend = strings.TrimSpace(parent.PromptAppend + "\n\n" + t.PromptAppend)
		} else {
			parent.PromptAppend = "" // it belongs to the prompt that is replaced
		}
		t = t.Over(bequest(parent, t))
	}
	t.Warnings = slices.Concat(t.Warnings, idleKeys(own, t.Outside()))
	if wantsTask && !t.Has("task") && !t.Outside() {
		t.Tools = append(slices.Clip(t.Tools), "task")
	}
	r.raw[name] = t
	return t
}

// check looks at a definition's own values, so that an inherited fault is reported once.
func (r *resolver) check(t *Type) {
	if !validName(t.Name) {
		r.fault(t, "", "a name is up to 64 letters, digits, dots, dashes and underscores")
	}
	t.Tools = r.keep(t, "tools", t.Tools, r.checkTool)
	for i, entry := range t.Tools {
		if !slices.Contains(r.known.Tools, entry) {
			t.Tools[i] = toolname.Whole(entry)
		}
	}
	if t.Has("skill") { // the tool comes with the mode
		t.Tools = slices.DeleteFunc(t.Tools, func(tool string) bool { return tool == "skill" })
		t.SkillMode = cmp.Or(t.SkillMode, SkillsByTool)
	}
	readable := r.keep(t, "deny", t.Deny, checkRule)
	if len(readable) < len(t.Deny) {
		t.Deny = []string{"bash"} // a limit that cannot be read must not become no limit
	}
	if err := checkScope(t.Scope); err != nil {
		r.fault(t, "scope", "%v", err)
	}
	t.Delegates = r.keep(t, "delegates", t.Delegates, func(name string) error {
		if _, ok := r.definitions[name]; !ok && name != "*" {
			return fmt.Errorf("unknown delegate %q; %s", name, text.Choices(name, r.set.names))
		}
		return nil
	})
	if r.known.Skill != nil {
		t.Skills = r.keep(t, "skills", t.Skills, r.known.Skill)
	}
	if t.Outside() && strings.TrimSpace(t.Command[0]) == "" {
		r.fault(t, "command", "command begins with no program; write it as [opencode, acp]")
	}
	if t.Model != "" && !t.Outside() && lenient(t, "model") && r.known.Model != nil && !r.known.Model(t.Model) {
		r.fault(t, "model", "unknown model %q, so it uses the default one; to use that name, list it under models", t.Model)
		t.Model = ""
	}
}

// keep reports the entries of a list that fail check, and returns a copy without them.
func (r *resolver) keep(t *Type, key string, entries []string, check func(string) error) []string {
	kept := entries[:0:0] // nil stays nil, which means inherited
	for i, entry := range entries {
		if err := check(entry); err != nil {
			r.fault(t, key+"."+strconv.Itoa(i), "%v", err)
		} else {
			kept = append(kept, entry)
		}
	}
	return kept
}

func (r *resolver) checkTool(entry string) error {
	name := toolName(entry)
	switch {
	case toolname.IsMCP(entry) && !mcpEntry().MatchString(entry):
		return fmt.Errorf("cannot read the tool %q; write mcp__SERVER__TOOL, or end it in * to grant all that start so", entry)
	case toolname.IsMCP(entry):
	case name != "skill" && !slices.Contains(r.known.Tools, name):
		return fmt.Errorf("unknown tool %q; %s", name, text.Choices(name, r.known.Tools))
	case name != entry:
		return checkRule(entry)
	}
	return nil
}

func checkRule(entry string) error {
	_, err := shellrule.ParseRule(entry)
	return err
}
