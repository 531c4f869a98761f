package configs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Hooks are commands that run at fixed points of every run, with JSON on standard input.
type Hooks struct {
	BeforeTool []Hook `yaml:"before_tool" doc:"Before a tool call. Any exit code but 0 refuses it, with the output as the reason."`
	AfterTool  []Hook `yaml:"after_tool" doc:"After a tool call that succeeded. If one fails, the model sees its output."`
	AfterAgent []Hook `yaml:"after_agent" doc:"When an agent's task ends."`
	AfterRun   []Hook `yaml:"after_run" doc:"When a run ends."`
}

// Hook is one command.
type Hook struct {
	Command string        `yaml:"command,short" doc:"A shell command."`
	Tools   []string      `yaml:"tools" doc:"Run it only for these tools; * matches any text."`
	Paths   []string      `yaml:"paths" doc:"Run it only for calls whose path matches one of these globs."`
	Agents  []string      `yaml:"agents" doc:"Run it only for these agent types."`
	Timeout time.Duration `yaml:"timeout" doc:"The longest that it may take; a minute if unset."`
	Sandbox *bool         `yaml:"sandbox" doc:"Set to false to run a tool's hook outside the worker's sandbox."`
}

// point is one key of [Hooks].
type point struct {
	key   string
	hooks *[]Hook
}

func (h *Hooks) points() []point {
	return []point{
		{key: "before_tool", hooks: &h.BeforeTool},
		{key: "after_tool", hooks: &h.AfterTool},
		{key: "after_agent", hooks: &h.AfterAgent},
		{key: "after_run", hooks: &h.AfterRun},
	}
}

// Unconfined returns the commands of the hooks that run outside the sandbox.
func (h Hooks) Unconfined() (commands []string) {
	for _, hook := range slices.Concat(h.BeforeTool, h.AfterTool) {
		if hook.Sandbox != nil && !*hook.Sandbox {
			commands = append(commands, hook.Command)
		}
	}
	for _, hook := range slices.Concat(h.AfterAgent, h.AfterRun) {
		commands = append(commands, hook.Command)
	}
	return commands
}

// addHooks checks the hooks that a file has just set, and puts the earlier ones before them.
func (c *Config) addHooks(earlier Hooks) error {
	for i, p := range c.Hooks.points() {
		for n, h := range *p.hooks {
			if problem := h.problem(strings.HasSuffix(p.key, "_tool")); problem != "" {
				key := "hooks." + p.key
				origin := cmp.Or(c.Origins[fmt.Sprint(key, ".", n)], c.Origins[key])
				return fmt.Errorf("%s: %s: %s", origin, key, problem)
			}
		}
		*p.hooks = slices.Concat(*earlier.points()[i].hooks, *p.hooks)
	}
	return nil
}

// problem says what is wrong with h, or is empty. ofTool says that h runs around a tool call.
func (h Hook) problem(ofTool bool) string {
	switch {
	case strings.TrimSpace(h.Command) == "":
		return "a hook needs a command"
	case !ofTool && (h.Tools != nil || h.Paths != nil || h.Sandbox != nil):
		return "tools, paths and sandbox belong to before_tool and after_tool; remove them here"
	}
	// A guard that can never match would let everything through, and nobody would know.
	for _, list := range [][]string{h.Tools, h.Paths, h.Agents} {
		if list != nil && len(list) == 0 {
			return "an empty list of tools, paths or agents matches nothing; leave it out to match all"
		}
	}
	for _, name := range slices.Concat(h.Tools, h.Agents) {
		if strings.ContainsAny(name, "|() ") {
			return fmt.Sprintf("%q is no name; list each one, as in [write, edit], and read a call's arguments from standard input", name)
		}
	}
	for _, glob := range slices.Concat(h.Tools, h.Paths, h.Agents) {
		if !doublestar.ValidatePattern(glob) {
			return fmt.Sprintf("%q is not a glob; close each [ and {", glob)
		}
	}
	return ""
}
