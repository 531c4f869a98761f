//go:build !unix

package tools

import (
	"os"

	"github.com/muster/muster/internal/files/walk"
)

// A scanFolder opens the files in one folder.
type scanFolder struct{ *os.Root }

func openScanFolder(folders walk.Opener, name string) (*scanFolder, error) {
	dir, err := folders.Root.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	return &scanFolder{Root: dir}, nil
}

// open opens the regular file called name, and returns its size. It follows no link.
func (d *scanFolder) open(name string) (scanFile, int64, error) {
	if info, err := d.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return nil, 0, errNotRegular
	}
	f, info, err := openRegular(d.Root, name)
	if err != nil {
		return nil, 0, err
	}
	return f, info.Size(), nil
}
