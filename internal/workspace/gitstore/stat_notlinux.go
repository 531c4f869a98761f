//go:build !linux

package gitstore

import "io/fs"

// statOf knows nothing here, which turns off the shortcuts that use it.
func statOf(fs.FileInfo) (stat fileStat, links int) { return fileStat{}, 0 }
