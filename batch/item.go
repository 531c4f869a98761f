package batch

import (
	"maps"
	"slices"
	"strings"
)

// Item is one unit of a batch.
type Item struct {
	// Name is unique in its batch, and stands for {item}.
	Name string `json:"name"`
	// Paths are the files that it is about, if any, as slash paths from the project's folder.
	Paths []string `json:"paths,omitempty"`
	// Values stand for the other placeholders, by name.
	Values map[string]string `json:"values,omitempty"`
	// Row has the values that came from a list. Those in Values take their place.
	Row Row `json:"row,omitzero"`
	// Note, if set, follows the prompt in this item's task.
	Note string `json:"note,omitempty"`
}

// Columns returns the item's Row and Values together, or nil if it has neither.
func (it Item) Columns() map[string]string {
	if it.Row.Columns == "" {
		return it.Values
	}
	values := map[string]string{}
	it.Row.copyTo(values)
	maps.Copy(values, it.Values)
	return values
}

// Placeholders returns the value of each name that may stand in braces.
func (it Item) Placeholders() map[string]string {
	values := map[string]string{"item": it.Name}
	maps.Copy(values, it.Columns())
	return values
}

// Expand fills the item's placeholders in. All other braces stay, and so do those inside a value.
func (it Item) Expand(template string) string {
	values := it.Placeholders()
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, "{"+name+"}", values[name])
	}
	return strings.NewReplacer(pairs...).Replace(template)
}
