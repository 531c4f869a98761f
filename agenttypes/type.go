// Package agenttypes defines the kinds of agent that a run can use, and resolves
// definitions that extend each other into a checked [Set].
package agenttypes

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/pathglob"
)

// Builtin is the [Type.Source] of a type that no file defines or tunes.
const Builtin = "builtin"

// The built-in types that are not workers for a planner.
const (
	Lead   = "lead"   // a top agent that edits by itself
	Review = "review" // reviews a change before it lands
)

// Replaceable reports whether name is [Lead] or [Review]. A file that gives a type of such a name
// a prompt, or a type to extend, defines its own and inherits nothing from the built-in one.
func Replaceable(name string) bool { return name == Lead || name == Review }

// The values of [Type.SkillMode].
const (
	SkillsByRead = "read"
	SkillsByTool = "tool"
	SkillsOff    = "off"
)

// Type is a kind of agent. In a definition, a zero or nil field is inherited from Extends.
type Type struct {
	// Name is set by [Resolve].
	Name string `yaml:"-"`

	Extends         string        `yaml:"extends" doc:"The type whose values this one starts from."`
	Description     string        `yaml:"description" doc:"What the type is for. The planner chooses by it."`
	Prompt          string        `yaml:"prompt" doc:"The system prompt."`
	PromptFile      string        `yaml:"prompt_file" doc:"A file that holds the system prompt, relative to this one."`
	PromptAppend    string        `yaml:"prompt_append" doc:"Text to add to the prompt that it has or inherits."`
	Model           string        `yaml:"model" doc:"The model of this type, in place of the default one."`
	Fallback        []string      `yaml:"fallback" doc:"Models that take over when its own stays down, in place of the general ones."`
	Tools           []string      `yaml:"tools" doc:"The only tools that it can call. bash(git diff *) allows just those commands, and mcp__NAME__* the tools of an MCP server."`
	Deny            []string      `yaml:"deny" doc:"Commands that it may not run, such as bash(git push *)."`
	Scope           []string      `yaml:"scope" doc:"Globs, such as docs/**, for the only paths that it and its workers may change. One that starts with ! excludes."`
	Network         *bool         `yaml:"network" doc:"Whether its sandboxed commands may use the network."`
	Skills          []string      `yaml:"skills" doc:"Skills that it starts with."`
	SkillMode       string        `yaml:"skill_mode" enum:"read|tool|off" doc:"How it loads other skills: with read, with a skill tool, or not at all."`
	Writes          *bool         `yaml:"writes" doc:"Set to true if it changes the project without write or edit. With command, false makes it a reader."`
	ReadNamed       *bool         `yaml:"read_named" doc:"Whether it starts with the content of the files that the words of its task name."`
	Request         *bool         `yaml:"request" doc:"Whether a worker of this type sees the user's own words. It does by default."`
	Escalate        []Rung        `yaml:"escalate" doc:"Settings for the fresh workers that take over, one after another, when repairs run out."`
	Delegates       []string      `yaml:"delegates" doc:"The types that it may dispatch; * is all."`
	MaxTurns        int           `yaml:"max_turns" min:"1" doc:"The most replies for one task."`
	Timeout         time.Duration `yaml:"timeout" doc:"The longest that one task may take."`
	Temperature     *float64      `yaml:"temperature" min:"0" max:"2" doc:"The sampling temperature."`
	Effort          string        `yaml:"effort" enum:"none|minimal|low|medium|high|xhigh|max" doc:"How much the model reasons."`
	MaxOutputTokens int           `yaml:"max_output_tokens" min:"16" doc:"The longest reply, in tokens."`

	// These describe an outside agent. See [Type.Outside].
	Command []string      `yaml:"command" doc:"A program that speaks the Agent Client Protocol, with its arguments. It does this type's work with a model and tools of its own."`
	Hosts   []string      `yaml:"hosts" doc:"The hosts that the program of command may reach, such as its provider's."`
	Env     []string      `yaml:"env" doc:"Variables for the program of command: NAME passes on yours, and NAME=VALUE sets one."`
	SignIn  []string      `yaml:"sign_in" doc:"The files and folders in which the program of command keeps its sign-in."`
	Silence time.Duration `yaml:"silence" doc:"The longest that the program of command may send nothing while it works."`

	// Aliases are other names that it answers to.
	Aliases []string `yaml:"-"`
	// Lenient turns the faults of the file that first defined it into Warnings,
	// for files that were written for other tools.
	Lenient bool `yaml:"-"`
	// Warnings say what was left out of it.
	Warnings []string `yaml:"-"`
	// Source is the last file that defined or tuned the type, or [Builtin].
	Source string `yaml:"-"`
	// Origins gives "file:line" by key, for messages. The key "" is the definition itself.
	Origins map[string]string `yaml:",origins"`
}

