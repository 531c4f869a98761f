package items

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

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
func (c *collector) readJSON(s, ext string) error {
	objects := jsonReader{collector: c, asLines: ext == ".jsonl" || ext == ".ndjson"}
	d := json.NewDecoder(strings.NewReader(s))
	line := 1
	counted := 0 // the offset up to which lines have been counted
	inArray := false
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
			return fmt.Errorf("line %d is not valid JSON (%w); write one string or object on each line, or one array of them",
				line+linesToFault(rest), err)
		}
		switch {
		case opens, closes:
			continue
		case raw[0] == '[':
			return fmt.Errorf("line %d has an array in an array; write each item as a string or an object", line)
		case raw[0] == '{':
			end := int(d.InputOffset())
			objects.alone = !inArray && c.rows == 0 && strings.TrimSpace(s[end:]) == ""
			err = objects.addObject(line, gjson.Parse(s[at:end]))
		default:
			err = c.add(line, jsonText(gjson.ParseBytes(raw)), nil, "")
		}
		if err != nil {
			return err
		}
	}
}

// linesToFault counts the lines from the start of a broken value to its fault. A row that is only cut short has none.
func linesToFault(s string) int {
	first, _, _ := strings.Cut(s, "\n")
	fault, ok := errors.AsType[*json.SyntaxError](json.NewDecoder(strings.NewReader(s)).Decode(new(json.RawMessage)))
	if !ok || strings.TrimSpace(first) != "{" {
		return 0
	}
	return strings.Count(s[:min(int(fault.Offset), len(s))], "\n")
}
