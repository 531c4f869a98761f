package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// A system is the Box's side of its keeper and launchers, which package confine describes.
type system struct {
	features features // detected, if zero
	keeper   *exec.Cmd
	channel  *os.File // the keeper ends when this closes
}

// detect fills in the features, unless they are known.
func (s *system) detect() (err error) {
	if s.features == (features{}) {
		s.features, err = detect()
	}
	return err
}

func (s *system) support() Support {
	if err := s.detect(); err != nil {
		return Support{Network: NetworkOpen, Mechanism: err.Error()}
	}
	return s.features.support()
}

func (s *system) start(l confine.Layout, prog Program) (*Process, error) {
	if err := s.needKeeper(); err != nil {
		return nil, err
	}
	channel, theirs, err := socketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer closeAll(channel)
	status, statusEnd, err := os.Pipe()
	if err != nil {
		closeAll(theirs)
		return nil, err
	}
	err = s.requestLauncher(prog, theirs, statusEnd)
	if err != nil {
		closeAll(status)
		return nil, err
	}
	spec := confine.Spec{Features: confine.Features(s.features), Layout: l, Args: prog.Args, Env: prog.Env, Dir: prog.Dir}
	pid, err := launch(channel, spec)
	if err != nil {
		closeAll(status)
		return nil, err
	}
	return &Process{Pid: pid, Wait: func() int {
		defer closeAll(status)
		code := []byte{128 + byte(unix.SIGKILL)} // stands if the keeper ends first
		_, _ = status.Read(code)
		return int(code[0])
	}}, nil
}

// requestLauncher sends the keeper the descriptors of one program. It closes channel and status, which are then the keeper's.
func (s *system) requestLauncher(prog Program, channel, status *os.File) error {
	defer closeAll(channel, status)
	fds := []int{int(prog.Output.Fd()), int(channel.Fd()), int(status.Fd())}
	if prog.Input != nil {
		fds = append(fds, int(prog.Input.Fd()), int(prog.Errors.Fd()))
	}
	return s.tellKeeper(0, unix.UnixRights(fds...))
}

// tellKeeper sends the descriptors of one program, or else the address family of a socket to make, or [confine.Renew].
func (s *system) tellKeeper(family byte, rights []byte) error {
	err := unix.Sendmsg(int(s.channel.Fd()), []byte{family}, rights, nil, unix.MSG_NOSIGNAL)
	if errors.Is(err, unix.EPIPE) { // the keeper was killed; the next command gets a new one
		return errors.Join(errors.New("its keeper process has ended"), s.endKeeper())
	}
	return err
}

// launch tells a launcher what to do, and returns its id once it has become the program.
func launch(channel *os.File, spec confine.Spec) (int, error) {
	pid, err := awaitReady(channel)
	if err != nil {
		return 0, err
	}
	if _, err := channel.Write(spec.Encode()); err != nil {
		return 0, err
	}
	failure, err := io.ReadAll(channel) // the exec closes it
	if len(failure) > 0 {
		return 0, errors.New(string(failure))
	}
	return pid, err
}

// needKeeper starts the keeper, unless there is one.
func (s *system) needKeeper() error {
	if s.keeper != nil {
		return nil
	}
	if err := s.startKeeper(); err != nil {
		return fmt.Errorf("start keeper: %w", err)
	}
	return nil
}

func (s *system) startKeeper() error {
	if err := s.detect(); err != nil {
		return err
	}
	if s.takeSpare() {
		return nil
	}
	channel, theirs, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		return err
	}
	cmd := reexec(confine.KeeperRole, s.features)
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Env = []string{confine.OneThread, fmt.Sprintf("%s=%d %t %t", confine.FeaturesVariable, s.features.ABI, s.features.Network, s.features.Mounts)}
	err = cmd.Start()
	closeAll(theirs)
	if err != nil {
		closeAll(channel)
		return err
	}
	s.keeper = cmd
	s.channel = channel
	if _, err := awaitReady(channel); err != nil {
		_ = s.endKeeper() // err says more than an exit code
		return err
	}
	return nil
}

// awaitReady returns the id of the process at the other end, which the kernel translates from its namespace.
func awaitReady(channel *os.File) (int, error) {
	text := make([]byte, 1024) // enough for the text of an error
	control := make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	n, messages, err := confine.Receive(int(channel.Fd()), text, control)
	if err != nil {
		return 0, err
	}
	if string(text[:n]) != confine.Ready || len(messages) != 1 {
		return 0, errors.New(cmp.Or(string(text[:n]), "a helper process ended early"))
	}
	sender, err := unix.ParseUnixCredentials(&messages[0])
	if err != nil {
		return 0, err
	}
	return int(sender.Pid), nil
}

func (s *system) endKeeper() error {
	if s.keeper == nil {
		return nil
	}
	closeAll(s.channel)
	_ = s.keeper.Process.Signal(unix.SIGCONT) // a stopped keeper would never end
	err := s.keeper.Wait()
	s.keeper = nil
	s.channel = nil
	if err != nil {
		return fmt.Errorf("sandbox keeper: %w", err)
	}
	return nil
}

// socketPair returns two connected sockets. The first learns who sent each message.
func socketPair(kind int) (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours = os.NewFile(uintptr(fds[0]), "channel")
	theirs = os.NewFile(uintptr(fds[1]), "channel")
	if err := unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err != nil {
		closeAll(ours, theirs)
		return nil, nil, os.NewSyscallError("setsockopt", err)
	}
	return ours, theirs, nil
}

// closeAll closes files in which nothing waits to be written.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
