package inplace

import (
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/muster/muster/orchestrator"
)

type edit struct{ before, after *version }

// edits is a net change, by path.
type edits map[string]edit

// add lays later edits over e, drops the files that are back as they were, and returns e.
func (e edits) add(later edits) edits {
	for path, next := range later {
		if first, ok := e[path]; ok {
			next.before = first.before
		}
		if e[path] = next; next.before.equal(next.after) {
			delete(e, path)
		}
	}
	return e
}

// describe lists the edits in order of path, with their lines counted.
func (t *tree) describe(e edits) []orchestrator.FileChange {
	var files []orchestrator.FileChange
	for _, path := range slices.Sorted(maps.Keys(e)) {
		file := orchestrator.FileChange{Path: path, Kind: "modified"}
		switch {
		case e[path].before == nil:
			file.Kind = "added"
		case e[path].after == nil:
			file.Kind = "deleted"
		}
		before, beforeOK := t.text(e[path].before)
		after, afterOK := t.text(e[path].after)
		if file.Uncounted = !beforeOK || !afterOK; !file.Uncounted {
			for _, change := range udiff.Lines(before, after) {
				file.Added += countLines(change.New)
				file.Removed += countLines(before[change.Start:change.End])
			}
		}
		files = append(files, file)
	}
	return files
}

func countLines(s string) int {
	n := strings.Count(s, "\n")
	if s != "" && !strings.HasSuffix(s, "\n") {
		n++
	}
	return n
}
