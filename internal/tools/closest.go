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
	found := occurrences(doc, in.New, 1)
	if len(found) > 0 && len(strings.TrimSpace(in.New)) >= minAppliedBytes {
		problem += fmt.Sprintf(" new_string is, at line %s, so this edit may be done already.", listLines(doc, found, 1))
	}
	if !strings.Contains(in.Old, "\n") && strings.Contains(in.Old, `\n`) {
		problem += ` If \n stands for a line break, write a real one.`
	}
	return withClosest(problem, doc, lines, in.Old)
}

// withClosest reports a problem with the text in doc that is most like old.
func withClosest(problem, doc string, lines []string, old string) error {
	want := splitLines(old)
	first, ok := closestLines(lines, want)
	if ok {
		// A line either side shows where the model's text has one too few.
		from := max(0, first-1)
		to := min(len(lines), first+len(want)+1)
		problem += oddCharacter(strings.Join(lines[first:min(len(lines), first+len(want))], "\n"), old)
		return faultf(faultNoMatch, "%s Copy it exactly, without the line numbers, from the closest text:\n%s",
			problem, excerpt(lines[from:to], from+1))
	}
	if len(doc) > 0 && len(doc) <= maxWholeBytes {
		problem += oddCharacter(doc, old)
		return faultf(faultNoMatch, "%s Copy it exactly, without the line numbers, from what the file holds:\n%s",
			problem, excerpt(lines, 1))
	}
	return faultf(faultNoMatch, "%s Read the file, and copy the text exactly.", problem)
}

// closestLines returns where the run of lines starts that shares most short substrings
// with want, if any shares enough. It takes linear time.
func closestLines(lines, want []string) (first int, ok bool) {
	wanted := map[string]bool{}
	total := 0
	for _, line := range want {
		eachGram(line, func(gram string) {
			wanted[gram] = true
			total++
		})
	}
	type tally struct{ hits, misses int }
	window := make([]tally, len(want)) // a ring that holds the latest lines
	var sum tally
	best := 0
	for i, line := range lines {
		var entering tally
		eachGram(line, func(gram string) {
			if wanted[gram] {
				entering.hits++
			} else {
				entering.misses++
			}
		})
		leaving := window[i%len(window)]
		window[i%len(window)] = entering
		sum.hits += entering.hits - leaving.hits
		sum.misses += entering.misses - leaving.misses

		// Misses weigh little, because want may be only a part of a line.
		score := 8*min(sum.hits, total) - min(sum.misses, 2*total)
		sharesAThird := 3*sum.hits >= total
		if score > best && sharesAThird {
			best = score
			first = max(0, i+1-len(want))
		}
	}
	return first, best > 0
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
