package proc

import (
	"os"
	"os/exec"

	"github.com/muster/muster/internal/shell/sandbox"
)

// start starts the shell that is a command's first process.
func (g *Group) start(c Command, output *os.File) (*sandbox.Process, error) {
	shell, err := exec.LookPath("bash")
	if err != nil {
		shell = systemShell
	}
	program := sandbox.Program{Args: []string{shell, "-c", "--", c.Line}, Dir: c.Dir, Env: c.Env, Output: output}
	if c.Sandbox == nil {
		return sandbox.StartUnconfined(program)
	}
	return g.box.Start(*c.Sandbox, program)
}

// SeenDir returns the path by which the command knows Dir. Its sandbox may show that folder elsewhere.
func (c Command) SeenDir() string {
	if c.Sandbox == nil {
		return c.Dir
	}
	return c.Sandbox.Seen(c.Dir)
}
