//go:build linux

package main

import (
	"cmp"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// withoutLandlock starts p as on a kernel that lacks Landlock.
func (p *process) withoutLandlock() *process {
	p.t.Helper()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program, started := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}, make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the filter ends with this goroutine
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
			err = errno
		}
		started <- cmp.Or(err, p.Start())
	}()
	if err := <-started; err != nil {
		p.t.Fatal(err)
	}
	return p
}

func TestAMissingSandboxIsNeverQuiet(t *testing.T) {
	server := fixture.Server(t, s.Parts{"GO": {s.Say("ok")}}.Play)
	p := command(t, server, nil, "run", "GO").settings("sandbox: {mode: required}")
	fixture.Contains(t, p.withoutLandlock().exits(2).stderr.String(), "sandbox.mode is required")
	fixture.Contains(t, p.then("doctor", "--offline").withoutLandlock().exits(1).stdout.String(), "no run will start")
	if len(server.Requests()) > 0 {
		t.Error("the model was called")
	}
	fixture.Contains(t, p.settings("").then("run", "GO").withoutLandlock().exits(0).stderr.String(), "none (", "commands need a rule")
}
