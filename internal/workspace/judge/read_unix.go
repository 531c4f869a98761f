//go:build linux || darwin

package judge

import (
	"slices"

	"golang.org/x/sys/unix"
)

// longAgo is an access time that any read moves forward, even on a file system that seldom records one.
const longAgo = 1

func markUnread(files []string) {
	for _, file := range files {
		var stat unix.Stat_t
		if unix.Lstat(file, &stat) == nil {
			// If this fails, the file counts as read, which only spares a check without tests.
			_ = unix.UtimesNanoAt(unix.AT_FDCWD, file, []unix.Timespec{{Sec: longAgo}, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
		}
	}
}

// wasRead reports whether any of files has been read since markUnread, or returns nil if the file system does not record that.
func wasRead(files []string) *bool {
	accessed := func(file string) bool {
		var stat unix.Stat_t
		return unix.Lstat(file, &stat) != nil || stat.Atim.Sec != longAgo
	}
	if slices.ContainsFunc(files, accessed) {
		return new(true)
	}
	readFirstByte(files[0])
	if accessed(files[0]) {
		return new(false)
	}
	return nil
}

// readFirstByte neither follows a link nor waits for a pipe, either of which a command may have put there.
func readFirstByte(file string) {
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	_, _ = unix.Read(fd, make([]byte, 1))
	_ = unix.Close(fd)
}
