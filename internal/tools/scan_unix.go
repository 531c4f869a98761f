//go:build unix

package tools

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/files/walk"
)

// A scanFolder opens the files in one folder. It works with bare descriptors, because
// a search spends much of its time in system calls, and package os would double those.
type scanFolder struct{ descriptor }

func openScanFolder(folders walk.Opener, name string) (*scanFolder, error) {
	fd, err := folders.Open(name)
	if err != nil {
		return nil, err
	}
	return &scanFolder{descriptor(fd)}, nil
}

// open opens the regular file called name, and returns its size. It follows no link, and never blocks.
func (d *scanFolder) open(name string) (scanFile, int64, error) {
	fd, err := unix.Openat(int(d.descriptor), name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, unix.EINTR):
		return d.open(name)
	case errors.Is(err, unix.ELOOP):
		return nil, 0, errNotRegular
	case err != nil:
		return nil, 0, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errNotRegular
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, 0, err
	}
	return descriptor(fd), stat.Size, nil
}

type descriptor int

func (d descriptor) Close() error { return unix.Close(int(d)) }

func (d descriptor) ReadAt(p []byte, offset int64) (int, error) {
	done := 0
	for done < len(p) {
		n, err := unix.Pread(int(d), p[done:], offset+int64(done))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return done, err
		case n == 0:
			return done, io.EOF
		default:
			done += n
		}
	}
	return done, nil
}
