package tools

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text/linediff"
)

// tabWidth only has to be the same on both sides of a comparison.
const tabWidth = 4

// reindent returns the new lines of r in the style of the file, whose lines from first on
// matched the old ones. Lines that r leaves alone stay exactly as the file has them.
// It fails rather than guess, since in some languages indentation is meaning.
func reindent(lines []string, first int, r request) ([]string, bool) {
	actual := lines[first : first+len(r.old)]
	scale, consistent := newScale(lines, actual, r)
	var out []string
	kept := 0
	for _, d := range linediff.Hunks(trimEnds(r.old), trimEnds(r.new)) {
		out = append(out, actual[kept:d.Start]...)
		kept = d.End
		for k, line := range r.new[d.ReplStart:d.ReplEnd] {
			indent := indentOf(line)
			rest := line[len(indent):]
			i := d.Start + k
			// A line that replaces one, or that starts the text, can take the old line's indentation.
			oneForOne := d.End-d.Start == d.ReplEnd-d.ReplStart
			startsText := i == 0 && d.ReplStart == 0
			paired := oneForOne || startsText
			switch {
			case isBlank(line):
				out = append(out, "")
			case paired && !isBlank(r.old[i]) && indent == indentOf(r.old[i]):
				out = append(out, indentOf(actual[i])+rest)
			case consistent:
				out = append(out, scale.convert(indent)+rest)
			default:
				return nil, false
			}
		}
	}
	return append(out, actual[kept:]...), true
}

// A level is one indentation as the model wrote it, and as the file has it.
type level struct{ model, file string }

// A scale converts the model's indentation to the file's.
type scale struct {
	levels              []level // shallowest first
	modelStep, fileStep int     // the same step in depth, in columns
	tabs                bool    // the file indents with tabs
	verbatim            bool    // the model already writes as the file does
}

// newScale compares the old lines of r with the actual ones, and reports whether they nest alike.
func newScale(lines, actual []string, r request) (scale, bool) {
	var levels []level
	for i, line := range r.old {
		if !isBlank(line) {
			levels = append(levels, level{model: indentOf(line), file: indentOf(actual[i])})
		}
	}
	// Models often start quoting at the first word, so the first line may say nothing of depth.
	if !r.fromStart && len(levels) > 1 && levels[0].file != "" {
		if s, ok := fit(levels[1:], lines, r); ok && s.convert("") != levels[0].file {
			return s, s.levels[0].model != ""
		}
	}
	return fit(levels, lines, r)
}

// fit returns the scale for some levels, and reports whether the model and the file agree on which is deeper.
func fit(levels []level, lines []string, r request) (scale, bool) {
	sorted := slices.SortedFunc(slices.Values(levels), func(a, b level) int {
		return cmp.Or(width(a.model)-width(b.model), width(a.file)-width(b.file))
	})
	s := scale{levels: slices.Compact(sorted)}
	for i := 1; i < len(s.levels); i++ {
		model := width(s.levels[i].model) - width(s.levels[i-1].model)
		file := width(s.levels[i].file) - width(s.levels[i-1].file)
		if model <= 0 || file <= 0 {
			return s, false
		}
		// A step of one column is alignment, as in a block comment.
		if model > 1 && (s.modelStep == 0 || model < s.modelStep) {
			s.modelStep, s.fileStep = model, file
		}
	}
	step, tabs := styleOf(lines)
	deepest := s.levels[len(s.levels)-1].file
	s.tabs = strings.Contains(deepest, "\t") || deepest == "" && tabs
	// Lines that are not indented show nothing of the style, unless the file indents no lines at all.
	showsStyle := deepest != "" || step == 0
	differs := slices.ContainsFunc(s.levels, func(l level) bool { return l.model != l.file })
	s.verbatim = showsStyle && !differs
	if s.modelStep == 0 {
		s.modelStep = smallestStep(slices.Concat(r.old, r.new))
		s.fileStep = step
		if s.tabs {
			s.fileStep = tabWidth
		}
		if s.modelStep == 0 || s.fileStep == 0 {
			s.modelStep, s.fileStep = 1, 1
		}
	}
	return s, true
}

// convert measures indent from the nearest known level.
func (s scale) convert(indent string) string {
	if s.verbatim {
		return indent
	}
	w := width(indent)
	i, exact := slices.BinarySearchFunc(s.levels, w, func(l level, w int) int { return width(l.model) - w })
	if exact {
		return s.levels[i].file
	}
	from := s.levels[max(i-1, 0)]
	delta := w - width(from.model)
	scalesEvenly := delta*s.fileStep%s.modelStep == 0 && delta%2 == 0
	if scalesEvenly {
		delta = delta * s.fileStep / s.modelStep
	} else {
		// Whole steps are scaled. What is left over is alignment, and keeps its width.
		delta = delta/s.modelStep*s.fileStep + delta%s.modelStep
	}
	w = max(0, width(from.file)+delta)
	if s.tabs {
		return strings.Repeat("\t", w/tabWidth) + strings.Repeat(" ", w%tabWidth)
	}
	return strings.Repeat(" ", w)
}

// smallestStep returns the unit in which a few lines are indented, or 0 if they do not show it.
func smallestStep(lines []string) (step int) {
	var widths []int
	for _, line := range lines {
		if strings.HasPrefix(line, "\t") {
			return tabWidth
		}
		if !isBlank(line) {
			widths = append(widths, width(indentOf(line)))
		}
	}
	slices.Sort(widths)
	for i := 1; i < len(widths); i++ {
		d := widths[i] - widths[i-1]
		isStep := d > 1 && d <= tabWidth
		if isStep && (step == 0 || d < step) {
			step = d
		}
	}
	return step
}

// styleOf returns the most common step by which lines go deeper, or 0 if
// they never do, and whether most of the indented ones start with a tab.
func styleOf(lines []string) (step int, tabs bool) {
	var votes [2*tabWidth + 1]int
	previous := -1
	tabLead := 0 // how many more lines start with a tab than with a space
	for _, line := range lines {
		if isBlank(line) {
			continue
		}
		switch line[0] {
		case '\t':
			tabLead++
		case ' ':
			tabLead--
		}
		w := width(indentOf(line))
		if d := w - previous; previous >= 0 && d > 1 && d < len(votes) {
			votes[d]++
		}
		previous = w
	}
	return slices.Index(votes[:], slices.Max(votes[:])), tabLead > 0
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

// width returns the columns that an indentation takes up.
func width(indent string) int { return len(indent) + (tabWidth-1)*strings.Count(indent, "\t") }

func trimEnds(lines []string) []string {
	trimmed := make([]string, len(lines))
	for i, line := range lines {
		trimmed[i] = strings.TrimRight(line, blanks)
	}
	return trimmed
}
