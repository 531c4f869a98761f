// Package verify runs the commands that decide whether a tree is in order, and reads what they report.
package verify

import (
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/shell/proc"
)

// Verifier is a project's check. The zero value has none.
type Verifier struct {
	// Name is what a failure calls the command; the default is "Verification".
	Name string
	// Command judges the paths that no rule covers. Detected says that it is muster's guess, and not the user's word.
	Command  string
	Detected bool
	// AsTyped has [Verifier.Run] go by the exit code of the whole command, as a shell does. Otherwise any part that fails ends it.
	AsTyped bool
	Rules   []Rule
	// Protect has globs of the paths that must not change.
	Protect []string
	// Strict refuses a pass that is blind to the change, or that comes from a weaker check.
	Strict bool
	// AllowKnown lets a change pass while tests fail that failed before it.
	AllowKnown bool
	// AtEnd leaves single changes unchecked.
	AtEnd bool
	// Always checks the tree even if no writer ran.
	Always bool
	// Parallel is how many runs of the check may overlap, if it is above 1.
	Parallel int
	Timeout  time.Duration
	SpillDir string
	// Prepare, if set, gives the command its environment and sandbox.
	Prepare func(*proc.Command)
	// Notify, if set, is told when the sandbox is the likely reason for a failure.
	Notify func(text string)
}

// Rule gives the command for some paths. Without a command, those paths need no check.
type Rule struct {
	Paths   []string
	Command string
}

// Active reports whether there is anything to hold a change to.
func (v Verifier) Active() bool { return v.Command != "" || len(v.Rules)+len(v.Protect) > 0 }

// Each reports whether single changes are checked.
func (v Verifier) Each() bool { return v.Active() && !v.AtEnd }

// Commands returns the commands that judge a change to paths, which are relative to the project.
// With no paths, it returns all of them.
func (v Verifier) Commands(paths ...string) []string {
	var commands []string
	add := func(command string) {
		if command != "" && !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	for _, rule := range v.Rules {
		if len(paths) == 0 || slices.ContainsFunc(paths, rule.covers) {
			add(rule.Command)
		}
	}
	if len(paths) == 0 || slices.ContainsFunc(paths, v.hasNoRule) {
		add(v.Command)
	}
	return commands
}

func (r Rule) covers(path string) bool { return matchesAny(r.Paths, path) }

func (v Verifier) hasNoRule(path string) bool {
	return !slices.ContainsFunc(v.Rules, func(rule Rule) bool { return rule.covers(path) })
}

// Overlooks reports whether neither a rule nor the command covers path.
func (v Verifier) Overlooks(path string) bool { return v.Command == "" && v.hasNoRule(path) }

// Protects reports whether a change to path is refused.
func (v Verifier) Protects(path string) bool { return matchesAny(v.Protect, path) }

// matchesAny reports whether a glob matches path, or a folder that holds it.
func matchesAny(globs []string, path string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		glob = strings.Trim(strings.TrimPrefix(glob, "./"), "/")
		return doublestar.MatchUnvalidated(glob, path) || doublestar.MatchUnvalidated(glob+"/**", path)
	})
}
