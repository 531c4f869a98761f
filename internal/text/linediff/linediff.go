// Package linediff compares two lists of lines. Unlike a search that gives up after some
// dozens of differences, it stays tight on a file with thousands of scattered changes.
package linediff

import "slices"

// lookahead is how many differences one round of the search resolves exactly. Past it the
// search commits to its best path and goes on from there, which keeps the cost linear.
const lookahead = 256

// Hunk replaces a[Start:End] with b[ReplStart:ReplEnd].
type Hunk struct{ Start, End, ReplStart, ReplEnd int }

// Hunks returns, in order, the replacements that turn a into b.
func Hunks(a, b []string) []Hunk {
	// A line that the other side lacks can match nothing, and would only use up the lookahead.
	x, xAt := shared(a, b)
	y, yAt := shared(b, a)
	var hunks []Hunk
	i, j := 0, 0 // the lines after the last match
	addUpTo := func(endA, endB int) {
		if i < endA || j < endB {
			hunks = append(hunks, Hunk{Start: i, End: endA, ReplStart: j, ReplEnd: endB})
		}
		i, j = endA+1, endB+1
	}
	var from point
	for from.x < len(x) && from.y < len(y) {
		matches, end := search(x[from.x:], y[from.y:])
		for _, m := range matches {
			addUpTo(xAt[from.x+m.x], yAt[from.y+m.y])
		}
		from = point{x: from.x + end.x, y: from.y + end.y}
	}
	addUpTo(len(a), len(b))
	return hunks
}

// shared returns the lines of a that b has too, and where each stands in a.
func shared(a, b []string) (lines []string, at []int) {
	inB := make(map[string]bool, len(b))
	for _, line := range b {
		inB[line] = true
	}
	for i, line := range a {
		if inB[line] {
			lines = append(lines, line)
			at = append(at, i)
		}
	}
	return lines, at
}

// A point is an index into each of the two lists.
type point struct{ x, y int }

// A trace records a search: trace[d][i] is the furthest x on the diagonal x-y = 2i-d, after d differences.
type trace [][]int

// entry returns the x at which a path steps onto that diagonal, and the i that it came from.
func (t trace) entry(d, i int) (x, from int) {
	switch {
	case d == 0:
		return 0, 0
	case i == 0 || i < d && t[d-1][i-1] < t[d-1][i]:
		return t[d-1][i], i
	}
	return t[d-1][i-1] + 1, i - 1
}

// matches returns the matching lines on the path that ends at place i of the last row.
func (t trace) matches(i int) []point {
	var matches []point
	for d, row := range slices.Backward(t) {
		start, from := t.entry(d, i)
		for x := row[i] - 1; x >= start; x-- {
			matches = append(matches, point{x: x, y: x - (2*i - d)})
		}
		i = from
	}
	slices.Reverse(matches)
	return matches
}

// search is Myers's algorithm. It returns the matching lines on the way to the end,
// or to the furthest point within the lookahead.
func search(a, b []string) (matches []point, end point) {
	var t trace
	best := 0
	for d := 0; d <= lookahead; d++ {
		row := make([]int, d+1)
		end = point{x: -1, y: -1}
		for i := range row {
			x, _ := t.entry(d, i)
			y := x - (2*i - d)
			for x < len(a) && y < len(b) && a[x] == b[y] {
				x++
				y++
			}
			row[i] = x
			reached := point{x: min(x, len(a)), y: min(y, len(b))}
			if reached.x+reached.y > end.x+end.y {
				best = i
				end = reached
			}
		}
		t = append(t, row)
		if end.x == len(a) && end.y == len(b) {
			break
		}
	}
	return t.matches(best), end
}
