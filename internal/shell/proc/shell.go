package proc

import (
	"os"
	"os/exec"

	"github.com/muster/muster/internal/shell/sandbox"
)

// A shell is the first process of a command.
type shell struct {
	process *os.Process
	wait    func() int                                              // returns the exit code; call it once
	hint    func(code int, output string, withheld []string) string // nil if unconfined
}

// start is the one place where a command's process is made.
func (g *Group) start(c Command, output *os.File) (*shell, error) {
	program, err := exec.LookPath("bash")
	if err != nil {
		program = systemShell
	}
	args := []string{program, "-c", "--", c.Line}
	if c.Sandbox != nil {
		p, err := g.box.Start(*c.Sandbox, sandbox.Program{Args: args, Dir: c.Dir, Env: c.Env, Output: output})
		if err != nil {
			return nil, err
		}
		process, _ := os.FindProcess(p.Pid) // it cannot fail on a system that has a sandbox
		wait := func() int {
			defer func() { _ = process.Release() }()
			return p.Wait()
		}
		return &shell{process: process, wait: wait, hint: p.Hint}, nil
	}
	cmd := exec.Command(program, args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = c.Env
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.SysProcAttr = detached()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	wait := func() int {
		_ = cmd.Wait() // ProcessState says how it ended
		return exitCode(cmd.ProcessState)
	}
	return &shell{process: cmd.Process, wait: wait}, nil
}

// SeenDir returns the path by which the command knows Dir. Its sandbox may show that folder elsewhere.
func (c Command) SeenDir() string {
	if c.Sandbox == nil {
		return c.Dir
	}
	return c.Sandbox.Seen(c.Dir)
}
