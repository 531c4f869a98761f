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
	// setRange matches such a part if it is a range.
	setRange = regexp.MustCompile(`^(\\.|.)-(\\.|.)$`)
)

// respell rewrites the three things in a pattern that the library reads differently from git:
// an escaped slash, a slash in brackets as in [^/], and a backward range as in [a-Z].
func respell(pattern string) string {
	if !strings.ContainsAny(pattern, `[\`) {
		return pattern
	}
	respelled := escapeOrSet.ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part == `\/`:
			return "/"
		case part[0] == '[':
			return setMember.ReplaceAllStringFunc(part, respellMember)
		}
		return part
	})
	// For git, even a slash in brackets anchors the pattern to the folder of its file.
	lostAnchor := strings.Contains(pattern, "/") && !strings.Contains(respelled, "/")
	if !lostAnchor {
		return respelled
	}
	if rest, negated := strings.CutPrefix(respelled, "!"); negated {
		return "!/" + rest
	}
	return "/" + respelled
}

// respellMember rewrites one part of a bracket expression.
func respellMember(member string) string {
	ends := setRange.FindStringSubmatch(member)
	if ends == nil {
		return strings.ReplaceAll(member, "/", "\x00") // no name holds either
	}
	first, last := ends[1], ends[2]
	if last[len(last)-1] < first[len(first)-1] {
		last = first // git matches only the first character of a backward range
	}
	// The neighbours of the slash, in ASCII, bound the same names.
	return strings.ReplaceAll(first, "/", "0") + "-" + strings.ReplaceAll(last, "/", ".")
}
