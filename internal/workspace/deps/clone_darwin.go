package deps

import "golang.org/x/sys/unix"

// clone reports whether it made a copy-on-write copy, with mode and times.
func clone(from, to string) bool {
	return unix.Clonefile(from, to, unix.CLONE_NOFOLLOW|unix.CLONE_NOOWNERCOPY) == nil
}
