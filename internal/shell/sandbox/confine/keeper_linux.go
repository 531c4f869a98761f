package confine

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// FeaturesVariable tells a keeper which features to use.
	FeaturesVariable = "MUSTER_SANDBOX"
	// Renew is sent in place of an address family, and asks a keeper to make ready for another Box.
	Renew = 0xff
	// killRounds, a millisecond apart, bound the wait for a process that does not die.
	killRounds = 2000
)

// A request is the descriptors of one program: where it writes, its launcher's channel, and where its exit code goes.
type request struct {
	output, channel, status int
	// piped has its standard input and error, if it has those of its own.
	piped []int
	// renew says that it is for [Renew] instead.
	renew bool
}

// A keeper is the state of a Box's keeper process, which roles_linux.go describes.
type keeper struct {
	Features
	network *network    // nil without a namespace
	waiting map[int]int // the status descriptor of each running program
}

// runKeeper starts programs until its channel closes, as it does when the Box's process dies. Then it kills what is left.
func runKeeper() (err error) {
	k := keeper{waiting: map[int]int{}}
	unix.CloseOnExec(channelFD)
	if _, err := fmt.Sscan(os.Getenv(FeaturesVariable), &k.ABI, &k.Network, &k.Mounts); err != nil {
		return err
	}
	// Orphans come to the keeper, so no setsid or double fork gets a process out of its reach.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if k.Mounts {
		if err := mountPrivate(); err != nil {
			return err
		}
	}
	if k.Network {
		if k.network, err = newNetwork(); err != nil {
			return err
		}
	}
	done := make(chan error)
	go func() { done <- k.serve() }()
	if err := <-done; err != nil || k.Mounts {
		return err // the kernel empties a process namespace when its first process ends
	}
	return k.killAll()
}

// serve has a thread of its own, whose restrictions the programs inherit and the rest of the keeper does not.
func (k *keeper) serve() error {
	runtime.LockOSThread()
	if !k.Mounts {
		if err := restrictScopes(k.ABI); err != nil {
			return err
		}
	}
	// Any signal is a cue to reap. Catching the others keeps a command's pkill from ending the keeper.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGCHLD, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	requests := make(chan request)
	go k.readRequests(requests)
	if _, err := unix.Write(channelFD, []byte(Ready)); err != nil {
		return err
	}
	for {
		select {
		case <-signals:
			k.reap()
		case r, ok := <-requests:
			if !ok {
				return nil
			}
			if r.renew {
				report(k.renew())
			} else {
				k.spawn(r)
			}
		}
	}
}

func (k *keeper) readRequests(requests chan<- request) {
	defer close(requests)
	const fewest, most = 3, 5 // a request's descriptors
	for {
		family := make([]byte, 1)
		_, messages, err := Receive(channelFD, family, make([]byte, unix.CmsgSpace(most*FDSize)))
		if family[0] == Renew {
			requests <- request{renew: true}
			continue
		}
		if family[0] != 0 {
			go k.sendSocket(int(family[0]))
			continue
		}
		if err != nil || len(messages) != 1 {
			return
		}
		fds, err := unix.ParseUnixRights(&messages[0])
		if err != nil || len(fds) != fewest && len(fds) != most {
			return
		}
		requests <- request{output: fds[0], channel: fds[1], status: fds[2], piped: fds[fewest:]}
	}
}

// renew answers that the keeper is as good as new, unless an earlier program has left something behind.
func (k *keeper) renew() error {
	if k.reap() || !k.network.isUnused() {
		return errors.New("the keeper has been used")
	}
	if err := unix.Unshare(unix.CLONE_NEWIPC); err != nil { // the programs inherit this thread's
		return err
	}
	_, err := unix.Write(channelFD, []byte(Ready))
	return err
}

// sendSocket answers a request for a socket. It needs a goroutine of its own, whose thread stays in the namespace and ends with it.
func (k *keeper) sendSocket(family int) {
	runtime.LockOSThread()
	if err := unix.Setns(k.network.fd, unix.CLONE_NEWNET); err != nil {
		report(err)
		return
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		report(err)
		return
	}
	defer closeFD(fd)
	report(unix.Sendmsg(channelFD, []byte(Ready), unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL))
}

func (k *keeper) spawn(r request) {
	attr := &syscall.ProcAttr{
		Env:   []string{OneThread},
		Files: []uintptr{0, uintptr(r.output), uintptr(r.output), uintptr(r.channel)},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	if len(r.piped) > 0 {
		attr.Files[0] = uintptr(r.piped[0])
		attr.Files[2] = uintptr(r.piped[1])
	}
	if k.Network {
		attr.Files = append(attr.Files, uintptr(k.network.fd))
	}
	if k.Mounts {
		attr.Sys.Cloneflags = unix.CLONE_NEWNS
	}
	if pid, err := syscall.ForkExec(Self, []string{launcherRole}, attr); err == nil {
		k.waiting[pid] = r.status
	} else {
		_, _ = unix.Write(r.channel, []byte("start launcher: "+err.Error()))
		_ = unix.Close(r.status)
	}
	_ = unix.Close(r.output)
	_ = unix.Close(r.channel)
	for _, fd := range r.piped {
		closeFD(fd)
	}
}

// reap passes on the exit codes of the programs that have ended, and reports whether any child is left.
func (k *keeper) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		if pid <= 0 {
			return !errors.Is(err, unix.ECHILD)
		}
		if fd, ok := k.waiting[pid]; ok {
			_, _ = unix.Write(fd, []byte{byte(ExitCode(status))}) // the Box may be gone
			_ = unix.Close(fd)
			delete(k.waiting, pid)
		}
	}
}

// killAll kills the keeper's children, and then theirs, which it inherits.
func (k *keeper) killAll() error {
	parent := fmt.Sprintf("\nPPid:\t%d\n", os.Getpid())
	for range killRounds {
		if !k.reap() {
			return nil
		}
		entries, _ := os.ReadDir("/proc")
		for _, e := range entries {
			pid, err := strconv.Atoi(e.Name())
			if err != nil {
				continue
			}
			status, _ := os.ReadFile("/proc/" + e.Name() + "/status") // the process may be gone
			if strings.Contains(string(status), parent) {
				_ = unix.Kill(pid, unix.SIGKILL) // the next round tells whether it worked
			}
		}
		time.Sleep(time.Millisecond)
	}
	return errors.New("processes are still running")
}

func closeFD(fd int) { _ = unix.Close(fd) }
