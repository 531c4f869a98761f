//go:build !unix

package walk

import (
	"io/fs"
	"os"
)

// readDir returns what it can of a folder's entries.
func readDir(root *os.Root, name string) []fs.DirEntry {
	entries, _ := fs.ReadDir(root.FS(), name)
	return entries
}
