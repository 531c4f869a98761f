package guided

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/outline"
)

// A section is the lines of a long file that make up one definition.
// Sections are found by indentation, which needs no parser for each language.
type section struct {
	lines []string // of the whole file, with their ends
	// head is the line that declares it. Those between from and head are its comments and annotations.
	from, head, to int
	indent         string
}

var (
	// closer is a line that belongs to the block above it, although it is no deeper.
	closer = text.Regexp(`^\s*([)\]{}]|end[\s).,;]*$)`)
	// preamble is a comment or an annotation, and annotation one that changes what the code does.
	preamble   = text.Regexp(`^\s*(//|/\*|\*|#|--|@)`)
	annotation = text.Regexp(`(?m)^\s*(@|//go:|#[!\[])`)
	// jumpLabel stands further left than the code around it.
	jumpLabel = text.Regexp(`^\s*\w+:\s*$`)
	// longQuote begins or ends a string of several lines, whose text may have any indentation.
	longQuote = text.Regexp("`|\"\"\"|'''")
)

// findSections returns the definitions that a name most likely means.
func findSections(f file, name, request string) []section {
	lines := slices.Collect(strings.Lines(f.content))
	var found []section
	for _, head := range declarations(f, lines, name, request) {
		s := section{lines: lines, from: head, head: head, to: head + 1, indent: indentOf(lines[head])}
		if f.markdown() {
			s.extendToHeading()
		} else {
			s.extendToBlock()
		}
		found = append(found, s)
	}
	return found
}

func (s *section) extendToHeading() {
	fenced := false
	for i := s.to; i < len(s.lines) && (fenced || !strings.HasPrefix(s.lines[i], "#")); i++ {
		if strings.HasPrefix(s.lines[i], "```") {
			fenced = !fenced
		}
		if !blank(s.lines[i]) {
			s.to = i + 1
		}
	}
}

func (s *section) extendToBlock() {
	for s.from > 0 && preamble().MatchString(s.lines[s.from-1]) {
		s.from--
	}
	braced := lastByte(s.lines[s.head]) == "{"
	listed := lastByte(s.lines[s.head]) == ":"
	quotes := len(longQuote().FindAllString(s.lines[s.head], -1))
	for i := s.to; i < len(s.lines); i++ {
		line := s.lines[i]
		depth := len(indentOf(line)) - len(s.indent)
		item := listed && strings.HasPrefix(line, s.indent+"- ")
		aside := preamble().MatchString(line) || braced && jumpLabel().MatchString(line)
		switch {
		case blank(line):
		case quotes%2 == 0 && aside: // it is inside if a later line is
			if depth > 1 || strings.HasPrefix(line, s.indent+"\t") {
				s.to = i + 1
			}
		case quotes%2 == 1 || depth > 0 || item || depth == 0 && closer().MatchString(line):
			s.to = i + 1
			quotes += len(longQuote().FindAllString(line, -1))
		default:
			return
		}
	}
}

// withPreamble returns code under the section's comments and annotations, if it has none of its own.
func (s section) withPreamble(code string) string {
	code = strings.TrimLeft(code, "\n")
	if blank(code) || preamble().MatchString(code) {
		return code
	}
	var text strings.Builder
	for _, line := range s.lines[s.from:s.head] {
		text.WriteString(indentOf(code) + strings.TrimPrefix(line, s.indent))
	}
	return text.String() + code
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
		if !strings.HasPrefix(line, s.indent) && slices.Contains(s.lines[s.from:s.to], line) { // as in a long string, which must not move
			text.WriteString(line)
			continue
		}
		if !blank(line) {
			text.WriteString(s.indent)
		}
		text.WriteString(strings.TrimPrefix(line, margin))
	}
	return text.String()
}

// edit returns the two strings of an edit that puts code in place of the section or, if it is new, after it.
// They have as many lines around it as make the old one unique, and earlier ones by preference.
func (s section) edit(code string, isNew bool) (old, replacement string) {
	content := strings.Join(s.lines, "")
	own := strings.Join(s.lines[s.from:s.to], "")
	lead := ""
	trail := ""
	// Unlike a count, this sees copies that overlap.
	ambiguous := func() bool {
		return strings.Index(content, lead+own+trail) != strings.LastIndex(content, lead+own+trail)
	}
	for extra := 1; ambiguous() && extra < 2*s.from; extra *= 2 {
		lead = strings.Join(s.lines[max(0, s.from-extra):s.from], "")
	}
	for extra := 1; ambiguous(); extra *= 2 {
		trail = strings.Join(s.lines[s.to:min(len(s.lines), s.to+extra)], "")
	}
	if isNew {
		return lead + own + trail, lead + strings.TrimSuffix(own, "\n") + "\n\n" + s.indented(code) + trail
	}
	return lead + own + trail, lead + s.indented(code) + trail
}

// repeated returns a line of code that opens a block which the file has outside the section, or "".
// Those with the given name are left out, since another class may have a method like it.
func (s section) repeated(code, name string, isNew bool) string {
	staying := s.lines
	if !isNew {
		staying = slices.Concat(s.lines[:s.from], s.lines[s.to:])
	}
	others := lineSet(strings.Join(staying, ""))
	lines := slices.Collect(strings.Lines(strings.Trim(code, "\n")))
	for i, line := range lines {
		outermost := len(indentOf(line)) <= len(indentOf(lines[0]))
		if outermost && !strings.Contains(line, name) && others[strings.TrimSpace(line)] && outline.OpensBlock(lines, i) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func blank(line string) bool { return strings.TrimSpace(line) == "" }
