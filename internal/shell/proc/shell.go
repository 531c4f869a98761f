package proc

import (
	"os"
	"os/exec"
	"runtime"

	"github.com/muster/muster/internal/shell/sandbox"
)

// start starts the shell that is a command's first process.
func (g *Group) start(c Command, output *os.File) (*sandbox.Process, error) {
	shell, err := findShell()
	if err != nil {
		return nil, err
	}
	program := sandbox.Program{Args: []string{shell, "-c", "--", c.Line}, Dir: c.Dir, Env: c.Env, Output: output}
	if c.Sandbox == nil {
		return sandbox.StartUnconfined(program)
	}
	return g.box.Start(*c.Sandbox, program)
}

// findShell returns bash or, on a Unix that has none, sh.
func findShell() (string, error) {
	if runtime.GOOS == "windows" {
		return findGitBash(os.Getenv)
	}
	if shell, err := exec.LookPath("bash"); err == nil {
		return shell, nil
	}
	return systemShell, nil
}

// SeenDir returns the path by which the command knows Dir. Its sandbox may show that folder elsewhere.
func (c Command) SeenDir() string {
	if c.Sandbox == nil {
		return c.Dir
	}
	return c.Sandbox.Seen(c.Dir)
}