// Rung is one step of [Type.Escalate]. An empty field keeps the type's own value.
type Rung struct {
	Agent  string `yaml:"agent" doc:"The type whose program or model does the work on this rung."`
	Model  string `yaml:"model" doc:"The model of this rung."`
	Effort string `yaml:"effort" enum:"none|minimal|low|medium|high|xhigh|max" doc:"How much the model reasons."`
	// Type is the one that Agent names. It is set by [Resolve].
	Type *Type `yaml:"-"`
}

// RungModels returns the models that Escalate names, apart from those of outside agents.
func (t Type) RungModels() []string {
	var models []string
	for i, rung := range t.Escalate {
		at := t.AtRung(i + 1)
		if (rung.Model != "" || rung.Agent != "") && at.Model != "" && !at.Outside() {
			models = append(models, at.Model)
		}
	}
	return models
}

// IsBuiltin reports whether a key has the value that muster ships. The key "" is the definition itself.
func (t Type) IsBuiltin(key string) bool { return strings.HasPrefix(t.Origins[key], Builtin+":") }

// WithoutBuiltin returns t with only the keys that files have set.
func (t Type) WithoutBuiltin() Type {
	t.Origins = maps.Clone(t.Origins)
	fields := reflect.ValueOf(&t).Elem()
	for _, key := range yamltree.Keys(fields.Type()) {
		if t.IsBuiltin(key.Name) {
			fields.FieldByIndex(key.Index).SetZero()
		}
	}
	maps.DeleteFunc(t.Origins, func(key, _ string) bool { return t.IsBuiltin(key) })
	return t
}

// InScope reports whether the type may change the file at a slash path from the project's folder.
func (t Type) InScope(path string) bool {
	if len(t.Scope) == 0 {
		return true
	}
	var globs []pathglob.Glob
	for _, pattern := range t.Scope {
		globs = append(globs, pathglob.Parse(pattern))
	}
	return !strings.HasPrefix(path, "../") && pathglob.Selects(globs, path)
}

// checkScope says what is wrong with a value of [Type.Scope].
func checkScope(scope []string) error {
	if scope != nil && len(scope) == 0 {
		return errors.New(`scope is empty; list the paths that it may change, or write ["**"] for all`)
	}
	for _, pattern := range scope {
		if err := pathglob.Parse(pattern).Check("scope"); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether the type may call the named tool.
func (t Type) Has(tool string) bool { return slices.Contains(t.ToolNames(), tool) }

// ToolNames returns Tools without patterns or repeats.
func (t Type) ToolNames() []string {
	var names []string
	for _, entry := range t.Tools {
		names = appendNew(names, toolName(entry))
	}
	return names
}

// Commands returns the entries of Tools that grant the shell, whole or in part.
func (t Type) Commands() []string {
	return slices.DeleteFunc(slices.Clone(t.Tools), func(entry string) bool { return toolName(entry) != "bash" })
}

func toolName(entry string) string {
	name, _, _ := strings.Cut(entry, "(")
	return name
}

// Over returns t with its unset keys, and their origins, taken from base.
func (t Type) Over(base Type) Type {
	origins := map[string]string{}
	maps.Copy(origins, t.Origins)
	to := reflect.ValueOf(&t).Elem()
	from := reflect.ValueOf(base)
	for _, key := range yamltree.Keys(to.Type()) {
		field := to.FieldByIndex(key.Index)
		isSet := !field.IsZero() || origins[key.Name] != ""
		// The text of a prompt file is inherited as the prompt.
		if isSet || key.Name == "prompt_file" {
			continue
		}
		field.Set(from.FieldByIndex(key.Index))
		if origin, ok := base.Origins[key.Name]; ok {
			origins[key.Name] = origin
		}
	}
	t.Origins = origins
	return t
}

// Writer reports whether the type may change the project.
func (t Type) Writer() bool {
	return t.Has("write") || t.Has("edit") || t.Has("apply_patch") || t.Writes != nil && *t.Writes
}
