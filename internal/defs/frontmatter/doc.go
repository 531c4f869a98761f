// Package frontmatter reads the YAML at the top of Markdown files written for other tools.
//
// Such files are often not valid YAML. So the library reads them key by key, and a fault in one key
// never costs another. A value that is plain text is taken as it was written.
package frontmatter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
)

// Doc is a parsed file. It never changes, so concurrent use is safe.
type Doc struct {
	// Body is the text below the front matter, from its first line that is not empty.
	Body string
	// Warnings say what had to be guessed or dropped. Each starts with "line N: ".
	Warnings []string

	keys   []string
	fields map[string]field
}

type field struct {
	node *yamltree.Node
	// raw is a list or map as it was written.
	raw    string
	line   int
	broken bool
}

func (d *Doc) warn(line int, format string, args ...any) {
	d.Warnings = append(d.Warnings, fmt.Sprintf("line %d: %s", line, fmt.Sprintf(format, args...)))
}

func (d *Doc) set(key string, f field) {
	if d.Has(key) {
		d.warn(f.line, "%s is set twice; used this one", key)
	} else {
		d.keys = append(d.keys, key)
	}
	d.fields[key] = f
}

// Keys lists the keys in the order of the file.
func (d Doc) Keys() []string { return slices.Clone(d.keys) }

// Has reports whether key is present, even without a value.
func (d Doc) Has(key string) bool { return d.fields[key].node != nil }

// Node returns the value of key, or nil if it is absent. A broken value is a Scalar.
func (d Doc) Node(key string) *yamltree.Node { return d.fields[key].node }

// Broken reports whether key is present but only its raw text could be kept.
func (d Doc) Broken(key string) bool { return d.fields[key].broken }

// Line returns the line of the file on which key stands, or 0 if it is absent.
func (d Doc) Line(key string) int { return d.fields[key].line }

var literalBreaks = strings.NewReplacer(`\\n`, " ", `\n`, " ")

// Text returns the value of key, trimmed; a list or map comes as it was written.
// The description comes on one line, with each literal \n taken for white space.
func (d Doc) Text(key string) string {
	f := d.fields[key]
	switch {
	case f.node == nil:
		return ""
	case f.node.Kind != yamltree.Scalar:
		return f.raw
	case key == "description":
		return text.OneLine(literalBreaks.Replace(f.node.Text))
	default:
		return strings.TrimSpace(f.node.Text)
	}
}

// Bool returns the value of key, and whether it is one of the spellings of true or false.
func (d Doc) Bool(key string) (value, ok bool) { return yamltree.ParseBool(d.Text(key)) }

// Int returns the value of key, and whether it is a whole number.
func (d Doc) Int(key string) (int, bool) {
	n, err := strconv.Atoi(d.Text(key))
	if err != nil {
		return 0, false
	}
	return n, true
}

// List returns the scalars of a list, or a string split on commas outside parentheses.
// Empty items are left out, and a map gives nil.
func (d Doc) List(key string) []string { return d.items(key, false) }

// Tools is [Doc.List] for tool names: a string is also split on spaces outside parentheses,
// and the items of a list on commas.
func (d Doc) Tools(key string) []string { return d.items(key, true) }

func (d Doc) items(key string, tools bool) []string {
	f := d.fields[key]
	if f.node == nil {
		return nil
	}
	items := split(f.node.Text, tools)
	if f.broken {
		// The raw text still has the dashes, brackets and quotes of a list.
		for i, item := range items {
			items[i] = strings.Trim(strings.TrimPrefix(item+" ", "- "), "[]\"' ")
		}
	}
	var listed []string
	for _, item := range f.node.Items {
		listed = append(listed, strings.TrimSpace(item.Text))
	}
	if tools {
		listed = split(strings.Join(listed, ", "), false) // YAML cuts [Bash(a, b)] in two
	}
	items = append(items, listed...)
	items = slices.DeleteFunc(items, func(s string) bool { return s == "" })
	if len(items) == 0 {
		return nil
	}
	return items
}

// split cuts s at commas and line ends outside parentheses, and at other white space if asked.
func split(s string, onSpace bool) []string {
	var items []string
	var depth, start int
	afterSpace := false
	cut := func(end, next int) {
		items = append(items, strings.TrimSpace(s[start:end]))
		start = next
	}
	for i, r := range s {
		// "Bash (git diff)" stays whole: its first word alone would be the entire shell.
		if afterSpace && !unicode.IsSpace(r) {
			afterSpace = false
			if r != '(' {
				cut(i, i)
			}
		}
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth = max(0, depth-1)
		case depth > 0:
		case r == ',', r == '\n', r == '，', r == '、':
			cut(i, i+utf8.RuneLen(r))
		case onSpace && unicode.IsSpace(r):
			afterSpace = true
		}
	}
	cut(len(s), len(s))
	return items
}
