package sandbox

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/muster/muster/internal/shell/sandbox/confine"
	"github.com/muster/muster/internal/shell/subprocess"
)

// Program is what to run in a [Box]. It leads a session of its own.
type Program struct {
	// Args starts with the program's path.
	Args []string
	// Dir is the working directory; "" means the caller's.
	Dir string
	// Env is the whole environment, before the Box redirects temporary files and caches in it.
	Env []string
	// Output takes standard output and error.
	Output *os.File
	// Input and Errors are set together or not at all. They give it standard input, and take standard error in Output's place.
	Input, Errors *os.File
}

// Process is a program that has started.
type Process struct {
	// Pid is its id as the caller sees it.
	Pid int
	// Wait must be called once. It returns the exit code, or 128 plus the number of a fatal signal.
	Wait func() int
	// Hint returns a sentence that names the setting to change, if the sandbox is the likely
	// reason why the program failed with this code and output, and otherwise "".
	// Withheld names the variables that [Scrub] removed. Hint is nil outside a Box.
	Hint func(code int, output string, withheld []string) string
}

// StartUnconfined starts prog outside any Box, with all the user's rights.
func StartUnconfined(prog Program) (*Process, error) {
	cmd := exec.Command(prog.Args[0], prog.Args[1:]...)
	cmd.Dir = prog.Dir
	cmd.Env = prog.Env
	cmd.Stdout = prog.Output
	cmd.Stderr = prog.Output
	if prog.Input != nil {
		cmd.Stdin = prog.Input
		cmd.Stderr = prog.Errors
	}
	cmd.SysProcAttr = subprocess.Detached()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	wait := func() int {
		_ = cmd.Wait() // ProcessState says how it ended
		if cmd.ProcessState == nil {
			return -1
		}
		return confine.ExitCode(cmd.ProcessState.Sys().(syscall.WaitStatus))
	}
	return &Process{Pid: cmd.Process.Pid, Wait: wait}, nil
}
