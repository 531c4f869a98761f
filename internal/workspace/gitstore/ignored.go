package gitstore

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// IgnoredPaths returns the outermost ignored files and folders of the slot at dir, or of the user's tree
// if dir is [Store.Top]. Folders end in a slash, and one that holds nothing but ignored files counts as
// ignored. It never reads a slot's own git configuration.
func (s *Store) IgnoredPaths(ctx context.Context, dir string) ([]string, error) {
	g := s.slot(dir).git
	isUsers := resolve(dir) == s.top
	if isUsers {
		// The snapshot's index has the files of submodules, so git looks inside those.
		index := filepath.Join(s.gitDir, "snapshot-index")
		g = s.own.workTree(s.top).index(index)
		if s.IsRepository() && !exists(index) {
			g = s.userReadOnly()
		}
	}
	listed, err := g.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return nil, fmt.Errorf("list the ignored files in %s: %w", dir, err)
	}
	slices.Sort(listed) // a folder then comes right before what it holds
	var paths []string
	for _, p := range listed {
		last := len(paths) - 1
		inLast := last >= 0 && strings.HasSuffix(paths[last], "/") && strings.HasPrefix(p, paths[last])
		excluded := isUsers && s.excluded.covers(strings.TrimSuffix(p, "/"))
		if !inLast && !excluded {
			paths = append(paths, p)
		}
	}
	return paths, nil
}
