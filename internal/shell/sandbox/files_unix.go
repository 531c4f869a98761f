//go:build linux || darwin

package sandbox

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// mayWrite reports whether this process, which is not confined, could write path.
func mayWrite(path string) bool { return unix.Access(path, unix.W_OK) == nil }

func ownFolder(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && int(stat.Uid) == os.Geteuid()
}

// lockFolder takes a lock that lasts until the file is closed, or fails if another has it.
func lockFolder(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(&os.PathError{Op: "lock", Path: path, Err: err}, f.Close())
	}
	return f, nil
}
