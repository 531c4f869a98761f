//go:build linux || darwin

package reads

import (
	"slices"

	"golang.org/x/sys/unix"
)

// longAgo is an access time that any read moves forward, even on a file system that seldom records one.
const longAgo = 1

// direntSize has room for any entry of a folder.
const direntSize = 4096

// Reset makes files count as unread.
func Reset(files []string) {
	for _, file := range files {
		var stat unix.Stat_t
		if unix.Lstat(file, &stat) == nil {
			// If this fails, the file counts as read.
			_ = unix.UtimesNanoAt(unix.AT_FDCWD, file, []unix.Timespec{{Sec: longAgo}, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
		}
	}
}

// Any reports whether any of files has been read since Reset, or returns nil if the file system does not record that.
func Any(files []string) *bool {
	accessed := func(file string) bool {
		var stat unix.Stat_t
		return unix.Lstat(file, &stat) != nil || stat.Atim.Sec != longAgo
	}
	if slices.ContainsFunc(files, accessed) {
		return new(true)
	}
	readBeginning(files[0])
	if accessed(files[0]) {
		return new(false)
	}
	return nil
}

// readBeginning neither follows a link nor waits for a pipe, either of which a command may have put there.
func readBeginning(file string) {
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	_, _ = unix.Read(fd, make([]byte, 1))
	_, _ = unix.ReadDirent(fd, make([]byte, direntSize))
	_ = unix.Close(fd)
}
