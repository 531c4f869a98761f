package commands

import (
	"slices"

	"github.com/muster/muster/internal/shell/proc"
)

// Conceals reports whether an absolute path is, holds or lies in the user's credentials or muster's own folders.
func (p Policy) Conceals(path string) bool { return p.private(path) }

// ForUser returns a command that the user has typed. It runs in their folder with their environment and
// no sandbox, and its output loses what that of an agent's command would.
func (p Policy) ForUser(line string) proc.Command {
	return proc.Command{Line: line, Dir: p.Dir, Env: p.Env.List(), Secrets: slices.Concat(p.Secrets(), p.findings().lines())}
}
