package commands

import (
	"slices"

	"github.com/muster/muster/internal/shell/proc"
)

// ForUser returns a command that the user has typed. It runs in their folder with their environment and
// no sandbox, and its output loses what that of an agent's command would.
func (p Policy) ForUser(line string) proc.Command {
	return proc.Command{Line: line, Dir: p.Dir, Env: p.Env.List(), Secrets: slices.Concat(p.Secrets(), p.findings().lines())}
}
