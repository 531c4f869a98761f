package gitstore

import (
	"io/fs"
	"syscall"
)

// statOf returns what [indexStat] does, from an lstat that has been made, and the number of the file's names.
func statOf(info fs.FileInfo) (stat fileStat, links int) {
	s := info.Sys().(*syscall.Stat_t)
	return fileStat{
		uint32(s.Ctim.Sec), uint32(s.Ctim.Nsec), uint32(s.Mtim.Sec), uint32(s.Mtim.Nsec),
		uint32(s.Dev), uint32(s.Ino), 0, s.Uid, s.Gid, uint32(s.Size),
	}, int(s.Nlink)
}
