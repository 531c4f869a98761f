// Package patch reads the patches of OpenAI's apply_patch tool. It touches no file.
package patch

import (
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
)

// Kind says what a [Section] does to its file.
type Kind int

// The kinds of section.
const (
	Add Kind = iota
	Update
	Delete
)

// A Section is the part of a patch for one file.
type Section struct {
	Kind Kind
	Path string
	// Content is that of an added file.
	Content string
	// MoveTo, if set, is the new path of an updated file.
	MoveTo string
	Chunks []Chunk
}

// A Chunk replaces one run of lines.
type Chunk struct {
	// Anchors are lines of the file above the run, outermost first.
	Anchors []string
	// Old and New both include the lines of context.
	Old, New []string
	// AtEnd says that the run ends the file.
	AtEnd bool
}

const (
	begin     = "*** Begin Patch"
	end       = "*** End Patch"
	endOfFile = "*** End of File"
)

var (
	// wrapper matches the start of a here-document or a code fence.
	wrapper = text.Regexp("^(?:(?:apply_?patch\\s*)?<<-?\\s*['\"\\\\]?([\\w-]+)['\"]?|(```+)\\w*)$")
	header  = text.Regexp(`^\*\*\* (Add|Update|Delete) File:(.*)`)
	// lineNumbers is the head of a unified diff's hunk. Models miscount, so only what follows it is used.
	lineNumbers = text.Regexp(`^-\d+(,\d+)? \+\d+(,\d+)?( @@.*)?$`)
)

// Parse returns the sections of a patch, in order. Its errors are for the model that wrote the patch.
func Parse(source string) ([]Section, error) {
	lines, err := body(source)
	if err != nil {
		return nil, err
	}
	var sections []Section
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && !startsSection(lines[n]) {
			n++
		}
		first := strings.TrimSpace(lines[0])
		rest := withoutTrailingEmpty(lines[1:n])
		lines = lines[n:]
		if (first == "" || first == begin || first == end) && len(rest) == 0 { // two patches may stand in a row
			continue
		}
		section, err := parseSection(first, rest)
		if err != nil {
			return nil, err
		}
		sections = append(sections, section)
	}
	if len(sections) == 0 {
		return nil, errors.New("the patch names no file")
	}
	return sections, nil
}

// body returns the lines between the first and the last marker.
func body(source string) ([]string, error) {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(source, "\r\n", "\n")), "\n")
	if m := wrapper().FindStringSubmatch(strings.TrimSpace(lines[0])); m != nil && len(lines) > 2 {
		lines = lines[1:]
		if strings.TrimSpace(lines[len(lines)-1]) == m[1]+m[2] {
			lines = withoutTrailingEmpty(lines[:len(lines)-1])
		}
	}
	if len(lines) < 2 || strings.TrimSpace(lines[0]) != begin {
		return nil, fmt.Errorf("the patch must begin with the line %s, and go on from there", begin)
	}
	if strings.TrimSpace(lines[len(lines)-1]) != end {
		return nil, fmt.Errorf("the patch must end with the line %s. Send any other command in a call of its own", end)
	}
	return lines[1 : len(lines)-1], nil
}

// startsSection does not trim the start of line, since an indented marker may be context.
func startsSection(line string) bool {
	line = strings.TrimRight(line, " \t")
	return line == begin || line == end || header().MatchString(line)
}

func withoutTrailingEmpty(lines []string) []string {
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

func parseSection(first string, lines []string) (Section, error) {
	m := header().FindStringSubmatch(first)
	if m == nil || strings.TrimSpace(m[2]) == "" {
		return Section{}, fmt.Errorf("%.80q does not name a file to add, update or delete", first)
	}
	s := Section{Path: strings.TrimSpace(m[2])}
	var err error
	switch m[1] {
	case "Add":
		s.Kind = Add
		s.Content, err = parseContent(lines)
	case "Update":
		s.Kind = Update
		err = s.parseUpdate(lines)
	default:
		s.Kind = Delete
		if len(lines) > 0 {
			err = errors.New("no lines may follow *** Delete File")
		}
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w", s.Path, err)
	}
	return s, nil
}

func parseContent(lines []string) (string, error) {
	var b strings.Builder
	for _, line := range lines {
		if line == endOfFile {
			continue
		}
		content, added := strings.CutPrefix(line, "+")
		if !added && line != "" {
			return "", fmt.Errorf("each line of a new file must start with +, and %.80q does not", line)
		}
		b.WriteString(content + "\n")
	}
	return b.String(), nil
}

func (s *Section) parseUpdate(lines []string) error {
	if len(lines) > 0 {
		if to, moves := strings.CutPrefix(lines[0], "*** Move to:"); moves {
			s.MoveTo = strings.TrimSpace(to)
			lines = lines[1:]
		}
	}
	for len(lines) > 0 {
		var chunk Chunk
		isNumbered := false
		for len(lines) > 0 && strings.HasPrefix(lines[0], "@@") {
			isNumbered = lineNumbers().MatchString(strings.TrimSpace(lines[0][2:]))
			if anchor := anchorOf(lines[0]); anchor != "" {
				chunk.Anchors = append(chunk.Anchors, anchor)
			}
			lines = lines[1:]
		}
		n := 0
		for n < len(lines) && !strings.HasPrefix(lines[n], "@@") {
			n++
		}
		if err := chunk.parseLines(withoutTrailingEmpty(lines[:n])); err != nil {
			return err
		}
		lines = lines[n:]
		if isNumbered && len(chunk.Old) == 0 {
			return errors.New("line numbers do not place a chunk, so give it a line of context")
		}
		if len(chunk.Old)+len(chunk.New) > 0 {
			s.Chunks = append(s.Chunks, chunk)
		}
	}
	if len(s.Chunks) == 0 && s.MoveTo == "" {
		return errors.New("the update has no lines")
	}
	return nil
}

func anchorOf(line string) string {
	anchor := strings.TrimSpace(strings.TrimPrefix(line, "@@"))
	if lineNumbers().MatchString(anchor) {
		_, anchor, _ = strings.Cut(anchor, "@@")
	}
	return strings.TrimSpace(strings.TrimSuffix(anchor, "@@"))
}

func (c *Chunk) parseLines(lines []string) error {
	for i, line := range lines {
		switch {
		case i == len(lines)-1 && strings.TrimRight(line, " \t") == endOfFile:
			c.AtEnd = true
		case line == "" || line[0] == ' ':
			context := strings.TrimPrefix(line, " ")
			c.Old = append(c.Old, context)
			c.New = append(c.New, context)
		case line[0] == '-':
			c.Old = append(c.Old, line[1:])
		case line[0] == '+':
			c.New = append(c.New, line[1:])
		default:
			return fmt.Errorf("each line of a chunk must start with a space, - or +, and %.80q does not", line)
		}
	}
	return nil
}
