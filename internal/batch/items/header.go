package items

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// The header is looked for only among the first rows, since a title above it is short.
const (
	headRows  = 20
	headBytes = 256 << 10
)

// unsplit is the separator of a table with one column, whose commas are text.
const unsplit = '\x1f'

var (
	// sepLine matches the first line with which Excel declares a separator, such as sep=;
	sepLine = text.Regexp(`^\s*"?(?i:sep)=([,;|:\t])"?[,;\t ]*\n`)
	// labelLike matches up to three words that could be the name of a column.
	labelLike = text.Regexp(`^[\pL_#][\pL\pN_()#%-]*( [\pL\pN_()#%-]+){0,2}$`)
)

// A table says how to read a list as CSV.
type table struct {
	comma   rune
	header  record
	known   int  // how many of its columns name items or are used by a template
	titled  bool // there are rows above the header
	unnamed bool // the header is the first row of data
}

// findTable looks for a header. Unless the list is declared to be a table,
// it takes a known column as proof, so that prose is never split at its commas.
func (l *loader) findTable(s string, declared bool) (best table, ok bool) {
	commas := ",;\t|"
	start := 0
	if m := sepLine().FindStringSubmatch(s); m != nil {
		commas = m[1]
		start = len(m[0])
		declared = true
	}
	var bestRows []record
	for _, comma := range commas {
		rows := firstRows(s, start, comma)
		if len(rows) == 0 {
			continue
		}
		t := l.pickHeader(rows)
		t.comma = comma
		if bestRows == nil || t.betterThan(best) {
			best = t
			bestRows = rows
		}
	}
	if bestRows == nil {
		// No row could be read, and readTable will say why.
		return table{comma: rune(commas[0]), header: record{cells: []string{"item"}, start: start}}, declared
	}
	if !declared && !l.proves(best, bestRows) {
		return best, false
	}
	if len(best.header.cells) == 1 {
		best.comma = unsplit
	}
	best.unnamed = best.known == 0 && slices.ContainsFunc(best.header.cells, l.namesFile)
	return best, true
}

// firstRows returns the rows in which to look for a header, without those that cannot be read.
func firstRows(s string, start int, comma rune) []record {
	var rows []record
	for r, err := range records(s[:min(len(s), headBytes)], start, comma) {
		if err == nil {
			rows = append(rows, r)
		}
		if len(rows) == headRows {
			break
		}
	}
	return rows
}

// betterThan prefers the table with more known columns, and then the one with more columns.
func (t table) betterThan(other table) bool {
	if t.known != other.known {
		return t.known > other.known
	}
	return len(t.header.cells) > len(other.header.cells)
}

// pickHeader returns the row with the most known columns, or else the first of the usual width.
func (l *loader) pickHeader(rows []record) table {
	usual := usualWidth(rows)
	at := slices.IndexFunc(rows, func(r record) bool { return r.width() >= usual })
	known := 0
	for i, r := range rows {
		n := l.knownColumns(r)
		// Under a plausible header, one cell that says "file" is data.
		underHeader := i > at && rows[at].isLabels() && rows[at].width() >= r.width()
		isData := underHeader && n == 1 && nameColumn(r.cells[:1]) < 0 && !slices.ContainsFunc(r.cells, l.uses)
		if n > known && !isData {
			at = i
			known = n
		}
		// A row that names a file of the project is data, so no header comes below it.
		if n == 0 && slices.ContainsFunc(r.cells, l.namesFile) {
			if i < at {
				at = 0
			}
			break
		}
	}
	return table{header: rows[at], known: known, titled: at > 0}
}

// usualWidth returns the width that most rows have, and the larger one in a tie.
func usualWidth(rows []record) int {
	counts := map[int]int{}
	usual := 0
	for _, r := range rows {
		w := r.width()
		counts[w]++
		if counts[w] > counts[usual] || counts[w] == counts[usual] && w > usual {
			usual = w
		}
	}
	return usual
}

// knownColumns counts the cells of r that name items or are used by a template.
func (l *loader) knownColumns(r record) (n int) {
	for _, cell := range r.cells {
		known := slices.Contains(nameColumns, fold(cell)) || l.uses(cell)
		if known && !l.namesFile(cell) {
			n++
		}
	}
	return n
}

// proves reports whether a list with no telling extension is the table t.
func (l *loader) proves(t table, rows []record) bool {
	headerAt := slices.IndexFunc(rows, func(r record) bool { return r.line == t.header.line })
	below := rows[headerAt+1:]
	fitting := 0 // how many of those have as many cells as the header
	for _, r := range below {
		if len(r.cells) >= t.header.width() && r.width() <= len(t.header.cells) {
			fitting++
		}
	}
	switch {
	case t.known > 1:
		return true
	case len(t.header.cells) == 1:
		fileFollows := len(below) > 0 && l.namesFile(below[0].cells[0])
		return t.known == 1 && (!t.titled || fileFollows)
	case t.known == 1 && nameColumn(t.header.cells) < 0:
		return 2*fitting >= len(below)
	case !t.header.isLabels() || 2*fitting <= len(below):
		return false
	case t.known == 0 && fitting == len(below) && !strings.Contains(strings.Join(t.header.cells, ""), " "):
		l.notef("Each whole line of the list is one item. If line %d is a header, use one of its columns, such as {%s}, or name the file .csv.",
			t.header.line, t.header.cells[0])
	}
	return t.known == 1
}

// isLabels reports whether all of r could be the names of columns.
func (r record) isLabels() bool {
	return !slices.ContainsFunc(r.cells, func(cell string) bool { return trim(cell) != "" && !labelLike().MatchString(trim(cell)) })
}
