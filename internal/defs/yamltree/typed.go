package yamltree

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ParseTyped is [Parse] for a file that a person typed or pasted, whose descriptions and prompts may lack quotes.
func ParseTyped(file, source string) (*Node, error) {
	return Parse(file, quoteProse(pastedSpace.ReplaceAllStringFunc(source, plainSpaces)))
}

// pastedSpace matches a line up to its value, where text from a web page has no-break spaces.
var pastedSpace = regexp.MustCompile(`(?m)^[ \x{A0}]*(?:-[ \x{A0}]+)?(?:[\w./-]+:[ \x{A0}]+)?`)

func plainSpaces(s string) string { return strings.ReplaceAll(s, "\u00a0", " ") }

// quoteProse quotes the unquoted descriptions and prompts that YAML would misread: it takes
// "Use when: x" for a map and "bug #12" for a comment, and drops tabs. Line numbers stay.
func quoteProse(source string) string {
	lines := strings.Split(source, "\n")
	for i := 0; i < len(lines); i++ {
		key, value, _ := strings.Cut(strings.TrimLeft(lines[i], " "), ": ")
		value = strings.TrimSpace(value)
		if value == "" || strings.ContainsAny(value[:1], "{[&#") {
			continue
		}
		// A text value runs on over the deeper lines, whatever they look like.
		end := i + 1
		for end < len(lines) && (strings.TrimSpace(lines[end]) == "" || indent(lines[end]) > indent(lines[i])) {
			end++
		}
		isPlain := !strings.ContainsAny(value[:1], `|>"'*!`)
		if isPlain && (key == "description" || key == "prompt") {
			prose := joinProse(value, lines[i+1:end])
			if strings.ContainsAny(prose, ":#\t") || strings.ContainsAny(prose[:1], "@`%") {
				lines[i] = fmt.Sprintf("%*s%s: '%s'", indent(lines[i]), "", key, strings.ReplaceAll(prose, "'", "''"))
				clear(lines[i+1 : end])
			}
		}
		i = end - 1
	}
	return strings.Join(lines, "\n")
}

func indent(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// joinProse returns a value and the lines that continue it as one line, without comments.
func joinProse(value string, below []string) string {
	parts := []string{dropComment(value)}
	for _, line := range below {
		parts = append(parts, dropComment(strings.TrimSpace(line)))
	}
	parts = slices.DeleteFunc(parts, func(s string) bool { return s == "" })
	return strings.Join(parts, " ")
}

// dropComment takes # for a comment only at the start, or with a space on both sides.
func dropComment(line string) string {
	if strings.HasPrefix(line, "#") {
		return ""
	}
	prose, _, _ := strings.Cut(line+" ", " # ")
	return strings.TrimSpace(prose)
}
