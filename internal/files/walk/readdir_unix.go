//go:build unix

package walk

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Open returns a descriptor of the folder at a slash path from the root.
func (o Opener) Open(name string) (fd int, err error) {
	fd, err = openBeneath(int(o.top.Fd()), name)
	if err == nil {
		return fd, nil
	}
	// The root knows which links to follow, and works on any kernel.
	dir, err := o.Root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	defer dir.Close() //nolint:errcheck // only read
	return unix.FcntlInt(dir.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}

// readDir returns what it can of a folder's entries. Only their names and types are valid.
func (o Opener) readDir(name string) []fs.DirEntry {
	fd, err := o.Open(name)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), filepath.Join(o.Root.Name(), name)) // unlike a Root's, it does not stat each entry
	defer dir.Close()                                                  //nolint:errcheck // only read
	entries, _ := dir.ReadDir(-1)
	return entries
}
