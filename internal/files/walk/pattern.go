package walk

import (
	"slices"
	"strings"
)

// A pattern is one line of an ignore file. Like git, it matches bytes, not runes.
type pattern struct {
	segments []segment
	negated  bool
	dirOnly  bool
	anchored bool // matches the whole path; otherwise only its last name
}

// A segment matches one name in a path or, if it is deep, any number of them.
type segment struct {
	tokens []token
	deep   bool
}

// A token matches one byte or, if it is a star, any number of them.
type token struct {
	set  *[256]bool // nil for a literal
	char byte
	star bool
}

// parsePatterns reads an ignore file. It drops malformed lines, which match nothing in git.
func parsePatterns(file string) []pattern {
	var patterns []pattern
	for line := range strings.SplitSeq(strings.TrimPrefix(file, "\uFEFF"), "\n") {
		line = trimSpaces(strings.TrimSuffix(line, "\r"))
		if line == "" || line[0] == '#' {
			continue
		}
		var p pattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.dirOnly = strings.CutSuffix(line, "/")
		p.anchored = strings.Contains(line, "/")
		if p.segments = parseSegments(strings.TrimPrefix(line, "/")); p.segments != nil {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// trimSpaces drops the trailing spaces that no backslash protects.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	return line[:min(len(line), len(trimmed)+backslashes%2)]
}

// parseSegments returns nil if s is malformed.
func parseSegments(s string) []segment {
	var segments []segment
	var tokens []token
	flush := func() {
		deep := len(tokens) > 1 && !slices.ContainsFunc(tokens, func(t token) bool { return !t.star })
		segments, tokens = append(segments, segment{tokens, deep}), nil
	}
	for s != "" {
		t := token{char: s[0]}
		s = s[1:]
		switch t.char {
		case '\\':
			if s == "" {
				return nil
			}
			t.char, s = s[0], s[1:]
		case '*':
			t.star = true
		case '?':
			t.set = complement(new([256]bool))
		case '[':
			if t.set, s = parseSet(s); t.set == nil {
				return nil
			}
		}
		if t.char == '/' {
			flush()
		} else {
			tokens = append(tokens, t)
		}
	}
	flush()
	// A final ** matches what is inside a folder, but not the folder.
	if segments[len(segments)-1].deep {
		segments = append(segments, segment{tokens: []token{{star: true}}})
	}
	return segments
}

// parseSet reads a bracket expression from just after its "[". The set is nil if it is malformed.
func parseSet(s string) (set *[256]bool, rest string) {
	set = new([256]bool)
	negated := s != "" && (s[0] == '!' || s[0] == '^')
	if negated {
		s = s[1:]
	}
	low := -1 // the previous member, if a range may start from it
	for first := true; s != ""; first = false {
		if s[0] == ']' && !first {
			if negated {
				complement(set)
			}
			return set, s[1:]
		}
		if name, after, ok := cutClass(s); ok {
			if !addClass(set, name) {
				break
			}
			s, low = after, -1
			continue
		}
		isRange := s[0] == '-' && low >= 0 && len(s) > 1 && s[1] != ']'
		if isRange {
			s = s[1:]
		}
		if s = strings.TrimPrefix(s, `\`); s == "" {
			break
		}
		if isRange {
			addRange(set, byte(low), s[0])
			low = -1
		} else {
			set[s[0]], low = true, int(s[0])
		}
		s = s[1:]
	}
	return nil, ""
}

// cutClass splits a leading "[:name:]" from s.
func cutClass(s string) (name, rest string, ok bool) {
	if s, ok = strings.CutPrefix(s, "[:"); !ok {
		return "", "", false
	}
	name, rest, closed := strings.Cut(s, "]")
	name, ok = strings.CutSuffix(name, ":")
	return name, rest, ok && closed
}

// classes holds each POSIX class as pairs of first and last bytes.
var classes = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~",
	"punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

func addClass(set *[256]bool, name string) bool {
	pairs, ok := classes[name]
	for ; pairs != ""; pairs = pairs[2:] {
		addRange(set, pairs[0], pairs[1])
	}
	return ok
}

func addRange(set *[256]bool, first, last byte) {
	for c := int(first); c <= int(last); c++ {
		set[c] = true
	}
}

func complement(set *[256]bool) *[256]bool {
	for c := range set {
		set[c] = !set[c]
	}
	return set
}

// match reports whether p matches a path, given as its names below the ignore file's folder.
func (p *pattern) match(names []string, isDir bool) bool {
	if p.dirOnly && !isDir {
		return false
	}
	if !p.anchored {
		return p.segments[0].match(names[len(names)-1])
	}
	return wildcard(len(p.segments), len(names),
		func(i int) bool { return p.segments[i].deep },
		func(i, j int) bool { return p.segments[i].match(names[j]) })
}

func (s *segment) match(name string) bool {
	// Most patterns end in a literal, and most names fail on it.
	if n := len(s.tokens); n > 0 && name != "" && !s.tokens[n-1].star && !s.tokens[n-1].match(name[len(name)-1]) {
		return false
	}
	return wildcard(len(s.tokens), len(name),
		func(i int) bool { return s.tokens[i].star },
		func(i, j int) bool { return s.tokens[i].match(name[j]) })
}

func (t *token) match(c byte) bool {
	if t.set != nil {
		return t.set[c]
	}
	return t.char == c
}

// wildcard matches a pattern of m elements against n items. A star takes any run of items,
// and any other element one that it fits. Only the latest star ever has to take more,
// so no pattern costs more than m×n steps.
func wildcard(m, n int, star func(i int) bool, fits func(i, j int) bool) bool {
	retryI, retryJ := -1, 0
	for i, j := 0, 0; i < m || j < n; {
		switch {
		case i < m && star(i):
			i++
			retryI, retryJ = i, j
		case i < m && j < n && fits(i, j):
			i, j = i+1, j+1
		case retryI >= 0 && retryJ < n:
			retryJ++
			i, j = retryI, retryJ
		default:
			return false
		}
	}
	return true
}
