package gitstore

import (
	"cmp"
	"context"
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
	var files []Succession
	for _, d := range later {
		before, changed := byPath[cmp.Or(d.source, d.path)]
		if !changed || !d.from.regular() || !d.to.regular() {
			continue
		}
		var texts [3]string
		for i, v := range []version{before.from, d.from, d.to} {
			texts[i], err = s.text(ctx, v)
			if err != nil {
				return nil, err
			}
		}
		if !strings.Contains(texts[1], "\x00") && !strings.Contains(texts[2], "\x00") {
			files = append(files, Succession{Path: d.path, First: texts[0], Second: texts[1], Third: texts[2]})
		}
	}
	return files, nil
}
