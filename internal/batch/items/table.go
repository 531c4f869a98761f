package items

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// A record is a row of a table that is not blank, with its cells trimmed unless they were in quotes.
type record struct {
	cells []string
	line  int
	start int // its offset in the list
}

// width counts the cells up to the last that holds anything.
func (r record) width() int {
	n := len(r.cells)
	for n > 0 && trim(r.cells[n-1]) == "" {
		n--
	}
	return n
}

func newCSV(s string, comma rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(s))
	r.Comma = comma
	r.FieldsPerRecord = -1 // any number
	// Trimming would swallow the empty cells between tabs.
	r.TrimLeadingSpace = comma != '\t'
	return r
}

// records yields the rows of s from an offset on.
func records(s string, start int, comma rune) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		r := newCSV(s[start:], comma)
		line := 1
		counted := 0 // the offset up to which lines have been counted
		for {
			from := start + int(r.InputOffset())
			cells, err := r.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			to := start + int(r.InputOffset())
			raw := strings.TrimLeft(s[from:to], "\n")
			from = to - len(raw)
			line += strings.Count(s[counted:from], "\n")
			counted = from
			if err == nil {
				trimUnquoted(r, raw, cells)
			} else {
				cells, err = looseRow(strings.TrimSuffix(raw, "\n"), comma)
			}
			if err != nil {
				err = fmt.Errorf(`line %d has a quote that does not close its cell; put the whole cell in quotes, and write a quote inside it as ""`, line)
			}
			row := record{cells: cells, line: line, start: from}
			if err == nil && row.width() == 0 {
				continue
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// trimUnquoted trims the cells that r has just read from raw. Spaces inside quotes belong to the value.
func trimUnquoted(r *csv.Reader, raw string, cells []string) {
	var lines []string
	for i, cell := range cells {
		if trim(cell) == cell {
			continue
		}
		if lines == nil {
			lines = strings.Split(raw, "\n")
		}
		first, _ := r.FieldPos(0)
		line, column := r.FieldPos(i)
		if !strings.HasPrefix(lines[line-first][column-1:], `"`) {
			cells[i] = trim(cell)
		}
	}
}

// readRow returns the cells of raw, which is one row.
func readRow(raw string, comma rune, lazyQuotes bool) ([]string, error) {
	r := newCSV(raw, comma)
	r.LazyQuotes = lazyQuotes
	cells, err := r.Read()
	if err == nil {
		trimUnquoted(r, raw, cells)
	}
	return cells, err
}

var paddedQuote = text.Regexp(`" +([,;|\t]|$)`)

// looseRow reads a row typed by hand: with padding after a quote, or quotes inside a cell.
// It refuses an open quote, which would swallow the rows below.
func looseRow(raw string, comma rune) ([]string, error) {
	tight := paddedQuote().ReplaceAllString(raw, `"$1`)
	cells, err := readRow(tight, comma, false)
	switch {
	case err == nil || strings.Contains(raw, "\n"):
		return cells, err
	case errors.Is(err, csv.ErrBareQuote):
		return readRow(raw, comma, true)
	case (comma == '\t' || comma == unsplit) && strings.Count(raw, `"`)%2 == 0:
		cells = strings.Split(raw, string(comma))
		for i := range cells {
			cells[i] = trim(cells[i])
		}
		return cells, nil
	}
	return cells, err
}

func (c *collector) readTable(s string, t table) error {
	columns, key, err := c.columns(t)
	if err != nil {
		return err
	}
	var short lineList // the rows that lack cells
	for r, err := range records(s, t.header.start, t.comma) {
		switch {
		case err != nil:
			return err
		case !t.unnamed && (r.line == t.header.line || slices.Equal(r.cells, t.header.cells)):
			continue
		case !t.unnamed && r.width() > t.header.width():
			return fmt.Errorf("line %d has %d cells, but the header on line %d has %d; put quotes around a value that holds %q, or name the column",
				r.line, r.width(), t.header.line, t.header.width(), t.comma)
		case !t.unnamed && len(r.cells) < t.header.width() && !totalRow().MatchString(strings.Join(r.cells, " ")):
			short.add(r.line)
		}
		values := map[string]string{}
		for i, column := range columns {
			values[column] = ""
			if i < len(r.cells) {
				values[column] = r.cells[i]
			}
		}
		delete(values, "")
		if err := c.addText(r.line, strings.Join(r.cells, " "), values[columns[key]], values, columns[key]); err != nil {
			return err
		}
	}
	c.noteLines(short, "The list has %s with fewer cells than its header (%s). The missing ones are empty.")
	return nil
}

// columns returns the names of t's columns, "" for those to leave out, and which one names the item.
func (c *collector) columns(t table) (columns []string, key int, err error) {
	cells := t.header.cells
	columns = make([]string, len(cells))
	if t.unnamed {
		key = slices.IndexFunc(cells, c.namesFile)
		columns[key] = "item"
		if t.header.width() > 1 {
			c.notef("The list has no header, so only its column of files is read. Add a header to use the others.")
		}
		return columns, key, nil
	}
	seen := map[string]bool{}
	for i, cell := range cells {
		if name := fold(cell); !seen[name] || name == "" {
			seen[name] = true
			columns[i] = text.OneLine(cell)
		} else if c.uses(cell) || slices.Contains(nameColumns, name) {
			return nil, 0, fmt.Errorf("line %d has two columns named %q; rename one", t.header.line, cell)
		}
	}
	key = nameColumn(columns)
	if key < 0 {
		key = slices.IndexFunc(columns, func(column string) bool { return column != "" })
	}
	if t.known == 0 || t.titled {
		c.notef("Line %d of the list is read as its header (%s). Items start below it.", t.header.line, text.Clip(text.List(columns), maxShownColumns))
	}
	return columns, key, nil
}
