// Package ondisk holds the small questions about files, and the removal of trees, that several packages share.
package ondisk

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Exists reports whether path leads to something. A broken link does not.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Resolve returns path with its links followed, or as it is if it leads nowhere.
func Resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// RemoveAll is [os.RemoveAll] for a tree that may hold the read-only folders that tools leave behind.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	Unprotect(path)
	return os.RemoveAll(path)
}

// Unprotect makes a tree deletable and returns its size. It follows no links.
// It reports no errors, since the deletion that follows will.
func Unprotect(path string) (bytes int64) {
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return nil
		}
		switch {
		case info.IsDir() && info.Mode()&0o700 != 0o700:
			_ = os.Chmod(path, 0o700)
		case info.Mode().IsRegular():
			bytes += info.Size()
			if runtime.GOOS == "windows" && info.Mode()&0o200 == 0 {
				_ = os.Chmod(path, 0o600)
			}
		}
		return nil
	})
	return bytes
}

// Ancestors returns dir and the folders above it, nearest first, as far as the top of its
// repository. Outside a repository that is dir alone.
func Ancestors(dir string) []string {
	var folders []string
	for folder := dir; ; folder = filepath.Dir(folder) {
		folders = append(folders, folder)
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			return folders
		}
		if folder == filepath.Dir(folder) {
			return folders[:1]
		}
	}
}
