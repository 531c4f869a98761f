package tools

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// blanks is the white space that a loose match forgives at either end of a line.
const blanks = " \t\r"

// A request is an edit as lines, to be matched without regard to the blanks around each.
type request struct {
	old, new []string
	// The old lines may begin and end inside a line of the file, unless these are set.
	fromStart, toEnd bool
}

// planLoose is [planEdit] for an old_string that is not in doc as it stands.
func planLoose(doc string, in editArgs) (edits []text.Edit, summary string, err error) {
	lines := splitLines(doc)
	trimmed := "\n" + joinTrimmed(lines) + "\n"
	r := newRequest(in.Old, in.New)
	found := r.find(trimmed)
	if before, after, ok := stripNumbers(in.Old, in.New); ok && len(found) == 0 {
		in.Old, in.New = before, after
		r = newRequest(before, after)
		r.fromStart, r.toEnd = true, true
		found = r.find(trimmed)
	}
	if len(found) == 0 {
		return nil, "", noMatch(doc, lines, in)
	}
	if len(found) > 1 {
		return nil, "", faultf(faultAmbiguous, "old_string is not in the file exactly, and with other white space it is at lines %s. "+
			"Read there, and copy the text exactly, with neighbouring lines.", listLines(trimmed, found, 0))
	}
	start := found[0]
	end := start + len(joinTrimmed(r.old))
	first := strings.Count(trimmed[:start], "\n") - 1
	head := trimmed[strings.LastIndexByte(trimmed[:start], '\n')+1 : start]
	tail, _, _ := strings.Cut(trimmed[end:], "\n")
	r = r.widened(head, tail)
	replacement, ok := reindent(lines, first, r)
	if !ok {
		return nil, "", noMatch(doc, lines, in)
	}
	edits = replaceLines(doc, lines, first, len(r.old), replacement)
	if len(edits) == 0 {
		return nil, "", faultf(faultNoChange, "in the file's own indentation, this edit changes nothing. "+
			"To change white space, copy old_string exactly from:\n%s", excerpt(lines[first:first+len(r.old)], first+1))
	}
	summary = fmt.Sprintf("at line %d, though old_string was not exact.", first+1)
	if len(replacement) > 0 {
		summary += "\nThe new text is:\n" + excerpt(replacement, first+1)
	}
	return edits, summary, nil
}

func newRequest(before, after string) request {
	r := request{
		old:       splitLines(before),
		new:       splitLines(after),
		fromStart: strings.TrimLeft(before, blanks+"\n") != before,
		toEnd:     strings.TrimRight(before, blanks+"\n") != before,
	}
	// Blank lines around both strings are padding, which the file need not have.
	for len(r.old) > 0 && len(r.new) > 0 && isBlank(r.old[0]) && isBlank(r.new[0]) {
		r.old, r.new = r.old[1:], r.new[1:]
	}
	for len(r.old) > 0 && len(r.new) > 0 && isBlank(r.old[len(r.old)-1]) && isBlank(r.new[len(r.new)-1]) {
		r.old = r.old[:len(r.old)-1]
		r.new = r.new[:len(r.new)-1]
	}
	return r
}

// find returns where the old lines start in trimmed: trimmed lines, each between newlines.
func (r request) find(trimmed string) []int {
	needle := joinTrimmed(r.old)
	if strings.Trim(needle, "\n") == "" {
		return nil
	}
	if r.toEnd {
		needle += "\n"
	}
	if !r.fromStart {
		return occurrences(trimmed, needle, maxListedMatches+1)
	}
	found := occurrences(trimmed, "\n"+needle, maxListedMatches+1)
	for i := range found {
		found[i]++
	}
	return found
}

// widened makes whole lines of a request that matched after head and before tail.
func (r request) widened(head, tail string) request {
	widen := func(lines []string) []string {
		lines = slices.Clone(lines)
		if len(lines) == 0 {
			lines = []string{""}
		}
		lines[0] = head + lines[0]
		lines[len(lines)-1] += tail
		return lines
	}
	if head != "" || tail != "" {
		r.old = widen(r.old)
		r.new = widen(r.new)
	}
	return r
}

// replaceLines returns the edits that put replacement in place of n of the lines of doc.
func replaceLines(doc string, lines []string, first, n int, replacement []string) []text.Edit {
	starts := lineStarts(lines[:first+n], 1)
	start := starts[first]
	end := starts[first+n] - 1
	// Lines that are deleted take one newline with them.
	if len(replacement) == 0 {
		if end < len(doc) {
			end++
		} else if start > 0 {
			start-- // the file goes on lacking a final newline
		}
	}
	return shifted(differences(doc[start:end], strings.Join(replacement, "\n")), start)
}

// lineNumber matches the prefix that read, or a tool like it, puts before a line.
var lineNumber = regexp.MustCompile(`^ *(\d+)(?:\t|→|: ?| ?\| ?|$)`)

// stripNumbers removes pasted line numbers, if every line of before has one and they count up.
func stripNumbers(before, after string) (string, string, bool) {
	previous := -1
	for _, line := range splitLines(before) {
		m := lineNumber.FindStringSubmatch(line)
		if m == nil {
			return "", "", false
		}
		n, err := strconv.Atoi(m[1])
		if err != nil || previous >= 0 && n != previous+1 {
			return "", "", false
		}
		previous = n
	}
	// Where only old_string was pasted, a number that starts a new line belongs to it.
	lines := splitLines(after)
	if len(lines) > 0 && numberOf(lines[0]) == numberOf(splitLines(before)[0]) {
		after = withoutNumbers(after)
	}
	return withoutNumbers(before), after, true
}

func numberOf(line string) string { return strings.TrimLeft(lineNumber.FindString(line), " ") }

func withoutNumbers(s string) string {
	var b strings.Builder
	for _, line := range splitLines(s) {
		b.WriteString(line[len(lineNumber.FindString(line)):] + "\n")
	}
	return b.String()
}

func joinTrimmed(lines []string) string {
	var b strings.Builder
	for i, line := range lines {
		if i > 0 {
			b.WriteByte('\n')
		}
		b.WriteString(strings.Trim(line, blanks))
	}
	return b.String()
}

func isBlank(line string) bool { return strings.Trim(line, blanks) == "" }
