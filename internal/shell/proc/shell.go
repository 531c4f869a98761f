package proc

import (
	"crypto/rand"
	"os"
	"os/exec"
	"runtime"
	"slices"

	"github.com/muster/muster/internal/shell/sandbox"
)

// start starts the shell that is a command's first process, with the streams of program. It needs the lock held.
func (g *Group) start(c Command, program sandbox.Program) (*sandbox.Process, *tree, error) {
	shell, err := findShell()
	if err != nil {
		return nil, nil, err
	}
	// The random part is in the name, so that a process in nested groups carries the mark of each.
	mark := "MUSTER_JOB_" + rand.Text() + "=1"
	if c.Env == nil {
		c.Env = os.Environ()
	}
	overrides := unattended
	if c.KeepEnv {
		overrides = nil
	}
	program.Args = []string{shell, "-c", "--", c.Line}
	program.Dir = c.Dir
	program.Env = slices.Concat(c.Env, overrides, []string{mark})
	var sh *sandbox.Process
	if c.Sandbox == nil {
		sh, err = sandbox.StartUnconfined(program)
	} else {
		sh, err = g.box.Start(*c.Sandbox, program)
	}
	if err != nil {
		return nil, nil, err
	}
	t, err := track(sh.Pid, mark, c.Sandbox != nil && sandbox.Probe().Mounts)
	if err != nil {
		sh.Wait() // track has killed it
		return nil, nil, err
	}
	return sh, t, nil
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
