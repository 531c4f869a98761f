package items

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/muster/muster/internal/text"
)

// A jsonReader takes the objects of a JSON list.
type jsonReader struct {
	*collector
	// nameKey named the first row, and names the later ones that have no better key.
	nameKey string
	// alone says that the list is one object and nothing else, and asLines that it is meant as JSON Lines.
	alone, asLines bool
}

// addObject takes an object that begins on line, as one row or as a map of rows.
func (r *jsonReader) addObject(line int, object gjson.Result) error {
	shape := r.shapeOf(object)
	switch {
	case shape.hasKnownKey || shape.members == 0:
	case 2*shape.files > shape.members, r.alone && shape.members > 1 && shape.objects == shape.members:
		return r.addMap(line, object)
	case r.alone && !r.asLines && shape.members > 1 && shape.arrays == 0:
		return fmt.Errorf(`line %d: the list is one object, and none of its keys is a file or a placeholder; `+
			`write an array with an object for each item, such as [{"old": "a", "new": "b"}]`, line)
	}
	return r.addRow(line, object)
}

// A shape counts the members of an object by their kind.
type shape struct {
	members, files, objects, arrays int
	hasKnownKey                     bool
}

func (r *jsonReader) shapeOf(object gjson.Result) (s shape) {
	for key, value := range object.ForEach {
		if slices.Contains(nameColumns, fold(key.Str)) || r.uses(key.Str) {
			return shape{hasKnownKey: true}
		}
		s.members++
		mayBeFile := r.alone && len(path.Ext(key.Str)) > 1 && !strings.Contains(key.Str, " ")
		if mayBeFile || looksLikePath(key.Str) || r.namesFile(key.Str) {
			s.files++
		}
		if value.IsObject() {
			s.objects++
		} else if value.IsArray() {
			s.arrays++
		}
	}
	return s
}

// addMap takes each key as an item. The members of its value are its columns, and any other value is {value}.
func (r *jsonReader) addMap(line int, object gjson.Result) error {
	if r.rows == 0 {
		r.notef("The object on line %d of the list is read as a map, with an item for each key.", line)
	}
	counted := 0 // the offset up to which lines have been counted
	for key, value := range object.ForEach {
		line += strings.Count(object.Raw[counted:key.Index], "\n")
		counted = key.Index
		values := map[string]string{"value": jsonText(value)}
		if value.IsObject() {
			_, values = members(value)
		}
		if err := r.add(line, key.Str, values, "item"); err != nil {
			return err
		}
	}
	return nil
}

func (r *jsonReader) addRow(line int, object gjson.Result) error {
	keys, values := members(object)
	if len(keys) == 0 {
		return r.add(line, "", nil, "")
	}
	i := nameColumn(keys)
	if i < 0 && r.nameKey != "" {
		i = slices.IndexFunc(keys, func(key string) bool { return fold(key) == fold(r.nameKey) })
		if i < 0 {
			return fmt.Errorf("line %d has no %q, which names the items; add it, or remove the row (its keys are %s)",
				line, r.nameKey, text.Printable(text.Clip(text.List(keys), maxShownName)))
		}
	}
	column := keys[max(i, 0)]
	if r.nameKey == "" {
		r.nameKey = column
	}
	for key, value := range object.ForEach {
		if trim(key.Str) == column && value.Type == gjson.JSON {
			return fmt.Errorf(`line %d: %q would name the item, but is not text; add an "item" key, or pass only the array of items`, line, column)
		}
	}
	return r.add(line, values[column], values, column)
}

// members returns the keys of an object in their order, and their values as placeholders show them.
func members(object gjson.Result) (keys []string, values map[string]string) {
	values = map[string]string{}
	for key, value := range object.ForEach {
		if name := trim(key.Str); name != "" {
			keys = append(keys, name)
			values[name] = jsonText(value)
		}
	}
	return keys, values
}

// jsonText returns a value as a placeholder shows it: a string bare, and null as nothing.
func jsonText(value gjson.Result) string {
	switch value.Type {
	case gjson.String, gjson.Null:
		return value.Str
	case gjson.JSON:
		return value.Get("@ugly").Raw
	default:
		return value.Raw
	}
}
