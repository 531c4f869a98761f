//go:build !unix

package gitstore

// indexStat leaves the index to git.
func indexStat(string) (fileStat, error) { return fileStat{}, errNeedsGit }

const openAsIs = 0
