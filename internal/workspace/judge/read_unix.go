//go:build linux || darwin

package judge

import (
	"os"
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
	_, _ = os.ReadFile(files[0]) // it is still the small file that the checkout got
	if accessed(files[0]) {
		return new(false)
	}
	return nil
}
