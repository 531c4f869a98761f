package inplace

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text/linediff"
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
		e[path] = next
		if next.before.equal(next.after) {
			delete(e, path)
		}
	}
	return e
}

// describe lists the edits in order of path, with their lines counted.
func (t *tree) describe(e edits) []changeset.FileChange {
	var files []changeset.FileChange
	for _, path := range slices.Sorted(maps.Keys(e)) {
		file := changeset.FileChange{Path: path, Kind: "modified"}
		switch {
		case e[path].before == nil:
			file.Kind = "added"
		case e[path].after == nil:
			file.Kind = "deleted"
		}
		before, beforeOK := t.text(e[path].before)
		after, afterOK := t.text(e[path].after)
		file.Uncounted = !beforeOK || !afterOK
		if !file.Uncounted {
			for _, h := range linediff.Hunks(slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))) {
				file.Added += h.ReplEnd - h.ReplStart
				file.Removed += h.End - h.Start
			}
		}
		files = append(files, file)
	}
	return files
}
