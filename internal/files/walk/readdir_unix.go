//go:build unix

package walk

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// readDir returns what it can of a folder's entries. Only their names and types are valid.
func readDir(root *os.Root, name string) []fs.DirEntry {
	dir, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer dir.Close() //nolint:errcheck // only read
	// A folder opened through a Root stats each of its entries. A plain duplicate does not.
	if fd, err := unix.FcntlInt(dir.Fd(), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		dir = os.NewFile(uintptr(fd), dir.Name())
		defer dir.Close() //nolint:errcheck // only read
	}
	entries, _ := dir.ReadDir(-1)
	return entries
}
