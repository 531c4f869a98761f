package guided

import (
	"regexp"
	"strings"
)

// A block is one fenced piece of a reply.
type block struct {
	// label is the text that may name its file: the line before it, and what follows its opening fence.
	label   string
	content string
	// cut says that the reply ended at the output limit before the block did.
	cut bool
}

var fenceLine = regexp.MustCompile("^( {0,3})(`{3,})\\s*([^`]*?)\\s*$")

// parseBlocks returns the code blocks of a reply. A fence with a language inside a block opens
// an inner one, since models seldom lengthen the outer fence around a Markdown file.
func parseBlocks(reply string, cut bool) []block {
	var blocks []block
	var open *block
	var content strings.Builder
	var before, fence string
	depth := 0
	for line := range strings.Lines(reply) {
		match := fenceLine.FindStringSubmatch(strings.TrimRight(line, "\r\n"))
		switch {
		case open == nil && match != nil:
			open = &block{label: before + " " + match[3]}
			fence = match[2]
			content.Reset()
		case open == nil:
			if strings.TrimSpace(line) != "" {
				before = strings.TrimSpace(line)
			}
		case match == nil || len(match[2]) < len(fence):
			content.WriteString(line)
		case match[3] != "":
			depth++
			content.WriteString(line)
		case depth > 0:
			depth--
			content.WriteString(line)
		default:
			open.content = content.String()
			blocks = append(blocks, *open)
			open = nil
			before = ""
		}
	}
	if open != nil && strings.TrimSpace(content.String()) != "" {
		open.content = strings.TrimSuffix(content.String(), "\n") + "\n"
		open.cut = cut
		blocks = append(blocks, *open)
	}
	return blocks
}

// unfence returns the content of the fence that a plain read begins with.
func unfence(result string) (content string, ok bool) {
	fence, rest, _ := strings.Cut(result, "\n")
	if len(fence) < 3 || strings.Trim(fence, "`") != "" {
		return "", false
	}
	content, _, ok = strings.Cut(rest, fence)
	return content, ok
}

// A replacement is a change to part of a file.
type replacement struct{ before, after string }

var (
	replacementStart = regexp.MustCompile(`(?m)^<{5,9} ?[A-Z]*\s*$`)
	replacementForm  = regexp.MustCompile(`(?ms)^<{5,9}[^\n]*\n(.*?)^={5,9}\s*?\n(.*?)^>{5,9}[^\n]*$`)
)

// replacements returns those of a block. whole is true if it holds a file's content instead.
func (b block) replacements() (found []replacement, whole bool) {
	for _, match := range replacementForm.FindAllStringSubmatch(b.content, -1) {
		found = append(found, replacement{before: match[1], after: match[2]})
	}
	return found, len(found) == 0 && !replacementStart.MatchString(b.content)
}
