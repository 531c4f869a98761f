package commands

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/workspace/detect"
)

func (p Policy) python() detect.Python { return detect.Python{Dir: p.Dir, Getenv: p.Env.Get} }

// pythonEnv returns the environment of c, with what makes Python import the project's files and not an installed
// copy of them. elsewhere says that c finds those files at another path than the user does.
func (p Policy) pythonEnv(c *proc.Command, elsewhere bool) []string {
	env := slices.Clone(c.Env)
	if root := p.python().ImportRoot(c.Dir, elsewhere); root != "" {
		paths := append(filepath.SplitList(p.Env.Get("PYTHONPATH")), filepath.Join(p.Dir, root))
		env = append(env, "PYTHONPATH="+strings.Join(paths, string(filepath.ListSeparator)))
	}
	// To uv, a copied pyproject.toml is a new one. It would build the project again, which takes the network.
	_, inSlot := p.project().Checkout(c.Dir)
	if inSlot && p.Env.Get("UV_NO_SYNC") == "" && p.python().UvEnv() != "" {
		env = append(env, "UV_NO_SYNC=1")
	}
	return env
}

// keepPoetryInSlot has a setup command that installs with Poetry make an environment in its own slot. Poetry names
// the others after the project's path, so slots that are shown there would share one, or meet the user's.
func keepPoetryInSlot(c *proc.Command) {
	installs := strings.Contains(c.Line, "poetry install") || strings.Contains(c.Line, "poetry sync")
	if installs && c.SeenDir() != c.Dir {
		c.Env = append(c.Env, "POETRY_VIRTUALENVS_IN_PROJECT=true", "POETRY_VIRTUALENVS_PATH="+filepath.Join(c.Dir, ".venv", "others"))
	}
}
