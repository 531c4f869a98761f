package repair

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const (
	space = " \t\r\n"
	// maxDepth is far beyond any tool's arguments, and bounds the recursion.
	maxDepth = 100
)

// value is a JSON value that keeps its members in order. Its getters accept nil, as "absent".
type value struct {
	// kind is the JSON Schema type: "object", "array", "string", "number", "boolean" or "null".
	kind string
	// text is a string's content, or another scalar's literal.
	text  string
	keys  []string // of an object, one for each item
	items []*value
}

func stringValue(s string) *value { return &value{kind: "string", text: s} }

func (v *value) is(kind string) bool { return v != nil && v.kind == kind }

// get returns an object's member by the first of names that it has, or nil.
func (v *value) get(names ...string) *value {
	if v == nil {
		return nil
	}
	for _, name := range names {
		if i := slices.Index(v.keys, name); i >= 0 {
			return v.items[i]
		}
	}
	return nil
}

func (v *value) add(key string, item *value) {
	v.keys = append(v.keys, key)
	v.items = append(v.items, item)
}

func (v *value) encode(out []byte) []byte {
	brackets := "[]"
	switch v.kind {
	case "object":
		brackets = "{}"
	case "array":
	case "string":
		return appendQuoted(out, v.text)
	default:
		return append(out, v.text...)
	}
	out = append(out, brackets[0])
	for i, item := range v.items {
		if i > 0 {
			out = append(out, ',')
		}
		if v.kind == "object" {
			out = append(appendQuoted(out, v.keys[i]), ':')
		}
		out = item.encode(out)
	}
	return append(out, brackets[1])
}

// appendQuoted leaves <, > and & alone: the model reads its calls again, and copies their style.
func appendQuoted(out []byte, s string) []byte {
	var quoted strings.Builder
	enc := json.NewEncoder(&quoted)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // a string always encodes
	return append(out, strings.TrimSuffix(quoted.String(), "\n")...)
}

// scanner reads text from the front and never goes back, which keeps its users linear.
type scanner struct{ rest string }

func (s *scanner) skipSpace() { s.rest = strings.TrimLeft(s.rest, space) }

// sees reports whether one of the tokens comes next, after any white space.
func (s *scanner) sees(tokens ...string) bool {
	return hasPrefix(strings.TrimLeft(s.rest, space), tokens...)
}

// accept consumes white space and token, or else nothing.
func (s *scanner) accept(token string) bool {
	rest, ok := strings.CutPrefix(strings.TrimLeft(s.rest, space), token)
	if ok {
		s.rest = rest
	}
	return ok
}

func (s *scanner) atEnd() bool { return strings.TrimLeft(s.rest, space) == "" }

// word consumes a bare key, name, number or literal.
func (s *scanner) word() string {
	s.skipSpace()
	n := 0
	for n < len(s.rest) && (isWordByte(s.rest[n]) || s.rest[n] == '.' || s.rest[n] == '+') {
		n++
	}
	word := s.rest[:n]
	s.rest = s.rest[n:]
	return word
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

func (s *scanner) expected(what string) error {
	if s.atEnd() {
		return errCut
	}
	return fmt.Errorf("the arguments are not valid (expected %s at %.40q)", what, s.rest)
}

// value reads JSON, forgiving the slips that have only one reading: bare keys, single quotes,
// Python's literals, trailing commas, doubled braces, raw line breaks and stray backslashes
// in strings, and final braces left off. A missing comma is not among them, since it is
// what an unescaped quote looks like.
func (s *scanner) value(depth int) (*value, error) {
	switch {
	case depth > maxDepth:
		return nil, s.expected("less nesting")
	case s.accept("{"):
		return s.object(depth)
	case s.accept("["):
		return s.array(depth)
	case s.sees(`"`, "'"):
		text, err := s.quoted()
		return stringValue(text), err
	}
	before := *s
	word := s.word()
	switch {
	case word == "true" || word == "True" || word == "false" || word == "False":
		return &value{kind: "boolean", text: strings.ToLower(word)}, nil
	case word == "null" || word == "None":
		return &value{kind: "null", text: "null"}, nil
	case json.Valid([]byte(word)):
		return &value{kind: "number", text: word}, nil
	}
	return nil, before.expected("a value")
}

// object returns the members read so far even on error.
func (s *scanner) object(depth int) (*value, error) {
	if s.sees("{") {
		v, err := s.value(depth + 1)
		s.accept("}")
		return v, err
	}
	v := &value{kind: "object"}
	for !s.accept("}") {
		key, err := s.key()
		if err != nil {
			return v, err
		}
		item, err := s.value(depth + 1)
		if err != nil {
			return v, err
		}
		v.add(key, item)
		switch {
		case s.accept(","), s.sees("}"):
		case s.sees("</tool_call>", "</function>", "[END_TOOL_REQUEST]"),
			s.atEnd() && item.kind != "number": // a number may have lost digits
			return v, nil
		default:
			return v, s.expected("a comma or }")
		}
	}
	return v, nil
}

// key consumes a member's key and the colon after it.
func (s *scanner) key() (key string, err error) {
	if s.sees(`"`, "'") {
		key, err = s.quoted()
		if err != nil {
			return "", err
		}
	} else {
		key = s.word()
		if key == "" {
			return "", s.expected("a key")
		}
	}
	if !s.accept(":") {
		return "", s.expected("a colon")
	}
	return key, nil
}

// array requires its closing bracket: without one, items may be missing.
func (s *scanner) array(depth int) (*value, error) {
	v := &value{kind: "array"}
	for !s.accept("]") {
		item, err := s.value(depth + 1)
		if err != nil {
			return nil, err
		}
		v.items = append(v.items, item)
		if !s.accept(",") && !s.sees("]") {
			return nil, s.expected("a comma or ]")
		}
	}
	return v, nil
}

// quoted rewrites a string as strict JSON, and leaves the decoding to encoding/json.
func (s *scanner) quoted() (string, error) {
	s.skipSpace()
	in := s.rest
	quote := in[0]
	strict := []byte{'"'}
	for i := 1; i < len(in); i++ {
		switch c := in[i]; {
		case c == quote:
			s.rest = in[i+1:]
			var text string
			err := json.Unmarshal(append(strict, '"'), &text)
			return text, err
		case c == '\\' && strings.HasPrefix(in[i+1:], "'"):
			i++
			strict = append(strict, '\'')
		case c == '\\' && isEscape(in[i+1:]):
			i++
			strict = append(strict, c, in[i])
		case c == '\\' || c == '"':
			strict = append(strict, '\\', c)
		case c < ' ':
			strict = fmt.Appendf(strict, `\u%04x`, c)
		default:
			strict = append(strict, c)
		}
	}
	s.rest = ""
	return "", errCut
}

// isEscape reports whether JSON allows s after a backslash.
func isEscape(s string) bool {
	if len(s) >= 5 && s[0] == 'u' {
		return strings.Trim(s[1:5], "0123456789abcdefABCDEF") == ""
	}
	return s != "" && strings.IndexByte(`"\/bfnrt`, s[0]) >= 0
}
