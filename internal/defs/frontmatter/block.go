package frontmatter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// maxSize bounds the front matter, in bytes. The longest public description has under 6,000.
const maxSize = 64 << 10

// ErrNone reports a file without front matter.
var ErrNone = errors.New("no front matter; start the file with a block between two --- lines")

// unopened matches a file that starts with the fields of a front matter but no opening line.
var unopened = regexp.MustCompile(`\A(?:name|description): (?s:.*?)\n--- *(?:\n|\z)`)

// A block is YAML text, and the line of its file on which it starts.
type block struct {
	text string
	line int
}

// cutBlock divides source into the text between the two --- lines, and the body.
func cutBlock(source string) (b block, body string, err error) {
	top := strings.TrimLeft(source, " \t\n\ufeff")
	for strings.HasPrefix(top, "<!--") { // a licence, or a linter's switch
		_, top, _ = strings.Cut(top, "-->")
		top = strings.TrimLeft(top, " \t\n")
	}
	first, below, _ := strings.Cut(top, "\n")
	if strings.TrimSpace(first) != "---" {
		if unopened.MatchString(top[:min(len(top), maxSize)]) {
			return b, "", errors.New("the front matter must open with a --- line at the top of the file")
		}
		return b, strings.TrimLeft(source, "\n"), ErrNone
	}

	opening := 1 + strings.Count(source[:len(source)-len(top)], "\n")
	size := 0
	for line := range strings.Lines(below) {
		if strings.TrimRight(line, " \t\r\n") == "---" {
			return block{text: tidy(below[:size]), line: opening + 1}, strings.TrimLeft(below[size+len(line):], "\n"), nil
		}
		size += len(line)
		if size > maxSize {
			return b, "", fmt.Errorf("the front matter is not closed within the limit of %d KiB; shorten it, and end it with a --- line", maxSize>>10)
		}
	}
	return b, "", fmt.Errorf("the front matter that opens on line %d is not closed; end it with a --- line", opening)
}

// leadingComments matches the blank lines and comments that a text starts with.
var leadingComments = regexp.MustCompile(`\A(?: *(?:#.*)?\n)*`)

// skipComments returns front from its first line that holds YAML.
func skipComments(front string) string { return front[len(leadingComments.FindString(front)):] }

// tidy turns tabs, which YAML forbids, into spaces, and takes the first key's indentation off all lines.
func tidy(front string) string {
	front = strings.ReplaceAll(front, "\t", "  ")
	content := skipComments(front)
	margin := content[:len(content)-len(strings.TrimLeft(content, " "))]
	return strings.ReplaceAll(strings.TrimPrefix(front, margin), "\n"+margin, "\n")
}
