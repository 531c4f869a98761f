package tools

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/linediff"
)

// differences returns small edits that turn before into after, so that the bytes of the
// context around a change are left alone.
func differences(before, after string) []text.Edit {
	a := slices.Collect(strings.Lines(before))
	b := slices.Collect(strings.Lines(after))
	starts := lineStarts(a, 0)
	var edits []text.Edit
	add := func(from, to int, with string) {
		old := before[starts[from]:starts[to]]
		if old != with {
			edits = append(edits, smallestEdit(starts[from], old, with))
		}
	}
	for _, d := range linediff.Hunks(a, b) {
		// Lines are paired one by one until either side has only one left, which takes all the rest.
		i, j := d.Start, d.ReplStart
		for i < d.End-1 && j < d.ReplEnd-1 {
			add(i, i+1, b[j])
			i++
			j++
		}
		add(i, d.End, strings.Join(b[j:d.ReplEnd], ""))
	}
	return edits
}

// smallestEdit replaces old, which lies at offset start, and leaves out the runes that with shares at either end.
func smallestEdit(start int, old, with string) text.Edit {
	end := start + len(old)
	head := text.RuneStart(old, commonPrefix(old, with))
	old, with = old[head:], with[head:]
	tail := commonSuffix(old, with)
	for tail > 0 && !utf8.RuneStart(old[len(old)-tail]) {
		tail--
	}
	return text.Edit{Start: start + head, End: end - tail, New: with[:len(with)-tail]}
}

// lineStarts returns the offset of each line and of the end, given the bytes between lines.
func lineStarts(lines []string, gap int) []int {
	starts := make([]int, len(lines)+1)
	for i, line := range lines {
		starts[i+1] = starts[i] + len(line) + gap
	}
	return starts
}

// splitLines returns the lines of s without their newlines.
func splitLines(s string) []string {
	if s == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(s, "\n"), "\n")
}

func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
