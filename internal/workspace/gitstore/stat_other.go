//go:build !unix

package gitstore

// indexStat leaves the index to git.
func indexStat(string) ([10]uint32, error) { return [10]uint32{}, errUnusual }

const openAsIs = 0
