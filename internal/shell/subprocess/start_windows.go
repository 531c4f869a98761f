package subprocess

import (
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// killedCode is the exit code that a shell gives for a terminated program.
const killedCode = 143

// Start starts cmd so that it and its descendants die when kill is
// called or this process ends. The caller must call kill once, and wait for cmd.
func Start(cmd *exec.Cmd) (kill func(), err error) {
	// A group of its own keeps Ctrl-C from stopping it under live requests.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	kill, err = NewJob(cmd.Process.Pid)
	if err != nil {
		_ = cmd.Wait() // NewJob has killed it
	}
	return kill, err
}

// Detached keeps a command off the user's console.
func Detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// NewJob puts a child in a job object, so that it and its descendants die when kill is called or
// this process ends, which closes the only handle to the job. If that fails, it kills the child.
func NewJob(pid int) (kill func(), err error) {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return nil, fmt.Errorf("open process: %w", err)
	}
	defer func() { _ = windows.CloseHandle(process) }()
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("create job object: %w", err), windows.TerminateProcess(process, 1))
	}
	kill = sync.OnceFunc(func() {
		_ = windows.TerminateJobObject(job, killedCode) // closing alone would end them as if they had succeeded
		_ = windows.CloseHandle(job)
	})
	if err := join(job, process); err != nil {
		kill()
		return nil, errors.Join(fmt.Errorf("join job object: %w", err), windows.TerminateProcess(process, 1))
	}
	return kill, nil
}

func join(job, process windows.Handle) error {
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits))); err != nil {
		return err
	}
	return windows.AssignProcessToJobObject(job, process)
}
