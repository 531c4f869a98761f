package gitstore

import (
	"context"
	"path/filepath"
	"strings"
)

// Unwatched returns the absolute paths of the tracked files in the repository at top whose changes git has been
// told to overlook, by skip-worktree or assume-unchanged. It returns none if git cannot tell.
func Unwatched(ctx context.Context, top string, env []string) (paths []string) {
	entries, _ := newGit(env).in(top).config("core.fsmonitor=false").list(ctx, "ls-files", "-v", "-z", "--sparse")
	for _, entry := range entries {
		tag, path, _ := strings.Cut(entry, " ")
		if tag == "S" || tag == "s" || tag == "h" {
			paths = append(paths, filepath.Join(top, path))
		}
	}
	return paths
}
