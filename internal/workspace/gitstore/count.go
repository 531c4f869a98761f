package gitstore

import (
	"context"
	"slices"
	"strings"
)

// maxGlance is the number of files past which one run of git is cheaper than reading them here.
const maxGlance = 32

// glance calls see with the texts of each file that from..to changes, if those are few regular files.
// It reports whether see accepted them all.
func (s *Store) glance(ctx context.Context, from, to string, see func(d delta, before, after string) bool) bool {
	if s.slow {
		return false
	}
	deltas, err := s.compare(ctx, nil, "", from, to)
	return err == nil && len(deltas) <= maxGlance && !slices.ContainsFunc(deltas, func(d delta) bool {
		if !d.from.regularOrNone() || !d.to.regularOrNone() {
			return true
		}
		before, beforeErr := s.content(ctx, d.from)
		after, afterErr := s.content(ctx, d.to)
		return beforeErr != nil || afterErr != nil || !see(d, string(before), string(after))
	})
}

// countLines returns git's counts for a change that replaces one stretch of a text by other lines.
// For any other, they depend on git's algorithm.
func countLines(before, after string) (added, removed int, ok bool) {
	if strings.Contains(before, "\x00") || strings.Contains(after, "\x00") {
		return 0, 0, false
	}
	a, b := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(b), len(a), !slices.ContainsFunc(b, setOf(a).has)
}
