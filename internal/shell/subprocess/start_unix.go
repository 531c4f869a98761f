//go:build unix

package subprocess

import (
	"os/exec"
	"syscall"
)

// Start starts cmd so that it and its descendants die when kill is
// called or this process ends, even by SIGKILL. The caller must call kill once,
// and wait for cmd.
//
// cmd joins the process group of a shell that waits on a pipe from this process
// and kills the group when it closes. Unlike Linux's Pdeathsig, that works on
// macOS, reaches through wrapper scripts, and does not fire when the starting
// thread exits. The separate group also keeps Ctrl-C from stopping the server
// under requests that have yet to be cancelled.
func Start(cmd *exec.Cmd) (kill func(), err error) {
	guard := exec.Command("/bin/sh", "-c", "read _; kill -s KILL 0")
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// guard holds the pipe's open end until Wait, and kill holds guard.
	if _, err := guard.StdinPipe(); err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	group := guard.Process.Pid // cannot be reused until guard is waited for
	kill = func() {
		_ = syscall.Kill(-group, syscall.SIGKILL) // fails only if all are dead
		_ = guard.Wait()
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	return kill, nil
}

// Detached starts a session: a process group of its own, with no terminal to prompt on.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
