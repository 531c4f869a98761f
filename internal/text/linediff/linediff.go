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
	i, j := 0, 0
	upTo := func(endA, endB int) {
		if i < endA || j < endB {
			hunks = append(hunks, Hunk{i, endA, j, endB})
		}
		i, j = endA+1, endB+1
	}
	for from := (point{}); from.x < len(x) && from.y < len(y); {
		matches, end := search(x[from.x:], y[from.y:])
		for _, m := range matches {
			upTo(xAt[from.x+m.x], yAt[from.y+m.y])
		}
		from = point{from.x + end.x, from.y + end.y}
	}
	upTo(len(a), len(b))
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
			lines, at = append(lines, line), append(at, i)
		}
	}
	return lines, at
}

type point struct{ x, y int }

// search is Myers's algorithm. It returns the matching lines on the way to the end,
// or to the furthest point within the lookahead.
func search(a, b []string) (matches []point, end point) {
	// reach[d][i] is the furthest x on the diagonal x-y = 2i-d, after d differences.
	var reach [][]int
	// entry returns the x at which a path steps onto that diagonal, and the i that it came from.
	entry := func(d, i int) (x, from int) {
		switch {
		case d == 0:
			return 0, 0
		case i == 0 || i < d && reach[d-1][i-1] < reach[d-1][i]:
			return reach[d-1][i], i
		}
		return reach[d-1][i-1] + 1, i - 1
	}
	best := 0
	for d, done := 0, false; !done && d <= lookahead; d++ {
		row := make([]int, d+1)
		end = point{-1, -1}
		for i := range row {
			x, _ := entry(d, i)
			y := x - (2*i - d)
			for x < len(a) && y < len(b) && a[x] == b[y] {
				x, y = x+1, y+1
			}
			row[i] = x
			done = done || x >= len(a) && y >= len(b)
			if x, y = min(x, len(a)), min(y, len(b)); x+y > end.x+end.y {
				best, end = i, point{x, y}
			}
		}
		reach = append(reach, row)
	}
	for d, i := len(reach)-1, best; d >= 0; d-- {
		start, from := entry(d, i)
		for x := reach[d][i] - 1; x >= start; x-- {
			matches = append(matches, point{x, x - (2*i - d)})
		}
		i = from
	}
	slices.Reverse(matches)
	return matches, end
}
