package sandbox

import (
	"os/exec"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/files/ondisk"
)

// sandboxExec is named in full, so that nothing on the PATH can stand in for it.
const sandboxExec = "/usr/bin/sandbox-exec"

func support() Support {
	if !ondisk.Exists(sandboxExec) {
		return Support{Network: NetworkOpen, Mechanism: sandboxExec + " is missing"}
	}
	return Support{Files: true, Network: NetworkBlocked, Mechanism: "Seatbelt", Gaps: []string{
		"The loopback is shared: commands reach this machine's servers, and parallel ones can clash over a port.",
		"Commands can write to the user's other terminals.",
		"A process that leaves its process group outlives muster.",
	}}
}

type system struct{}

func (*system) support() Support { return support() }
func (*system) close() error     { return nil }

func (*system) start(l layout, prog Program) (*Process, error) {
	cmd := exec.Command(sandboxExec, slices.Concat(seatbeltArgs(l), prog.Args)...)
	cmd.Dir = prog.Dir
	cmd.Env = prog.Env
	cmd.Stdout = prog.Output
	cmd.Stderr = prog.Output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &Process{Pid: cmd.Process.Pid, Wait: func() int {
		_ = cmd.Wait() // ProcessState says how it ended
		if cmd.ProcessState == nil {
			return -1
		}
		return exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus))
	}}, nil
}
