package confine

import (
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// runLauncher confines this thread, and makes it the program. It returns only if it cannot.
func runLauncher() error {
	runtime.LockOSThread()
	unix.CloseOnExec(channelFD)
	channel := os.NewFile(channelFD, "channel")
	defer runtime.KeepAlive(channel) // its finalizer would close the way to report an error
	if _, err := channel.WriteString(Ready); err != nil {
		return err
	}
	spec, err := readSpec(channel)
	if err != nil {
		return err
	}
	if spec.Features.Network {
		unix.CloseOnExec(networkFD)
		if !spec.Layout.Network {
			if err := unix.Setns(networkFD, unix.CLONE_NEWNET); err != nil {
				return os.NewSyscallError("join network namespace", err)
			}
		}
	}
	rules, covered, err := newRules(spec.Features, spec.Layout)
	if err != nil {
		return err
	}
	if spec.Features.Mounts {
		if err := mountLayout(spec.Layout, covered); err != nil {
			return err
		}
	}
	// This must follow the mounts, or the directory would be the read-only one beneath them.
	if err := os.Chdir(spec.Dir); err != nil {
		return err
	}
	if err := rules.enforce(); err != nil {
		return err
	}
	if err := dropCapabilities(); err != nil {
		return err
	}
	err = syscall.Exec(spec.Args[0], spec.Args, spec.Env)
	return fmt.Errorf("run %s: %w", spec.Args[0], err)
}

// rootCapabilities are those that builds rely on when run as root. None of them overrides Landlock or a mount.
const rootCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE

// dropCapabilities drops the others. With no_new_privs set, an exec does not bring them back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var have, keep [2]unix.CapUserData
	if err := unix.Capget(&header, &have[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	if os.Geteuid() == 0 {
		keep[0].Permitted = have[0].Permitted & rootCapabilities
		keep[0].Effective = keep[0].Permitted
	}
	return os.NewSyscallError("capset", unix.Capset(&header, &keep[0]))
}
