//go:build !unix

package walk

import "io/fs"

// readDir returns what it can of a folder's entries.
func (o Opener) readDir(name string) []fs.DirEntry {
	entries, _ := fs.ReadDir(o.Root.FS(), name)
	return entries
}
