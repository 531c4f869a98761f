package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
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

// searchPaths are the variables through which an activated environment finds a project's own programs and code.
var searchPaths = []string{"PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH"}

// rebase points the search paths that lead into project at the same places in dir, its copy.
// Otherwise a bare pytest would test the user's files.
func rebase(env []string, project, dir string) []string {
	if project == "" || project == dir {
		return env
	}
	env = slices.Clone(env)
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if !slices.Contains(searchPaths, name) {
			continue
		}
		paths := filepath.SplitList(value)
		for j, path := range paths {
			rel, err := filepath.Rel(project, path)
			if err != nil || !filepath.IsLocal(rel) {
				continue
			}
			// A project that is the home folder holds the user's tools as well, and those are not copied.
			if name != "PATH" || ondisk.Exists(filepath.Join(dir, rel)) {
				paths[j] = filepath.Join(dir, rel)
			}
		}
		env[i] = name + "=" + strings.Join(paths, string(filepath.ListSeparator))
	}
	return env
}
