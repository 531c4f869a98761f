package walk

import (
	"regexp"
	"strings"
)

var (
	// escapeOrSet matches an escaped character, or a bracket expression such as [!a-z].
	escapeOrSet = regexp.MustCompile(`\\.|\[[!^]?\]?(?:\[:\w*:\]|\\.|[^\]])*\]`)
	// setMember matches one part of a bracket expression: its start, a class, a range or a character.
	setMember = regexp.MustCompile(`^\[[!^]?|\[:\w*:\]|(?:\\.|.)-(?:\\.|[^\]])|\\.|.`)
)

// respell rewrites the three things in a line of an ignore file that the library reads differently
// from git: an escaped slash, a slash in brackets as in [^/], and a backward range as in [a-Z].
// It also reports whether the pattern is anchored, which means that it has a slash before its end.
func respell(line string) (pattern string, anchored bool) {
	body := strings.TrimSuffix(strings.TrimRight(line, " \r"), "/")
	ending := line[len(body):]
	anchored = strings.Contains(body, "/")
	if !strings.ContainsAny(body, `[\`) {
		return line, anchored
	}
	body = escapeOrSet.ReplaceAllStringFunc(body, func(part string) string {
		switch {
		case part == `\/`:
			return "/"
		case part[0] == '[':
			return setMember.ReplaceAllStringFunc(part, respellMember)
		}
		return part
	})
	// For git, even a slash in brackets anchors the pattern.
	if anchored && !strings.Contains(body, "/") {
		if rest, negated := strings.CutPrefix(body, "!"); negated {
			return "!/" + rest + ending, true
		}
		return "/" + body + ending, true
	}
	return body + ending, anchored
}

// respellMember rewrites one part of a bracket expression.
func respellMember(member string) string {
	first, last, isRange := strings.Cut(member, "-")
	if !isRange || first == "" || last == "" {
		return strings.ReplaceAll(member, "/", "\x00") // no name holds either
	}
	if last[len(last)-1] < first[len(first)-1] {
		last = first // git matches only the first character of a backward range
	}
	// The neighbours of the slash, in ASCII, bound the same names.
	return strings.ReplaceAll(first, "/", "0") + "-" + strings.ReplaceAll(last, "/", ".")
}
