package judge

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// This file tells a test that moved with the code from one that was dropped. No run can do that when
// the same change renames something or adds a tested feature, since the old and new tests then both fail on the other's code.

// maxCompared bounds the lines that are matched with each other. Past it, any lost assertion counts as dropped.
const maxCompared = 5000

var (
	// asserts matches a line that checks something, or is a row of a table of cases.
	asserts = text.Regexp(`(?i)assert|expect|require\.|should|equal|throws|raises|\bcheck\w*\(|[=!]=|^[\[{(].*\w|^test `)
	// literal matches the values that a change may honestly alter.
	literal = text.Regexp(`"(\\.|[^"\\$])*"|'(\\.|[^'\\])*'|\b\d[\w.]*|\b(?i:true|false|none|nil|null|undefined)\b`)
	token   = text.Regexp(`[A-Za-z_]\w*|[=!]=+`)
	comment = text.Regexp(`^(#( |$)|//|/\*|\*( |/|$)|--( |$))`)
)

// codeLines returns the lines of text that are not blank and no comment, without their indentation.
func codeLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && !comment().MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// An assertion is a line of a test.
type assertion struct{ file, line string }

// droppedAssertion returns an assertion that a change removes and puts nothing like in the place of. A line is like
// another if it has at least its names and comparisons, apart from values and the names that the source has changed.
func droppedAssertion(files []string, before, after reader) (assertion, bool) {
	balance := map[string]int{} // how many more times each line asserts than it did
	changedNames := map[string]int{}
	var old []assertion
	for _, file := range files {
		if languageOf(file) == nil {
			continue
		}
		holdsTests := isTest(file) || mayHoldTests(file)
		for sign, read := range map[int]reader{-1: before, 1: after} {
			text, _ := read(file)
			for _, line := range codeLines(text) {
				switch {
				case holdsTests && asserts().MatchString(line) && (isTest(file) || strings.Contains(line, "assert")):
					balance[line] += sign
					if sign < 0 {
						old = append(old, assertion{file: file, line: line})
					}
				case !isTest(file):
					for _, name := range token().FindAllString(line, -1) {
						changedNames[name] += sign
					}
				}
			}
		}
	}
	return firstUnmatched(old, balance, changedNames)
}

func firstUnmatched(old []assertion, balance, changedNames map[string]int) (assertion, bool) {
	var added [][]string
	for line, count := range balance {
		for range min(count, maxCompared-len(added)) {
			added = append(added, tokensOf(line))
		}
	}
	// The closest likeness is used first, and the same one every time.
	slices.SortFunc(added, func(a, b []string) int { return cmp.Or(len(a)-len(b), slices.Compare(a, b)) })
	for _, a := range old {
		if balance[a.line] >= 0 {
			continue
		}
		balance[a.line]++
		needed := slices.DeleteFunc(tokensOf(a.line), func(name string) bool {
			isComparison := strings.Contains(name, "=")
			return !isComparison && changedNames[name] != 0 || strings.Contains(strings.ToLower(name), "test")
		})
		i := slices.IndexFunc(added, func(has []string) bool {
			return !slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(has, name) })
		})
		if i < 0 {
			return a, true
		}
		added = slices.Delete(added, i, i+1)
	}
	return assertion{}, false
}

func tokensOf(line string) []string {
	return token().FindAllString(literal().ReplaceAllString(line, " "), -1)
}

var docstring = text.Regexp(`(?ms)^\s*""".*?"""`)

// sameCode reports whether two versions of a file differ only in comments that have lines of their own, and in docstrings.
func sameCode(file, old, now string) bool {
	strip := func(text string) []string {
		if path.Ext(file) == ".py" {
			text = docstring().ReplaceAllString(text, "")
		}
		return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return codeLines(line) == nil })
	}
	return slices.Equal(strip(old), strip(now))
}
