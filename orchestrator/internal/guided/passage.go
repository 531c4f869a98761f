package guided

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/workers"
)

// maxPassageBytes is about 25 lines: enough to see how a value is used, and written in seconds.
const maxPassageBytes = 800

// maxShortPassages is the most for a file that could be written whole. Each takes two of the worker's turns.
const maxShortPassages = 8

// A passage is the lines of a file around one that is known to need a change. They count from 0, and To is past the last.
type passage struct{ From, To int }

// passages returns those of one of the task's files, the last first, so that no edit moves the ones still to come.
// A problem's lines need not be where its cure is, so after every other failure the model chooses for itself.
func (t *turn) passages(f file) []passage {
	modelChooses := t.task.FailedChecks > 0 && t.task.FailedChecks%2 == 0
	if t.task.Unwanted == nil || modelChooses || !slices.Contains(t.task.Files, f.path) {
		return nil
	}
	marked := matchingLines(f, t.task.Unwanted)
	if t.repairing() { // otherwise the problem's lines are those of work that was taken back
		marked = append(marked, blamedLines(f, t.past.problem)...)
	}
	return passagesAround(f, marked)
}

// markedFiles returns the paths of the files that have passages.
func (t *turn) markedFiles(v view) []string {
	var paths []string
	for _, f := range v.files {
		if len(t.passages(f)) > 0 {
			paths = append(paths, f.path)
		}
	}
	return paths
}

// mark puts a file's passages on record, as if the model had chosen them.
func (t *turn) mark(path string, passages []passage) workers.Response {
	record, _ := json.Marshal(places{Passages: passages}) // numbers
	return t.read(say(string(record)), kindMark, []string{path})
}

// matchingLines returns the lines at which a match begins.
func matchingLines(f file, pattern *regexp.Regexp) []int {
	var lines []int
	line, counted := 0, 0
	for _, match := range pattern.FindAllStringIndex(f.content, -1) {
		line += strings.Count(f.content[counted:match[0]], "\n")
		counted = match[0]
		lines = append(lines, line)
	}
	return lines
}

// blamedLines returns the lines that a problem names, as in `a.go:12`, `a.ts(12,3)` or `"a.py", line 12`.
func blamedLines(f file, problem string) []int {
	position := regexp.MustCompile(`(?:^|[^\w.-])` + regexp.QuoteMeta(path.Base(f.path)) + `(?:[:(]|", line )(\d{1,9})`)
	var lines []int
	for _, match := range position.FindAllStringSubmatch(problem, -1) {
		number, _ := strconv.Atoi(match[1]) // a few digits
		lines = append(lines, number-1)
	}
	return lines
}

// passagesAround returns passages that hold the marked lines and do not overlap, the last first.
func passagesAround(f file, marked []int) []passage {
	lines := slices.Collect(strings.Lines(f.content))
	var found []passage
	for _, line := range marked {
		if line >= 0 && line < len(lines) && !blank(lines[line]) {
			found = append(found, passageAround(lines, line))
		}
	}
	slices.SortFunc(found, func(a, b passage) int { return cmp.Compare(a.From, b.From) })
	var joined []passage
	for _, p := range found {
		last := len(joined) - 1
		if last >= 0 && p.From < joined[last].To {
			joined[last].To = max(joined[last].To, p.To)
			continue
		}
		joined = append(joined, p)
	}
	slices.Reverse(joined)
	return joined
}

// passageAround returns the outermost short block that holds a line, or else the line alone.
func passageAround(lines []string, line int) passage {
	found := passage{From: line, To: line + 1}
	for head := line; head >= 0; head = parentOf(lines, head) {
		block := passage{From: head, To: head + 1}.section(lines)
		block.extendToBlock()
		if block.to <= line || len(block.text()) > maxPassageBytes {
			break
		}
		found = passage{From: head, To: block.to}
	}
	return found
}

// parentOf returns the nearest earlier line that is indented less, or -1.
func parentOf(lines []string, line int) int {
	depth := len(indentOf(lines[line]))
	if depth == 0 {
		return -1
	}
	for i := line - 1; i >= 0; i-- {
		if !blank(lines[i]) && len(indentOf(lines[i])) < depth {
			return i
		}
	}
	return -1
}

func (p passage) section(lines []string) section {
	return section{lines: lines, from: p.From, head: p.From, to: p.To, indent: indentOf(lines[p.From])}
}

// target returns the passage as a place to write, or else why it is none.
func (p passage) target(f file) (t target, problem string) {
	lines := slices.Collect(strings.Lines(f.content))
	if p.To > len(lines) {
		return t, f.path + " was shortened by something else while the model worked on it."
	}
	return target{section: p.section(lines)}, ""
}

// passageLoss is [change.loss] for a passage, where it is known which lines were to change, so that one other is missed.
func (c change) passageLoss(old, content string) string {
	before := lineSet(old)
	after := lineSet(content)
	var lost []string
	for _, line := range slices.Sorted(maps.Keys(before)) {
		if !after[line] && (c.unwanted == nil || !c.unwanted.MatchString(line)) {
			lost = append(lost, line)
		}
	}
	switch {
	case len(lost) == 0:
		return placeholder(before, after)
	case len(after) < len(before) && !c.retry: // said twice, it is meant
		return "these lines are missing. Write all that should stay.\n" + strings.Join(lost, "\n")
	}
	return c.loss(old, content)
}
