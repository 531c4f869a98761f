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
	if commit, _, err := sl.checkedOut(); err == nil && !s.slow {
		if v, err := s.lookUp(ctx, commit, p); err == nil && v.exists() && v.mode != modeFolder {
			return false, nil
		}
	}
	// Given the index, check-ignore would take the path for a pattern.
	if match, err := sl.git.optional(ctx, "check-ignore", "--no-index", "--", "./"+p); err != nil || match == "" {
		return false, err
	}
	tracked, err := sl.git.list(ctx, "ls-files", "-z", "--", ":(literal)"+p)
	return !slices.Contains(tracked, p), err
}

func inGitDir(p string) bool { return strings.Contains("/"+strings.ToLower(p)+"/", "/.git/") }
