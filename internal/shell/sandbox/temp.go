package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/sandbox/confine"
)

const (
	// longestTempBase leaves most of the 104 bytes of a unix socket's path to the command.
	longestTempBase = 32
	// settleTime is far longer than it takes to make a folder and lock it.
	settleTime = time.Minute
)

// A tempDir is a Box's temporary folder. It is locked while in use, which tells it from one whose owner was killed.
type tempDir struct {
	path string
	lock *os.File
}

func newTempDir() (*tempDir, error) {
	base := os.TempDir()
	if len(base) > longestTempBase && mayWrite("/tmp") {
		base = "/tmp"
	}
	parent, err := filepath.Abs(filepath.Join(base, fmt.Sprint("muster-", os.Geteuid())))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	if !ownFolder(parent) {
		return nil, fmt.Errorf("%s is not a folder of this user's: remove it, or set TMPDIR", parent)
	}
	path, err := os.MkdirTemp(confine.Resolve(parent), "")
	if err != nil {
		return nil, err
	}
	lock, err := lockFolder(path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &tempDir{path: path, lock: lock}, nil
}

// remove removes the folder, and those beside it that were abandoned.
func (d *tempDir) remove() error {
	err := errors.Join(ondisk.RemoveAll(d.path), d.lock.Close())
	parent := filepath.Dir(d.path)
	entries, _ := os.ReadDir(parent) // a later sweep gets what this one misses
	for _, e := range entries {
		path := filepath.Join(parent, e.Name())
		info, err := e.Info()
		if err != nil || !isNumber(e.Name()) || time.Since(info.ModTime()) < settleTime {
			continue
		}
		if lock, err := lockFolder(path); err == nil {
			_ = ondisk.RemoveAll(path)
			_ = lock.Close()
		}
	}
	return err
}

func isNumber(name string) bool { return strings.Trim(name, "0123456789") == "" }
