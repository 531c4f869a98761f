package frontmatter

import (
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/defs/yamltree"
)

// This file reads the common shapes of YAML directly. That is many times faster than the YAML
// library, and keeps what it would lose: tabs, bare stars, commas inside parentheses.

var (
	errComplex = errors.New("needs the YAML library")
	errTooDeep = fmt.Errorf("values are nested more than %d deep; flatten them", yamltree.MaxDepth)
)

func scalar(s string, line int) *yamltree.Node {
	return &yamltree.Node{Kind: yamltree.Scalar, Text: s, Line: line}
}

func isNull(s string) bool { return s == "" || s == "~" || strings.EqualFold(s, "null") }

func isItem(s string) bool {
	return s == "-" || strings.HasPrefix(s, "- ") || strings.HasPrefix(s, "-\t")
}

// value reads what follows a key or a dash: the rest of that line, then the lines below it.
func (p *parser) value(lines []line, depth int) (*yamltree.Node, error) {
	if depth > yamltree.MaxDepth {
		return nil, errTooDeep
	}
	at, below := lines[0].number, lines[0].filler()
	if lines = content(lines); len(lines) == 0 {
		return &yamltree.Node{Line: at}, nil
	}
	first := lines[0].text
	if below {
		if _, _, isKey := cutKey(first); isKey || isItem(first) {
			return p.collection(lines, depth)
		}
	}
	switch {
	case isBlockHeader(first):
		return scalar(blockScalar(lines), at), nil
	case startsWith(first, `"'`):
		if s, rest, ok := unquote(join(lines)); ok && onlyComments(rest) {
			return scalar(s, at), nil
		}
		return nil, errors.New("its quotes do not enclose it")
	case first[0] == '[':
		return p.flowList(join(lines), at)
	case p.isComplex(first):
		return nil, errComplex
	}
	var plain []line
	for _, l := range lines {
		if !startsWith(l.text, "#") {
			plain = append(plain, line{text: cutComment(l.text)})
		}
	}
	if s := fold(plain); !isNull(s) {
		return scalar(s, at), nil
	}
	return &yamltree.Node{Line: at}, nil
}

func (p *parser) isComplex(s string) bool {
	return startsWith(s, "{&") || strings.HasPrefix(s, "!!") || p.aliased && len(s) > 1 && s[0] == '*'
}

// collection reads an indented list or map, whose first entry is lines[0].
func (p *parser) collection(lines []line, depth int) (*yamltree.Node, error) {
	node, indent := &yamltree.Node{Kind: yamltree.Map, Line: lines[0].number}, lines[0].indent
	list := isItem(lines[0].text)
	if list {
		node.Kind = yamltree.List
	}
	seen := map[string]int{}
	for len(lines) > 0 {
		n := entryLength(lines, list)
		head, body := lines[0], lines[1:n]
		lines = lines[n:]
		key, rest, isKey := cutKey(head.text)
		entry := []line{{text: rest, number: head.number}}
		switch {
		case head.indent != indent, list && !isItem(head.text), !list && !isKey:
			return nil, fmt.Errorf("line %d does not fit the lines above it; check its indentation", head.number)
		case key == "<<":
			return nil, errComplex
		case list:
			// What follows the dash reads as if it stood on a line of its own.
			rest = strings.TrimLeft(head.text[1:], " \t")
			entry = []line{{number: head.number}, {rest, indent + len(head.text) - len(rest), head.number}}
		}
		value, err := p.value(append(entry, body...), depth+1)
		if err != nil {
			return nil, err
		}
		if list {
			node.Items = append(node.Items, value)
			continue
		}
		if seen[key]++; seen[key] == 2 {
			p.warn(head.number, "%s is set twice", key)
		}
		node.Fields = append(node.Fields, yamltree.Field{Key: key, Line: head.number, Value: value})
	}
	return node, nil
}

// entryLength counts the lines of the first entry. A list in a map need not be indented.
func entryLength(lines []line, list bool) int {
	for i, l := range lines[1:] {
		inside := l.indent > lines[0].indent || l.indent == lines[0].indent && (!list && isItem(l.text) || startsWith(l.text, "]}"))
		if !inside && !l.filler() {
			return i + 1
		}
	}
	return len(lines)
}

// flowList reads [a, "b", Bash(c,d)], on any number of lines.
func (p *parser) flowList(s string, at int) (*yamltree.Node, error) {
	node := &yamltree.Node{Kind: yamltree.List, Line: at}
	s = strings.TrimSpace(s)[1:]
	for {
		switch s = strings.TrimLeft(s, " \t\n,"); {
		case s == "":
			return nil, errors.New("its [ is not closed")
		case s[0] == '#':
			_, s, _ = strings.Cut(s, "\n")
		case s[0] == ']':
			if !onlyComments(s[1:]) {
				return nil, errors.New("text follows its ]; put quotes around all of it")
			}
			return node, nil
		case s[0] == '[', p.isComplex(s):
			return nil, errComplex
		case startsWith(s, `"'`):
			item, rest, ok := unquote(s)
			if s = strings.TrimLeft(rest, " \t\n"); !ok || s != "" && !startsWith(s, ",]#") {
				return nil, errComplex
			}
			node.Items = append(node.Items, scalar(item, at))
		default:
			end := flowItemEnd(s)
			node.Items = append(node.Items, scalar(strings.Join(strings.Fields(s[:end]), " "), at))
			s = s[end:]
		}
	}
}

// flowItemEnd finds the end of the unquoted item that s starts with.
func flowItemEnd(s string) int {
	depth := 0
	for i := range len(s) {
		switch c := s[i]; {
		case c == '(', c == '[', c == '{':
			depth++
		case depth > 0 && (c == ')' || c == ']' || c == '}'):
			depth--
		case depth == 0 && (c == ',' || c == ']' || c == '#' && i > 0 && s[i-1] <= ' '):
			return i
		}
	}
	return len(s)
}

// cutKey splits "key: rest". A colon inside parentheses, as in Bash(gh: *), ends no key.
func cutKey(s string) (key, rest string, ok bool) {
	ends := func(s string) bool { return s == ":" || strings.HasPrefix(s, ": ") || strings.HasPrefix(s, ":\t") }
	if startsWith(s, `"'`) {
		key, rest, ok = unquote(s)
		if rest = strings.TrimLeft(rest, " "); !ok || !ends(rest) {
			return "", "", false
		}
		return key, strings.TrimSpace(rest[1:]), true
	}
	if isItem(s) || startsWith(s, "[{#") {
		return "", "", false
	}
	s, whole, depth := cutComment(s), s, 0
	for i := range len(s) {
		switch {
		case s[i] == '(':
			depth++
		case s[i] == ')':
			depth--
		case i > 0 && depth <= 0 && ends(s[i:]):
			return strings.TrimSpace(s[:i]), strings.TrimSpace(whole[i+1:]), true
		}
	}
	return "", "", false
}
