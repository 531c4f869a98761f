// Package agenttypes defines the kinds of agent that a run can use, and resolves
// definitions that extend each other into a checked [Set].
package agenttypes

import (
	"slices"
	"time"
)

// Builtin is the [Type.Source] of a type that no file defines or tunes.
const Builtin = "builtin"

// Type is a kind of agent. In a definition, a zero or nil field is inherited from Extends.
type Type struct {
	// Name is set by [Resolve].
	Name string `yaml:"-"`

	Extends         string        `yaml:"extends" doc:"The type whose values this one starts from."`
	Description     string        `yaml:"description" doc:"What the type is for. The planner chooses by it."`
	Prompt          string        `yaml:"prompt" doc:"The system prompt."`
	Model           string        `yaml:"model" doc:"The model of this type, in place of the default one."`
	Tools           []string      `yaml:"tools" doc:"The only tools that it can call."`
	Writes          *bool         `yaml:"writes" doc:"Set to true if it changes the project without write or edit."`
	Delegates       []string      `yaml:"delegates" doc:"The types that it may dispatch; * is all."`
	MaxTurns        int           `yaml:"max_turns" min:"1" doc:"The most replies for one task."`
	Timeout         time.Duration `yaml:"timeout" doc:"The longest that one task may take."`
	Temperature     *float64      `yaml:"temperature" min:"0" max:"2" doc:"The sampling temperature."`
	Effort          string        `yaml:"effort" enum:"none|minimal|low|medium|high|xhigh|max" doc:"How much the model reasons."`
	MaxOutputTokens int           `yaml:"max_output_tokens" min:"16" doc:"The longest reply, in tokens."`

	// Source is the last file that defined or tuned the type, or [Builtin].
	Source string `yaml:"-"`
	// Origins gives "file:line" by key, for messages. The key "" is the definition itself.
	Origins map[string]string `yaml:",origins"`
}

// Has reports whether the type may call the named tool.
func (t Type) Has(tool string) bool { return slices.Contains(t.Tools, tool) }

// Writer reports whether the type may change the project.
func (t Type) Writer() bool { return t.Has("write") || t.Has("edit") || t.Writes != nil && *t.Writes }
