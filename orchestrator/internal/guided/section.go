package guided

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A section is the lines of a long file that make up one definition.
// Sections are found by indentation, which needs no parser for each language.
type section struct {
	lines    []string // of the whole file, with their ends
	from, to int
	indent   string
}

var (
	// continuation is a line that belongs to the block above it, although it is no deeper.
	continuation = regexp.MustCompile(`^\s*([)\]{}]|end\b)`)
	// preamble is a comment or an annotation.
	preamble = regexp.MustCompile(`^\s*(//|/\*|\*|#|--|@)`)
)

// findSection returns the definition of name, or else the block of the line that is most like one.
func findSection(f file, name string) (section, bool) {
	lines := slices.Collect(strings.Lines(f.content))
	head, ok := definingLine(lines, name)
	if !ok {
		return section{}, false
	}
	s := section{lines: lines, from: head, to: head + 1, indent: indentOf(lines[head])}
	heading := f.nests() && strings.HasPrefix(lines[head], "#")
	for !heading && s.from > 0 && preamble.MatchString(lines[s.from-1]) {
		s.from--
	}
	for i := head + 1; i < len(lines); i++ {
		if blank(lines[i]) {
			continue
		}
		depth := len(indentOf(lines[i])) - len(s.indent)
		inside := depth > 0 || depth == 0 && continuation.MatchString(lines[i])
		if heading {
			inside = !strings.HasPrefix(lines[i], "#")
		}
		if !inside {
			break
		}
		s.to = i + 1
	}
	return s, true
}

// definingLine picks among the lines that hold name as a word. It prefers one that opens a block or
// assigns to the name, then the least indented, then the one in which the name comes first.
func definingLine(lines []string, name string) (index int, ok bool) {
	type mention struct{ line, rank, indent, column int }
	word := regexp.MustCompile(`(?:^|\W)` + regexp.QuoteMeta(name) + `(?:(\s*=[^=])|\W|$)`)
	var mentions []mention
	for i, line := range lines {
		match := word.FindStringSubmatchIndex(line)
		if match == nil {
			continue
		}
		m := mention{line: i, indent: len(indentOf(line)), column: match[0]}
		assigns := match[2] >= 0
		if preamble.MatchString(line) || !assigns && !opensBlock(lines, i) {
			m.rank = 1
		}
		mentions = append(mentions, m)
	}
	if name == "" || len(mentions) == 0 {
		return 0, false
	}
	best := slices.MinFunc(mentions, func(a, b mention) int {
		return cmp.Or(a.rank-b.rank, a.indent-b.indent, a.column-b.column)
	})
	return best.line, true
}

func opensBlock(lines []string, i int) bool {
	for _, next := range lines[i+1:] {
		if !blank(next) && strings.TrimSpace(next) != "{" {
			return len(indentOf(next)) > len(indentOf(lines[i]))
		}
	}
	return false
}

// text returns the section as a model writes it best: at the left margin.
func (s section) text() string {
	var text strings.Builder
	for _, line := range s.lines[s.from:s.to] {
		text.WriteString(strings.TrimPrefix(line, s.indent))
	}
	return text.String()
}

// indented returns code moved from its own margin to the section's.
func (s section) indented(code string) string {
	code = strings.Trim(code, "\n") + "\n"
	margin := indentOf(code)
	var text strings.Builder
	for line := range strings.Lines(code) {
		if !blank(line) {
			text.WriteString(s.indent)
		}
		text.WriteString(strings.TrimPrefix(line, margin))
	}
	return text.String()
}

// edit returns the two strings of an edit that puts code in place of the section, or after it.
// They begin with as many earlier lines as make the old one unique.
func (s section) edit(code string, after bool) (old, replacement string) {
	content := strings.Join(s.lines, "")
	own := strings.Join(s.lines[s.from:s.to], "")
	lead := ""
	for extra := 1; strings.Count(content, lead+own) > 1 && extra < 2*s.from; extra *= 2 {
		lead = strings.Join(s.lines[max(0, s.from-extra):s.from], "")
	}
	if after {
		return lead + own, lead + strings.TrimSuffix(own, "\n") + "\n\n" + s.indented(code)
	}
	return lead + own, lead + s.indented(code)
}

// repeated returns a line of code that opens a block which the file has outside the section, or "".
func (s section) repeated(code string, after bool) string {
	others := lineSet(strings.Join(s.lines, ""))
	if !after {
		others = lineSet(strings.Join(slices.Concat(s.lines[:s.from], s.lines[s.to:]), ""))
	}
	lines := slices.Collect(strings.Lines(strings.Trim(code, "\n")))
	for i, line := range lines {
		outermost := len(indentOf(line)) <= len(indentOf(lines[0]))
		if outermost && others[strings.TrimSpace(line)] && opensBlock(lines, i) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func blank(line string) bool { return strings.TrimSpace(line) == "" }
