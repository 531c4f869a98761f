package walk

import "golang.org/x/sys/unix"

// openBeneath opens a folder in one system call, and has the kernel keep its path below top.
func openBeneath(top int, name string) (fd int, err error) {
	return unix.Openat2(top, name, &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}
