package gitstore

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// Ignored reports whether Collect, unless forced, would miss a write of path in the slot at dir.
func (s *Store) Ignored(ctx context.Context, dir, path string) (bool, error) {
	sl := s.slot(dir)
	p, ok := below(sl.dir, resolve(filepath.Join(sl.dir, path)))
	if !ok || inGitDir(p) {
		return true, nil
	}
	if s.knownTracked(ctx, sl, p) {
		return false, nil
	}
	// Given the index, check-ignore would take the path for a pattern.
	match, err := sl.git.optional(ctx, "check-ignore", "--no-index", "--", "./"+p)
	if err != nil || match == "" {
		return false, err
	}
	tracked, err := sl.git.list(ctx, "ls-files", "-z", "--", ":(literal)"+p)
	return !slices.Contains(tracked, p), err
}

// knownTracked is a shortcut that finds the file p in the slot's commit. If it says false, git must be asked.
func (s *Store) knownTracked(ctx context.Context, sl slot, p string) bool {
	commit, _, err := sl.checkedOut()
	if err != nil || s.noShortcuts {
		return false
	}
	v, err := s.lookUp(ctx, commit, p)
	return err == nil && v.exists() && v.mode != modeFolder
}

// inGitDir reports whether some part of p is .git, in any case.
func inGitDir(p string) bool { return strings.Contains("/"+strings.ToLower(p)+"/", "/.git/") }
