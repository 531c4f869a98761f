package linediff

import (
	"fmt"
	"slices"
	"strings"
)

// contextLines is as in git.
const contextLines = 3

// Unified returns the hunks of a unified diff from before to after, without the lines that name the file.
func Unified(before, after string) string {
	a := slices.Collect(strings.Lines(before))
	b := slices.Collect(strings.Lines(after))
	var out strings.Builder
	for hunks := Hunks(a, b); len(hunks) > 0; {
		near := 1
		for near < len(hunks) && hunks[near].Start-hunks[near-1].End <= 2*contextLines {
			near++
		}
		writeGroup(&out, a, b, hunks[:near])
		hunks = hunks[near:]
	}
	return out.String()
}

// writeGroup writes hunks that share their context under one heading.
func writeGroup(out *strings.Builder, a, b []string, group []Hunk) {
	first := group[0]
	last := group[len(group)-1]
	above := min(contextLines, first.Start)
	below := min(contextLines, len(a)-last.End)
	fmt.Fprintf(out, "@@ -%s +%s @@\n", span(first.Start-above, last.End+below), span(first.ReplStart-above, last.ReplEnd+below))
	at := first.Start - above
	for _, h := range group {
		writeLines(out, " ", a[at:h.Start])
		writeLines(out, "-", a[h.Start:h.End])
		writeLines(out, "+", b[h.ReplStart:h.ReplEnd])
		at = h.End
	}
	writeLines(out, " ", a[at:at+below])
}

func span(start, end int) string {
	if start == end {
		return fmt.Sprintf("%d,0", start)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

func writeLines(out *strings.Builder, sign string, lines []string) {
	for _, line := range lines {
		out.WriteString(sign + line)
		if !strings.HasSuffix(line, "\n") {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}
