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

// rules is one ignore file, linked to those that it takes precedence over.
// It is immutable, and nil ignores nothing.
type rules struct {
	outer    *rules
	depth    int // how many names lead to the file's folder
	patterns []pattern
}

// ignores reports whether the last pattern to match a path excludes it.
func (r *rules) ignores(names []string, isDir bool) bool {
	for ; r != nil; r = r.outer {
		for i := range slices.Backward(r.patterns) {
			if p := &r.patterns[i]; p.match(names[r.depth:], isDir) {
				return !p.negated
			}
		}
	}
	return false
}

func (r *rules) with(file string, depth int) *rules {
	patterns := parsePatterns(file)
	if len(patterns) == 0 {
		return r
	}
	return &rules{outer: r, depth: depth, patterns: patterns}
}

// enter returns the rules that hold inside the folder at path, given those around it.
// A repository starts afresh, wherever it lies.
func (r *rules) enter(path string, depth int) *rules {
	if isRepository(path) {
		r = (*rules)(nil).with(readSmall(filepath.Join(commonDir(path), "info", "exclude"), os.Stat), depth)
	}
	// git does not follow a .gitignore that is a link.
	return r.with(readSmall(filepath.Join(path, ".gitignore"), os.Lstat), depth)
}

func isRepository(path string) bool {
	_, err := os.Lstat(filepath.Join(path, ".git"))
	return err == nil
}

// commonDir returns the git directory of the repository at top. In a submodule or a
// linked worktree, .git is a file that leads there.
func commonDir(top string) string {
	follow := func(from, to string) string {
		if to = strings.TrimSpace(to); filepath.IsAbs(to) {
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

// enclosing returns the rules that a repository above the folder at path brings to it,
// and the names that lead there from the repository's top. A folder that the repository
// ignores is a project in its own right, and gets none.
func enclosing(path string) (*rules, []string) {
	var names []string
	for !isRepository(path) {
		parent := filepath.Dir(path)
		if parent == path {
			return nil, nil
		}
		path, names = parent, slices.Insert(names, 0, filepath.Base(path))
	}
	var r *rules
	for depth, name := range names {
		if r = r.enter(path, depth); r.ignores(names[:depth+1], true) {
			return nil, nil
		}
		path = filepath.Join(path, name)
	}
	return r, names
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
