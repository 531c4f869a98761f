package guided

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

const (
	cutOff     = "your reply was cut off at the output limit. Write only what is asked for."
	unclearEnd = "it is unclear where the file ends. Put it between fences of four backticks, and write nothing after it."
)

var fenceLine = text.Regexp("(?m)^(`{3,})([^`\n]*)$\n?")

// parseBlock returns the content of a reply's first code block, or else what is wrong with the reply.
// The block may be left open, since the server stops before its end. nests says that it may hold others.
func parseBlock(reply string, cut, nests bool) (content, problem string) {
	fences := fenceLine().FindAllStringSubmatchIndex(reply, -1)
	if len(fences) == 0 {
		return "", "your reply has no code block."
	}
	// A shorter fence than the first is part of the content.
	width := func(fence []int) int { return fence[3] - fence[2] }
	start := fences[0][1]
	outer := width(fences[0])
	rest := slices.DeleteFunc(fences[1:], func(fence []int) bool { return width(fence) < outer })

	switch {
	case len(rest) == 0 && cut || nests && cut:
		return "", cutOff
	case nests && len(rest) > 0 && strings.TrimSpace(reply[rest[len(rest)-1][1]:]) != "": // its fences may all be inner ones
		return "", unclearEnd
	case len(rest) == 0:
		return strings.TrimSuffix(reply[start:], "\n") + "\n", ""
	case nests && len(rest)%2 == 1: // models seldom lengthen the outer fence
		return reply[start:rest[len(rest)-1][0]], ""
	case nests || strings.TrimSpace(reply[rest[0][4]:rest[0][5]]) != "":
		return "", unclearEnd
	}
	return reply[start:rest[0][0]], ""
}

// parseFiles returns the code blocks of a reply, each under its label.
// It is not ok if there is none, or if it is unclear where one ends.
func parseFiles(reply string) (files []file, ok bool) {
	fences := fenceLine().FindAllStringSubmatchIndex(reply, -1)
	if len(fences) == 0 || len(fences)%2 == 1 {
		return nil, false
	}
	for pair := range slices.Chunk(fences, 2) {
		opening, closing := pair[0], pair[1]
		if strings.TrimSpace(reply[closing[0]:closing[1]]) != reply[opening[2]:opening[3]] {
			return nil, false
		}
		files = append(files, file{label(reply[:opening[0]]), reply[opening[1]:closing[0]]})
	}
	return files, true
}

// label returns the last line of what comes before a code block, without the Markdown that models put around a path.
func label(before string) string {
	before = strings.TrimSpace(before)
	return strings.Trim(before[strings.LastIndexByte(before, '\n')+1:], "#*`: ")
}
