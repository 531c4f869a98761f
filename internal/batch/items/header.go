package items

import (
	"regexp"
	"slices"
	"strings"
)

// The header is looked for among the first rows.
const (
	headRows  = 20
	headBytes = 256 << 10
)

// unsplit is the separator of a table with one column, whose commas are text.
const unsplit = '\x1f'

var (
	sepLine   = regexp.MustCompile(`^\s*"?(?i:sep)=([,;|:\t])"?[,;\t ]*\n`)
	labelLike = regexp.MustCompile(`^[\pL_#][\pL\pN_()#%-]*( [\pL\pN_()#%-]+){0,2}$`)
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
	commas, start := ",;\t|", 0
	if m := sepLine.FindStringSubmatch(s); m != nil {
		commas, start, declared = m[1], len(m[0]), true
	}
	var bestRows []record
	for _, comma := range commas {
		var rows []record
		for r, err := range records(s[:min(len(s), headBytes)], start, comma) {
			if err == nil {
				rows = append(rows, r)
			}
			if len(rows) == headRows {
				break
			}
		}
		if len(rows) == 0 {
			continue
		}
		t := l.pickHeader(rows)
		t.comma = comma
		if !ok || t.known > best.known || t.known == best.known && len(t.header.cells) > len(best.header.cells) {
			best, bestRows, ok = t, rows, true
		}
	}
	if !ok {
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

// pickHeader returns the row with the most known columns, or else the first of the usual width.
func (l *loader) pickHeader(rows []record) table {
	widths, usual := map[int]int{}, 0
	for _, r := range rows {
		w := r.width()
		if widths[w]++; widths[w] > widths[usual] || widths[w] == widths[usual] && w > usual {
			usual = w
		}
	}
	at := slices.IndexFunc(rows, func(r record) bool { return r.width() >= usual })
	known := 0
	for i, r := range rows {
		n := l.knownColumns(r)
		// Under a plausible header, one cell that says "file" is data.
		isData := i > at && n == 1 && rows[at].isLabels() && rows[at].width() >= r.width() && nameColumn(r.cells[:1]) < 0 &&
			!slices.ContainsFunc(r.cells, l.uses)
		if n > known && !isData {
			at, known = i, n
		}
		if slices.ContainsFunc(r.cells, l.namesFile) && n == 0 {
			if i < at {
				at = 0
			}
			break
		}
	}
	return table{header: rows[at], known: known, titled: at > 0}
}

func (l *loader) knownColumns(r record) (n int) {
	for _, cell := range r.cells {
		if (slices.Contains(nameColumns, fold(cell)) || l.uses(cell)) && !l.namesFile(cell) {
			n++
		}
	}
	return n
}

// proves reports whether a list with no telling extension is the table t.
func (l *loader) proves(t table, rows []record) bool {
	below := rows[slices.IndexFunc(rows, func(r record) bool { return r.line == t.header.line })+1:]
	fitting := 0
	for _, r := range below {
		if len(r.cells) >= t.header.width() && r.width() <= len(t.header.cells) {
			fitting++
		}
	}
	switch {
	case t.known > 1:
		return true
	case len(t.header.cells) == 1:
		return t.known == 1 && (!t.titled || len(below) > 0 && l.namesFile(below[0].cells[0]))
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
	return !slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" && !labelLike.MatchString(cell) })
}
