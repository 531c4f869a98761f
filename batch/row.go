package batch

import (
	"maps"
	"slices"
	"strings"
	"unique"
)

// Row holds named values in a fifth of the memory of a map, which matters in a list of a million items.
// Make one with [NewRow], and read it with [Item.Columns].
type Row struct {
	// Columns and Cells are the names and their values, each joined by NUL characters.
	Columns string `json:"columns"`
	Cells   string `json:"cells"`
}

// NewRow returns the row of values. No name may be empty, and no name or value may hold a NUL character.
func NewRow(values map[string]string) Row {
	columns := slices.Sorted(maps.Keys(values))
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = values[column]
	}
	shared := unique.Make(strings.Join(columns, "\x00"))
	return Row{Columns: shared.Value(), Cells: strings.Join(cells, "\x00")}
}

// copyTo adds the row's values to a map.
func (r Row) copyTo(values map[string]string) {
	if r.Columns == "" {
		return
	}
	cells := r.Cells
	for column := range strings.SplitSeq(r.Columns, "\x00") {
		values[column], cells, _ = strings.Cut(cells, "\x00")
	}
}
