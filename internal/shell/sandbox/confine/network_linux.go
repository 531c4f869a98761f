package confine

import (
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// A network is a namespace whose loopback is up.
type network struct {
	fd int
	// traffic is its table of the packets sent, and unused what that said at first.
	traffic *os.File
	unused  string
}

// newNetwork makes one. The caller stays outside it.
func newNetwork() (*network, error) {
	n := &network{}
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with the goroutine
		done <- n.enter()
	}()
	return n, os.NewSyscallError("create network namespace", <-done)
}

// enter moves this thread to a new network namespace, and makes n that.
func (n *network) enter() (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return err
	}
	n.traffic, _ = os.Open("/proc/thread-self/net/dev") // without it, the network counts as used
	n.unused = n.readTraffic()
	n.fd, err = unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return err
}

// isUnused reports whether no packet has been sent, so that no closed connection still holds a port.
func (n *network) isUnused() bool { return n.unused != "" && n.readTraffic() == n.unused }

func (n *network) readTraffic() string {
	const most = 1 << 16
	table, _ := io.ReadAll(io.NewSectionReader(n.traffic, 0, most)) // a part never equals the whole
	return string(table)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
