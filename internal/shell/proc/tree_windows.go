package proc

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

const systemShell = "sh"

// detached keeps a command off the user's console.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

func exitCode(state *os.ProcessState) int { return state.ExitCode() }

// A tree is a job object, which holds a shell's descendants and kills them if this process dies.
type tree struct {
	mu  sync.Mutex
	job windows.Handle // 0 once released
}

func track(shell *os.Process, _ string) (*tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create job object: %w", err)
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, limitErr := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	var assignErr error
	err = shell.WithHandle(func(h uintptr) { assignErr = windows.AssignProcessToJobObject(job, windows.Handle(h)) })
	if err := errors.Join(limitErr, assignErr, err); err != nil {
		_ = windows.CloseHandle(job)
		return nil, fmt.Errorf("join job object: %w", err)
	}
	return &tree{job: job}, nil
}

// prune has nothing to do: unlike a process id, a handle cannot come to mean a stranger.
func (*tree) prune() {}

func (t *tree) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job != 0 {
		_ = windows.CloseHandle(t.job)
		t.job = 0
	}
}

func kill(trees ...*tree) error {
	var err error
	for _, t := range trees {
		t.mu.Lock()
		if t.job != 0 {
			err = errors.Join(err, windows.TerminateJobObject(t.job, stoppedCode))
		}
		t.mu.Unlock()
	}
	return err
}
