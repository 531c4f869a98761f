package gitstore

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// Succession is the texts of a file that changed twice in a row.
type Succession struct {
	// Path is the name that it has last.
	Path                 string
	First, Second, Third string
}

// ChangedTwice returns the regular files that first..second and second..third both change, following renames.
// It leaves out binary files, and those that third lacks.
func (s *Store) ChangedTwice(ctx context.Context, first, second, third string) ([]Succession, error) {
	earlier, err := s.diff(ctx, first, second, "-M")
	if err != nil {
		return nil, err
	}
	later, err := s.diff(ctx, second, third, "-M")
	if err != nil {
		return nil, err
	}
	byPath := map[string]delta{}
	for _, d := range earlier {
		byPath[d.path] = d
	}
	var pairs []delta
	for _, d := range later {
		before, changed := byPath[cmp.Or(d.source, d.path)]
		if changed && d.from.exists() && d.to.exists() && d.from.regularOrNone() && d.to.regularOrNone() {
			pairs = append(pairs, before, d)
		}
	}
	if len(pairs) == 0 {
		return nil, nil
	}
	contents, err := s.readBlobs(ctx, pairs)
	if err != nil {
		return nil, err
	}
	defer contents.close()
	var files []Succession
	for pair := range slices.Chunk(pairs, 2) {
		var texts [3]string
		for i, v := range []version{pair[0].from, pair[1].from, pair[1].to} {
			texts[i], err = contents.text(v)
			if err != nil {
				return nil, err
			}
		}
		if !strings.Contains(texts[1], "\x00") && !strings.Contains(texts[2], "\x00") {
			files = append(files, Succession{Path: pair[1].path, First: texts[0], Second: texts[1], Third: texts[2]})
		}
	}
	return files, nil
}
