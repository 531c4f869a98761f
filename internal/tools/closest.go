package tools

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
)

const (
	// gramBytes is long enough that sharing a run of that many bytes means something.
	gramBytes = 4
	// maxExcerptBytes shows a function of ordinary size.
	maxExcerptBytes = 4000
	// maxWholeBytes is a file that costs less to show than to ask for.
	maxWholeBytes = 1500
	// minAppliedBytes is how long new_string must be for its presence to be no accident.
	minAppliedBytes = 12
)

// noMatch reports that old_string is not in doc, with what is there instead.
func noMatch(doc string, lines []string, in editArgs) error {
	problem := "old_string is not in the file."
	if found := occurrences(doc, in.New, 1); len(strings.TrimSpace(in.New)) >= minAppliedBytes && len(found) > 0 {
		problem += fmt.Sprintf(" new_string is, at line %s, so this edit may be done already.", listLines(doc, found, 1))
	}
	if !strings.Contains(in.Old, "\n") && strings.Contains(in.Old, `\n`) {
		problem += ` If \n stands for a line break, write a real one.`
	}
	want := splitLines(in.Old)
	first, ok := closestLines(lines, want)
	switch {
	case ok:
	case len(doc) > 0 && len(doc) <= maxWholeBytes:
		return faultf(faultNoMatch, "%s Copy it exactly, without the line numbers, from what the file holds:\n%s", problem, excerpt(lines, 1))
	default:
		return faultf(faultNoMatch, "%s Read the file, and copy the text exactly.", problem)
	}
	// A line either side shows where the model's text has one too few.
	from, to := max(0, first-1), min(len(lines), first+len(want)+1)
	return faultf(faultNoMatch, "%s Copy it exactly, without the line numbers, from the closest text:\n%s",
		problem, excerpt(lines[from:to], from+1))
}

// closestLines returns where the run of lines starts that shares most short substrings
// with want, if any shares enough. It takes linear time.
func closestLines(lines, want []string) (first int, ok bool) {
	wanted, total := map[string]bool{}, 0
	for _, line := range want {
		eachGram(line, func(gram string) { wanted[gram], total = true, total+1 })
	}
	type tally struct{ hits, misses int }
	window := make([]tally, len(want))
	var sum tally
	best := 0
	for i, line := range lines {
		var t tally
		eachGram(line, func(gram string) {
			if wanted[gram] {
				t.hits++
			} else {
				t.misses++
			}
		})
		leaving := &window[i%len(window)]
		sum, *leaving = tally{sum.hits + t.hits - leaving.hits, sum.misses + t.misses - leaving.misses}, t
		// Misses weigh little, because want may be only a part of a line.
		if score := 8*min(sum.hits, total) - min(sum.misses, 2*total); score > best && 3*sum.hits >= total {
			best, first, ok = score, max(0, i+1-len(want)), true
		}
	}
	return first, ok
}

// eachGram visits each substring of gramBytes in a trimmed line, or all of a shorter one.
func eachGram(line string, visit func(string)) {
	line = strings.Trim(line, blanks)
	if line != "" && len(line) < gramBytes {
		visit(line)
	}
	for i := 0; i+gramBytes <= len(line); i++ {
		visit(line[i : i+gramBytes])
	}
}

// excerpt numbers lines as read does, starting from first.
func excerpt(lines []string, first int) string {
	var b strings.Builder
	for i, line := range lines {
		if b.Len() > maxExcerptBytes {
			return fmt.Sprintf("%s[For the rest, read with offset=%d.]", b.String(), first+i)
		}
		fmt.Fprintf(&b, "%d\t%s\n", first+i, text.Clip(line, maxLineBytes))
	}
	return strings.TrimSuffix(b.String(), "\n")
}
