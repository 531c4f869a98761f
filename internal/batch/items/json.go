package items

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	orderedmap "github.com/pb33f/ordered-map/v2"

	"github.com/muster/muster/internal/text"
)

var jsonStart = text.Regexp(`^((//|#).*\n\s*)*((\[\s*)?\{\s*"|\[\s*")`)

// looksLikeJSON leaves out lines such as "[bug] fix it" and "{a,b}.go". It looks past
// comments, so that they are reported and the objects below are not taken for prose.
func looksLikeJSON(s string) bool {
	s = strings.TrimSpace(s)
	return jsonStart().MatchString(s) || strings.HasPrefix(s, "[") && json.Valid([]byte(s))
}

// readJSON reads a run of strings and objects, or of arrays of them.
func (c *collector) readJSON(s string) error {
	d := json.NewDecoder(strings.NewReader(s))
	line := 1
	counted := 0 // the offset up to which lines have been counted
	inArray := false
	firstKey := ""
	for {
		rest := strings.TrimLeft(s[d.InputOffset():], " \t\n")
		if inArray {
			rest = strings.TrimLeft(strings.TrimPrefix(rest, ","), " \t\n")
		} else if rest == "" {
			return nil
		}
		at := len(s) - len(rest)
		line += strings.Count(s[counted:at], "\n")
		counted = at

		var raw json.RawMessage
		var err error
		opens := !inArray && rest[0] == '['
		closes := inArray && strings.HasPrefix(rest, "]")
		if opens || closes {
			_, err = d.Token()
			inArray = !inArray
		} else {
			err = d.Decode(&raw)
		}
		if err != nil {
			return fmt.Errorf("line %d is not valid JSON (%w); write one string or object on each line, or one array of them", line, err)
		}
		switch {
		case opens, closes:
			continue
		case raw[0] == '[':
			return fmt.Errorf("line %d has an array in an array; write each item as a string or an object", line)
		case raw[0] == '{':
			err = c.addObject(line, raw, &firstKey)
		default:
			err = c.add(line, jsonText(raw), nil, "")
		}
		if err != nil {
			return err
		}
	}
}

// addObject takes an object as a row. firstKey remembers the first key of the list,
// which names the items that have no better one.
func (c *collector) addObject(line int, raw []byte, firstKey *string) error {
	var object orderedmap.OrderedMap[string, json.RawMessage]
	if err := json.Unmarshal(raw, &object); err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	var keys []string
	members := map[string]json.RawMessage{}
	for key, value := range object.FromOldest() {
		key = trim(key)
		if key != "" {
			keys = append(keys, key)
			members[key] = value
		}
	}
	if *firstKey == "" && len(keys) > 0 {
		*firstKey = keys[0]
	}
	column := *firstKey
	if i := nameColumn(keys); i >= 0 {
		column = keys[i]
	}
	if name := members[column]; name != nil && (name[0] == '[' || name[0] == '{') {
		return fmt.Errorf(`line %d: %q would name the item, but is not text; add an "item" key, or pass only the array of items`, line, column)
	}
	values := make(map[string]string, len(members))
	for key, value := range members {
		values[key] = jsonText(value)
	}
	return c.add(line, values[column], values, column)
}

// jsonText returns a valid value as a placeholder shows it: a string bare, and null as nothing.
func jsonText(raw []byte) string {
	var s string
	if json.Unmarshal(raw, &s) == nil {
		return s
	}
	var b bytes.Buffer
	_ = json.Compact(&b, raw)
	return b.String()
}
