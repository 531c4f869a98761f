package gitstore

import (
	"context"
	"slices"
	"strings"
)

// maxSmallDiff is the number of files past which one run of git is cheaper than reading them here.
const maxSmallDiff = 32

// visitSmallDiff calls accept with the texts of each file that from..to changes, if those are a few
// regular files. It reports whether they are, and accept returned true for all of them.
func (s *Store) visitSmallDiff(ctx context.Context, from, to string, accept func(d delta, before, after string) bool) bool {
	if s.noShortcuts {
		return false
	}
	deltas, err := s.compare(ctx, nil, "", from, to)
	if err != nil || len(deltas) > maxSmallDiff {
		return false
	}
	for _, d := range deltas {
		if !d.from.regularOrNone() || !d.to.regularOrNone() {
			return false
		}
		before, err := s.content(ctx, d.from)
		if err != nil {
			return false
		}
		after, err := s.content(ctx, d.to)
		if err != nil {
			return false
		}
		if !accept(d, string(before), string(after)) {
			return false
		}
	}
	return true
}

// countLines returns git's counts for a change that replaces one block of lines with entirely different
// ones. For any other change ok is false, since the counts then depend on git's algorithm.
func countLines(before, after string) (added, removed int, ok bool) {
	if strings.Contains(before, "\x00") || strings.Contains(after, "\x00") {
		return 0, 0, false
	}
	a := slices.Collect(strings.Lines(before))
	b := slices.Collect(strings.Lines(after))
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	sharesLine := slices.ContainsFunc(b, setOf(a).has)
	return len(b), len(a), !sharesLine
}
