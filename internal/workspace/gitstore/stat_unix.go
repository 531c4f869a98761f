//go:build unix

package gitstore

import "golang.org/x/sys/unix"

// indexStat returns the numbers by which git sees that a file has not changed. The mode is left out.
func indexStat(file string) (fileStat, error) {
	var s unix.Stat_t
	err := unix.Lstat(file, &s)
	return fileStat{
		uint32(s.Ctim.Sec), uint32(s.Ctim.Nsec), uint32(s.Mtim.Sec), uint32(s.Mtim.Nsec),
		uint32(s.Dev), uint32(s.Ino), 0, s.Uid, s.Gid, uint32(s.Size),
	}, err
}

// openAsIs keeps an open from following a link, or waiting for a pipe, that has just taken a file's place.
const openAsIs = unix.O_NOFOLLOW | unix.O_NONBLOCK
