package walk

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxIgnoreBytes is far more than any real ignore file holds.
const maxIgnoreBytes = 4 << 20

// enter returns the rules that hold inside a folder, given those around it. The folder has the
// absolute path abs, and the path fromTop for the rules. A repository starts afresh, wherever it lies.
func (r *rules) enter(abs, fromTop string) *rules {
	if isRepository(abs) {
		r = newRules(r.global, fromTop).with(readSmall(filepath.Join(commonDir(abs), "info", "exclude"), os.Stat), fromTop, personal)
	}
	// git does not follow a .gitignore that is a link.
	return r.with(readSmall(filepath.Join(abs, ".gitignore"), os.Lstat), fromTop, shared)
}

func isRepository(path string) bool {
	_, err := os.Lstat(filepath.Join(path, ".git"))
	return err == nil
}

// commonDir returns the git directory of the repository at top. In a submodule or a
// linked worktree, .git is a file that leads there.
func commonDir(top string) string {
	follow := func(from, to string) string {
		to = strings.TrimSpace(to)
		if filepath.IsAbs(to) {
			return to
		}
		return filepath.Join(from, to)
	}
	dir := filepath.Join(top, ".git")
	if target, ok := strings.CutPrefix(readSmall(dir, os.Stat), "gitdir:"); ok {
		dir = follow(top, target)
	}
	return follow(dir, readSmall(filepath.Join(dir, "commondir"), os.Stat))
}

// enclosing returns the rules that a repository above the folder at abs brings to it, and the
// folder's path from the top of that repository. A folder that the repository ignores is a
// project in its own right, and gets only the user's.
func (w Walker) enclosing(abs string) (r *rules, fromTop string) {
	alone := newRules(w.global, "")
	r = alone
	var names []string
	for !isRepository(abs) {
		parent := filepath.Dir(abs)
		if parent == abs {
			return alone, ""
		}
		names = slices.Insert(names, 0, filepath.Base(abs))
		abs = parent
	}
	for _, name := range names {
		r = r.enter(abs, fromTop)
		if r.ignores(fromTop, name, true) {
			return alone, ""
		}
		abs = filepath.Join(abs, name)
		fromTop = join(fromTop, name)
	}
	return r, fromTop
}

// readSmall returns the content of a regular file, or "" if there is none to read.
func readSmall(path string, stat func(string) (os.FileInfo, error)) string {
	if info, err := stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close() //nolint:errcheck // only read
	data, _ := io.ReadAll(io.LimitReader(f, maxIgnoreBytes))
	return string(data)
}
