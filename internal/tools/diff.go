package tools

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/linediff"
)

// differences returns small edits that turn before into after, so that the bytes of the
// context around a change are left alone.
func differences(before, after string) []text.Edit {
	a, b := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	starts := lineStarts(a, 0)
	var edits []text.Edit
	add := func(from, to int, with string) {
		old := before[starts[from]:starts[to]]
		if old == with {
			return
		}
		head := text.RuneStart(old, commonPrefix(old, with))
		old, with = old[head:], with[head:]
		tail := commonSuffix(old, with)
		for tail > 0 && text.RuneStart(old, len(old)-tail) != len(old)-tail {
			tail--
		}
		edits = append(edits, text.Edit{Start: starts[from] + head, End: starts[to] - tail, New: with[:len(with)-tail]})
	}
	for _, d := range linediff.Hunks(a, b) {
		// Line against line as far as that goes, and then the rest as one.
		i, j := d.Start, d.ReplStart
		for ; i < d.End-1 && j < d.ReplEnd-1; i, j = i+1, j+1 {
			add(i, i+1, b[j])
		}
		add(i, d.End, strings.Join(b[j:d.ReplEnd], ""))
	}
	return edits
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
