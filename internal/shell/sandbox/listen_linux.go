package sandbox

import (
	"errors"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// listen listens in the Box's network. A socket stays in the namespace in which it was made, so the keeper makes it.
func (s *system) listen(address netip.AddrPort) (net.Listener, error) {
	if err := s.needKeeper(); err != nil {
		return nil, err
	}
	family := byte(unix.AF_INET6)
	var local unix.Sockaddr = &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
	if address.Addr().Is4() {
		family = unix.AF_INET
		local = &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	fd, err := s.requestSocket(family)
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), "socket")
	defer closeAll(socket)
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return nil, os.NewSyscallError("setsockopt", err)
	}
	if err := unix.Bind(fd, local); err != nil {
		return nil, os.NewSyscallError("bind", err)
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return nil, os.NewSyscallError("listen", err)
	}
	return net.FileListener(socket)
}

// requestSocket asks the keeper for a TCP socket of an address family.
func (s *system) requestSocket(family byte) (int, error) {
	if err := s.tellKeeper(family, nil); err != nil {
		return 0, err
	}
	text := make([]byte, 1024) // enough for the text of an error
	control := make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(confine.FDSize))
	n, messages, err := confine.Receive(int(s.channel.Fd()), text, control)
	if err != nil {
		return 0, err
	}
	for _, message := range messages {
		if fds, err := unix.ParseUnixRights(&message); err == nil && len(fds) == 1 {
			return fds[0], nil
		}
	}
	return 0, errors.New("the keeper made no socket: " + string(text[:n]))
}
