package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/linediff"
	"github.com/muster/muster/internal/tools/patch"
)

// leniencies are the ways to compare a patch's lines with a file's, strictest first.
var leniencies = []func(string) string{
	func(line string) string { return line },
	func(line string) string { return strings.TrimRight(line, blanks) },
	func(line string) string { return strings.Trim(line, blanks) },
	func(line string) string { return strings.Trim(fold(line), blanks) },
}

// A patchTarget is a text in which chunks are sought.
type patchTarget struct {
	doc   string
	lines []string
	// compared has the lines under each of the leniencies that has been needed so far.
	compared [][]string
}

// A splice puts lines in place of those from start to end.
type splice struct {
	start, end int
	lines      []string
}

// planChunks returns the changes to doc that chunks ask for.
func planChunks(ctx context.Context, doc string, chunks []patch.Chunk) ([]text.Edit, error) {
	t := &patchTarget{doc: doc, lines: splitLines(doc)}
	var splices []splice
	cursor := 0
	for i, chunk := range chunks {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		first, more, err := t.plan(chunk, cursor)
		if isFault(err, faultNoMatch) && endsInBlankContext(chunk) { // models take a file's last line end for an empty line
			chunk.Old = chunk.Old[:len(chunk.Old)-1]
			chunk.New = chunk.New[:len(chunk.New)-1]
			first, more, err = t.plan(chunk, cursor)
		}
		if err != nil {
			return nil, within(fmt.Sprintf("chunk %d", i+1), err)
		}
		splices = append(splices, more...)
		cursor = first + len(chunk.Old)
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var lines []string
	kept := 0
	for _, s := range splices {
		if s.start < kept {
			return nil, faultf(faultAmbiguous, "two chunks change line %d. Make them one.", s.start+1)
		}
		lines = append(append(lines, t.lines[kept:s.start]...), s.lines...)
		kept = s.end
	}
	lines = append(lines, t.lines[kept:]...)
	after := strings.Join(lines, "\n")
	if len(lines) > 0 && (doc == "" || strings.HasSuffix(doc, "\n")) {
		after += "\n"
	}
	return differences(doc, after), nil
}

func endsInBlankContext(c patch.Chunk) bool {
	return len(c.Old) > 1 && len(c.New) > 0 && c.Old[len(c.Old)-1] == "" && c.New[len(c.New)-1] == ""
}

// plan returns the first line of a chunk's place, and its changes there. Lines of context stay as the file has them.
func (t *patchTarget) plan(chunk patch.Chunk, cursor int) (first int, splices []splice, err error) {
	found, err := t.places(chunk, cursor)
	if err == nil && len(found) == 0 && cursor > 0 { // the chunks may be out of order
		found, err = t.places(chunk, 0)
	}
	if err != nil {
		return 0, nil, err
	}
	if len(found) == 0 {
		return 0, nil, t.noMatch(chunk)
	}
	if len(found) > 1 {
		return 0, nil, faultf(faultAmbiguous, "it fits at lines %s. Add lines of context, or @@ and the first line of the function, until it fits once.",
			listLines(t.doc, t.offsets(found), 1))
	}
	first = found[0]
	before, after := chunk.Old, chunk.New
	actual := t.lines[first : first+len(before)]
	indentsAlike := slices.EqualFunc(before, actual, func(a, b string) bool { return isBlank(fold(a)) || indentOf(a) == indentOf(b) })
	if !indentsAlike {
		reindented, ok := reindent(t.lines, first, request{old: before, new: after, fromStart: true, toEnd: true})
		if !ok {
			return 0, nil, t.noMatch(chunk)
		}
		before, after = actual, reindented
	}
	for _, h := range linediff.Hunks(before, after) {
		splices = append(splices, splice{start: first + h.Start, end: first + h.End, lines: after[h.ReplStart:h.ReplEnd]})
	}
	return first, splices, nil
}

// places returns the lines, from cursor on, at which a chunk may start.
// Those in the block that its anchors open come before those further down.
func (t *patchTarget) places(chunk patch.Chunk, cursor int) ([]int, error) {
	anchors, err := t.anchors(chunk.Anchors)
	if err != nil {
		return nil, err
	}
	if len(chunk.Old) == 0 {
		if len(anchors) == 0 || chunk.AtEnd {
			return []int{len(t.lines)}, nil
		}
		for i := range anchors {
			anchors[i]++ // the lines go below it
		}
		return anchors, nil
	}
	if len(anchors) > 0 {
		cursor = max(cursor, anchors[0])
	}
	inBlock := t.blocks(anchors)
	var below []int
	for leniency := range leniencies {
		found := t.matches(chunk, cursor, leniency)
		if len(below) == 0 {
			below = slices.Clone(found)
		}
		found = slices.DeleteFunc(found, func(at int) bool { return len(anchors) > 0 && !inBlock[at] })
		if len(found) > 0 {
			return found, nil
		}
	}
	return below, nil
}

// linesUnder returns the lines as one of the leniencies compares them.
func (t *patchTarget) linesUnder(leniency int) []string {
	for len(t.compared) <= leniency {
		t.compared = append(t.compared, mapLines(t.lines, leniencies[len(t.compared)]))
	}
	return t.compared[leniency]
}

// matches returns where the old lines of a chunk stand, from cursor on.
func (t *patchTarget) matches(chunk patch.Chunk, cursor, leniency int) []int {
	lines := t.linesUnder(leniency)
	want := mapLines(chunk.Old, leniencies[leniency])
	last := len(lines) - len(want)
	if chunk.AtEnd {
		cursor = max(cursor, last)
	}
	var found []int
	for at := cursor; at <= last; at++ {
		if slices.Equal(lines[at:at+len(want)], want) {
			found = append(found, at)
		}
	}
	return found
}

// anchors returns the lines that the last of names may mean. Each name is sought in the blocks of the one before.
func (t *patchTarget) anchors(names []string) ([]int, error) {
	var found []int
	for _, name := range names {
		inBlock := t.blocks(found)
		var whole, partial []int
		loosest := len(leniencies) - 1
		want := leniencies[loosest](name)
		for i, line := range t.linesUnder(loosest) {
			switch {
			case len(found) > 0 && !inBlock[i]:
			case line == want:
				whole = append(whole, i)
			case strings.Contains(line, want):
				partial = append(partial, i)
			}
		}
		found = whole
		if len(found) == 0 {
			found = partial
		}
		if len(found) == 0 {
			return nil, faultf(faultNoMatch, "the file has no line %q there. After @@, put a line of the file, or nothing.", name)
		}
	}
	return found, nil
}

// blocks marks each of the heads, the lines that are indented under it, and the one that ends those.
func (t *patchTarget) blocks(heads []int) []bool {
	marked := make([]bool, len(t.lines))
	for _, head := range heads {
		depth := width(indentOf(t.lines[head]))
		marked[head] = true
		for i := head + 1; i < len(t.lines); i++ {
			marked[i] = true
			line := strings.TrimLeft(t.lines[i], blanks)
			continuesHead := line == "" || line[0] == '{' || line[0] == ')'
			if !continuesHead && width(indentOf(t.lines[i])) <= depth {
				break
			}
		}
	}
	return marked
}

func (t *patchTarget) noMatch(chunk patch.Chunk) error {
	problem := "the text of its context and - lines is not in the file."
	if len(chunk.Anchors) > 0 || chunk.AtEnd {
		problem = "the text of its context and - lines is not in that part of the file."
	}
	return withClosest(problem, t.doc, t.lines, strings.Join(chunk.Old, "\n")+"\n")
}

// offsets returns where the lines with these indexes start.
func (t *patchTarget) offsets(indexes []int) []int {
	starts := lineStarts(t.lines, 1)
	offsets := make([]int, len(indexes))
	for n, i := range indexes {
		offsets[n] = min(starts[i], len(t.doc))
	}
	return offsets
}

func mapLines(lines []string, change func(string) string) []string {
	changed := make([]string, len(lines))
	for i, line := range lines {
		changed[i] = change(line)
	}
	return changed
}
