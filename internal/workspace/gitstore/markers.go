package gitstore

import (
	"context"
	"strings"

	"github.com/muster/muster/internal/text"
)

// The lines around a conflict that [Store.Merge] has marked.
const (
	OthersMarker = "<<<<<<< " + othersLabel
	Divider      = "======="
	YoursMarker  = ">>>>>>> " + yoursLabel

	othersLabel = "others' work"
	yoursLabel  = "your change"
)

// Markers returns, by path, the conflict markers that from..to adds, without the space around them.
// Lines that only move, or whose file does, are not added.
func (s *Store) Markers(ctx context.Context, from, to string) (map[string][]string, error) {
	noMarkers := func(_ delta, _, after string) bool { return len(markerLines(after)) == 0 }
	if s.visitSmallDiff(ctx, from, to, noMarkers) {
		return nil, nil
	}
	deltas, err := s.diff(ctx, from, to, "-M", "-G(< ?){7}|(> ?){7}|={7}")
	if err != nil {
		return nil, err
	}
	found := map[string][]string{}
	for _, d := range deltas {
		before, err := s.text(ctx, d.from)
		if err != nil {
			return nil, err
		}
		after, err := s.text(ctx, d.to)
		if err != nil {
			return nil, err
		}
		had := map[string]int{}
		for _, line := range markerLines(before) {
			had[line]++
		}
		for _, line := range markerLines(after) {
			had[line]--
			if had[line] < 0 {
				found[d.path] = append(found[d.path], line)
			}
		}
	}
	return found, nil
}

// These match muster's own markers after a formatter has spaced or joined them, or a worker has made them comments.
var (
	alteredOthers = text.Regexp(`(< ?){7}\s*others\W+work`)
	alteredYours  = text.Regexp(`(> ?){7}\s*your\s+change`)
)

func markerLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case strings.Contains(line, "<") && alteredOthers().MatchString(line):
			lines = append(lines, OthersMarker)
		case strings.Contains(line, ">") && alteredYours().MatchString(line):
			lines = append(lines, YoursMarker)
		case strings.HasPrefix(line, "<<<<<<< ") || strings.HasPrefix(line, ">>>>>>> ") || line == Divider:
			lines = append(lines, line)
		}
	}
	return lines
}

// IsDisplaced reports whether [Store.Merge] would give such a name to a file that had to make way.
func IsDisplaced(path string) bool {
	return strings.HasSuffix(path, "~others") || strings.HasSuffix(path, "~yours")
}
