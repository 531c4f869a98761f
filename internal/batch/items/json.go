package items

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var jsonStart = regexp.MustCompile(`^((//|#).*\n\s*)*((\[\s*)?\{\s*"|\[\s*")`)

// looksLikeJSON leaves out lines such as "[bug] fix it" and "{a,b}.go". It looks past
// comments, so that they are reported and the objects below are not taken for prose.
func looksLikeJSON(s string) bool {
	s = strings.TrimSpace(s)
	return jsonStart.MatchString(s) || strings.HasPrefix(s, "[") && json.Valid([]byte(s))
}

// readJSON reads a run of strings and objects, or of arrays of them.
func (c *collector) readJSON(s string) error {
	d := json.NewDecoder(strings.NewReader(s))
	line, counted, inArray, first := 1, 0, false, ""
	for {
		rest := strings.TrimLeft(s[d.InputOffset():], " \t\n")
		if inArray {
			rest = strings.TrimLeft(strings.TrimPrefix(rest, ","), " \t\n")
		} else if rest == "" {
			return nil
		}
		at := len(s) - len(rest)
		line, counted = line+strings.Count(s[counted:at], "\n"), at
		var raw json.RawMessage
		var err error
		if !inArray && rest[0] == '[' || inArray && strings.HasPrefix(rest, "]") {
			_, err = d.Token()
			inArray = !inArray
		} else {
			err = d.Decode(&raw)
		}
		if err != nil {
			return fmt.Errorf("line %d is not valid JSON (%w); write one string or object on each line, or one array of them", line, err)
		}
		switch {
		case raw == nil:
		case raw[0] == '[':
			return fmt.Errorf("line %d has an array in an array; write each item as a string or an object", line)
		case raw[0] == '{':
			err = c.addObject(line, raw, &first)
		default:
			err = c.add(line, jsonText(raw), nil, "")
		}
		if err != nil {
			return err
		}
	}
}

// addObject takes an object as a row. first remembers the first key of the list,
// which names the items that have no better one.
func (c *collector) addObject(line int, raw []byte, first *string) error {
	var keys []string
	values, nested := map[string]string{}, map[string]bool{}
	d := json.NewDecoder(bytes.NewReader(raw))
	_, err := d.Token()
	for err == nil && d.More() {
		var value json.RawMessage
		token, tokenErr := d.Token()
		key, _ := token.(string)
		if err = errors.Join(tokenErr, d.Decode(&value)); err == nil && trim(key) != "" {
			key = trim(key)
			keys, values[key], nested[key] = append(keys, key), jsonText(value), value[0] == '[' || value[0] == '{'
		}
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	if *first == "" && len(keys) > 0 {
		*first = keys[0]
	}
	column := *first
	if i := nameColumn(keys); i >= 0 {
		column = keys[i]
	}
	if nested[column] {
		return fmt.Errorf(`line %d: %q would name the item, but is not text; add an "item" key, or pass only the array of items`, line, column)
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
