package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// features are what the kernel lets this user have.
type features confine.Features

// detect tries the namespaces for real, since a kernel may create one and then refuse every use of it.
var detect = sync.OnceValues(func() (features, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return features{}, fmt.Errorf("this kernel has no Landlock, which needs Linux 5.13 or later with it enabled (%w)", errno)
	}
	if !ondisk.Exists(confine.Self) {
		return features{}, errors.New("/proc is not mounted")
	}
	f := features{ABI: int(abi)}
	cmd := reexec(confine.ProbeRole, features{Network: true, Mounts: true})
	_ = cmd.Run() // the exit code is the answer, and is -1 if it could not start
	code := cmd.ProcessState.ExitCode()
	if code&^(confine.ProbeNetwork|confine.ProbeMounts) == confine.ProbeRan {
		f.Network = code&confine.ProbeNetwork != 0
		f.Mounts = code&confine.ProbeMounts != 0
	}
	return f, nil
})

// reexec returns a command that runs this program in a role, in new namespaces as far as f has them.
func reexec(role string, f features) *exec.Cmd {
	attr := &syscall.SysProcAttr{Setsid: true}
	if f.Mounts {
		attr.Cloneflags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	}
	// Root gets no user namespace, in which it would lose its rights to other users' files.
	uid := os.Geteuid()
	gid := os.Getegid()
	if uid != 0 && (f.Mounts || f.Network) {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	return &exec.Cmd{Path: confine.Self, Args: []string{role}, Dir: "/", Env: []string{}, SysProcAttr: attr}
}

func (f features) support() Support {
	s := Support{Files: true, Mounts: f.Mounts, Network: NetworkOpen, Mechanism: fmt.Sprint("Landlock ABI ", f.ABI)}
	switch {
	case f.Network && f.Mounts:
		s.Mechanism += " with network, mount and process namespaces"
	case f.Network:
		s.Mechanism += " with a network namespace"
	case f.Mounts:
		s.Mechanism += " with mount and process namespaces"
	}
	if f.Network {
		s.Network = NetworkPrivate
	} else if f.ABI >= confine.ABITCP {
		s.Network = NetworkBlocked
	}
	if !f.Network {
		s.NoLoopback = whyNoNamespaces(os.Geteuid(), readFile)
	}
	s.Hosts = f.Network
	s.NoRenames = f.ABI < confine.ABIRefer
	gap := func(open bool, sentence string) {
		if open {
			s.Gaps = append(s.Gaps, sentence)
		}
	}
	blocked := s.Network == NetworkBlocked
	gap(s.Network == NetworkOpen, "The network cannot be turned off. "+s.NoLoopback)
	gap(blocked, "With the network off the loopback is refused too, so tests cannot start a server. "+s.NoLoopback)
	gap(blocked && f.ABI < confine.ABIUDP, "Only plain TCP is refused; UDP, DNS and other protocols are not.")
	gap(blocked && f.ABI >= confine.ABIUDP, "Only plain TCP and UDP are refused; other protocols are not.")
	gap(f.ABI < confine.ABISockets, "Commands can connect to unix sockets, such as Docker's or an agent's.")
	gap(!f.Mounts, "The .git folder of a project that is edited in place can be written.")
	gap(!f.Mounts, "Commands can read the private files in a folder that they may write; the secrets in them stay hidden.")
	gap(!f.Mounts, "The modes and times of files outside the writable folders can be changed.")
	gap(!f.Mounts, "Commands can use the user's other terminals.")
	gap(!f.Mounts && f.ABI < confine.ABITruncate, "Files outside the writable folders can be truncated.")
	gap(!f.Mounts && f.ABI < confine.ABIScopes, "Commands can signal the user's other processes.")
	gap(s.NoRenames, "Commands cannot rename or link a file into another folder, which Cargo and uv need. Linux 5.19 or later allows it.")
	return s
}

// whyNoNamespaces names the kernel's setting that keeps namespaces from this user, and how to change it.
func whyNoNamespaces(uid int, read func(file string) string) string {
	is := func(setting, value string) bool { return strings.TrimSpace(read("/proc/sys/"+setting)) == value }
	switch {
	case uid == 0: // root uses no user namespace, so it lacks a capability
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor forbids user namespaces; `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` allows them, and the network stays off."
	case is("kernel/unprivileged_userns_clone", "0"):
		return "User namespaces are turned off; `sudo sysctl -w kernel.unprivileged_userns_clone=1` allows them, and the network stays off."
	case is("user/max_user_namespaces", "0"):
		return "User namespaces are turned off; `sudo sysctl -w user.max_user_namespaces=10000` allows them, and the network stays off."
	}
	return "muster may not create namespaces here; in a container, run it as a user other than root, with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`."
}
