package confine

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// On Linux a Box has a keeper, which holds its namespaces and is the ancestor of all that runs
// in them. A Go process cannot join a user namespace, so it is the keeper that starts each
// program, by way of a launcher: a process that confines itself and then becomes the program.
// Both are this executable again, told their role by their name.
const (
	Self         = "/proc/self/exe"
	ProbeRole    = "muster-sandbox-probe"
	KeeperRole   = "muster-sandbox-keeper"
	launcherRole = "muster-sandbox-launcher"
	// OneThread, in the environment of a keeper or a launcher, makes the Go runtime start with less work.
	OneThread = "GOMAXPROCS=1"
	// channelFD is where a keeper or a launcher finds its socket to the Box.
	channelFD = 3
	// networkFD is where a launcher finds the network namespace.
	networkFD = 4
	// FDSize is the bytes of a descriptor in a message.
	FDSize = 4
)

func init() {
	if len(os.Args) != 1 {
		return
	}
	// The exits skip the hooks of the race detector and of coverage, which are slow and write files.
	switch os.Args[0] {
	case ProbeRole:
		syscall.Exit(runProbe())
	case KeeperRole:
		syscall.Exit(report(runKeeper()))
	case launcherRole:
		syscall.Exit(report(runLauncher()))
	}
}

// Ready is the first byte from a keeper or a launcher that works. Anything else is the text of an error.
const Ready = "\x00"

// report tells the Box of an error, and returns an exit code.
func report(err error) int {
	if err == nil {
		return 0
	}
	_, _ = unix.Write(channelFD, []byte(err.Error())) // nobody else could be told
	return 1
}

// Receive reads one message from a socket, with its control messages.
func Receive(fd int, text, control []byte) (int, []unix.SocketControlMessage, error) {
	for {
		n, used, _, _, err := unix.Recvmsg(fd, text, control, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return 0, nil, os.NewSyscallError("recvmsg", err)
		}
		messages, err := unix.ParseSocketControlMessage(control[:used])
		return n, messages, err
	}
}
