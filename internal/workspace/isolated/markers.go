package isolated

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/workspace/gitstore"
)

// filesWithMarkers lists the task's files that have unresolved conflicts. A file that never
// conflicted may show markers on purpose, as a manual does, but not ones that a merge wrote.
func (c *taskChange) filesWithMarkers(ctx context.Context) ([]string, error) {
	t := c.task
	if t.Head == t.Files {
		return nil, nil
	}
	markers, err := c.w.Store.Markers(ctx, t.Head, t.Files)
	if err != nil || len(markers) == 0 {
		return nil, err
	}
	// The agent's own lines may look like markers, as the underline of a heading does.
	var own map[string][]string
	if t.Clean.Commit != "" {
		own, err = c.w.Store.Markers(ctx, t.Clean.Base, t.Clean.Commit)
		if err != nil {
			return nil, err
		}
	}

	var paths []string
	for _, path := range slices.Sorted(maps.Keys(markers)) {
		lines := markers[path]
		gainedMarkers := slices.Contains(t.Conflicted, path) && len(lines) > len(own[path])
		if gainedMarkers || slices.ContainsFunc(lines, c.writtenByMerge) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// writtenByMerge reports whether a marker line comes from one of muster's merges, or from git stash.
func (c *taskChange) writtenByMerge(line string) bool {
	if strings.HasPrefix(line, ">>>>>>> Stashed changes") {
		return true
	}
	return line != gitstore.Divider && slices.Contains(c.task.Markers, line)
}
