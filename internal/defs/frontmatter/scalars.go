package frontmatter

import (
	"strconv"
	"strings"
)

func cutComment(s string) string {
	for i := 1; i < len(s); i++ {
		if s[i] == '#' && (s[i-1] == ' ' || s[i-1] == '\t') {
			return strings.TrimSpace(s[:i])
		}
	}
	return s
}

func onlyComments(s string) bool {
	for l := range strings.Lines(s) {
		if l = strings.TrimSpace(l); l != "" && l[0] != '#' {
			return false
		}
	}
	return true
}

// fold joins lines with spaces; an empty line is a line break.
func fold(lines []line) string {
	var b strings.Builder
	for i, l := range lines {
		if l.text == "" {
			b.WriteByte('\n')
		} else if i > 0 && lines[i-1].text != "" {
			b.WriteByte(' ')
		}
		b.WriteString(l.text)
	}
	return strings.TrimSpace(b.String())
}

func isBlockHeader(s string) bool {
	return startsWith(s, "|>") && strings.Trim(cutComment(s)[1:], "+-123456789") == ""
}

// blockScalar reads the lines below a | or > header.
func blockScalar(lines []line) string {
	header, margin := cutComment(lines[0].text), -1
	var body []line
	for _, l := range lines[1:] {
		if margin < 0 && l.text != "" {
			margin = l.indent
		}
		if l.indent < margin && startsWith(l.text, "#") {
			continue
		}
		l.indent = max(0, l.indent-max(0, margin))
		body = append(body, l)
	}
	var s string
	if header[0] == '>' {
		s = fold(body)
	} else {
		s = strings.TrimRight(join(body), "\n")
	}
	if s != "" && !strings.Contains(header, "-") {
		s += "\n"
	}
	return s
}

// unquote reads the quoted text that s starts with. An escape that YAML lacks stays as written.
func unquote(s string) (value, rest string, ok bool) {
	s = strings.TrimLeft(s, " ")
	quote := s[0]
	var b strings.Builder
	for s = s[1:]; s != ""; {
		switch c := s[0]; {
		case quote == '\'' && strings.HasPrefix(s, "''"):
			b.WriteByte(c)
			s = s[2:]
		case c == quote:
			return b.String(), s[1:], true
		case c == '\n':
			next := strings.TrimLeft(s, " \n")
			if breaks := strings.Count(s[:len(s)-len(next)], "\n"); breaks > 1 {
				b.WriteString(strings.Repeat("\n", breaks-1))
			} else {
				b.WriteByte(' ')
			}
			s = next
		case c == '\\' && quote == '"':
			var escaped string
			escaped, s = unescape(s)
			b.WriteString(escaped)
		default:
			b.WriteByte(c)
			s = s[1:]
		}
	}
	return "", "", false
}

// unescape reads the escape that s starts with.
func unescape(s string) (value, rest string) {
	switch {
	case startsWith(s[1:], "\n"):
		return "", strings.TrimLeft(s[2:], " ")
	case startsWith(s[1:], " /"):
		return s[1:2], s[2:]
	case startsWith(s[1:], `"\nrtxuU`):
		if r, _, tail, err := strconv.UnquoteChar(s, '"'); err == nil {
			return string(r), tail
		}
	}
	return `\`, s[1:]
}
