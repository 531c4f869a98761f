package items

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// A record is a row of a table that is not blank, with its cells trimmed.
type record struct {
	cells []string
	line  int
	start int // its offset in the list
}

// width counts the cells up to the last that holds anything.
func (r record) width() int {
	n := len(r.cells)
	for n > 0 && r.cells[n-1] == "" {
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
			if err != nil {
				cells, err = looseRow(strings.TrimSuffix(raw, "\n"), comma)
			}
			if err != nil {
				err = fmt.Errorf(`line %d has a quote that does not close its cell; put the whole cell in quotes, and write a quote inside it as ""`, line)
			}
			for i := range cells {
				cells[i] = trim(cells[i])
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

var paddedQuote = text.Regexp(`" +([,;|\t]|$)`)

// looseRow reads a row typed by hand: with padding after a quote, or quotes inside a cell.
// It refuses an open quote, which would swallow the rows below.
func looseRow(raw string, comma rune) ([]string, error) {
	tight := paddedQuote().ReplaceAllString(raw, `"$1`)
	cells, err := newCSV(tight, comma).Read()
	switch {
	case err == nil || strings.Contains(raw, "\n"):
		return cells, err
	case errors.Is(err, csv.ErrBareQuote):
		r := newCSV(raw, comma)
		r.LazyQuotes = true
		return r.Read()
	case (comma == '\t' || comma == unsplit) && strings.Count(raw, `"`)%2 == 0:
		return strings.Split(raw, string(comma)), nil
	}
	return cells, err
}

func (c *collector) readTable(s string, t table) error {
	columns, key, err := c.columns(t)
	if err != nil {
		return err
	}
	var short []string // the line numbers of rows that lack cells
	for r, err := range records(s, t.header.start, t.comma) {
		switch {
		case err != nil:
			return err
		case !t.unnamed && (r.line == t.header.line || slices.Equal(r.cells, t.header.cells)):
			continue
		case !t.unnamed && r.width() > t.header.width():
			return fmt.Errorf("line %d has %d cells, but the header on line %d has %d; put quotes around a value that holds %q, or name the column",
				r.line, r.width(), t.header.line, t.header.width(), t.comma)
		case !t.unnamed && len(r.cells) < t.header.width():
			short = append(short, strconv.Itoa(r.line))
		}
		values := map[string]string{}
		for i, cell := range r.cells[:min(len(r.cells), len(columns))] {
			if columns[i] != "" {
				values[columns[i]] = cell
			}
		}
		if err := c.add(r.line, values[columns[key]], values, columns[key]); err != nil {
			return err
		}
	}
	c.noteLines(short, "The list has %s with fewer cells than its header (%s). The missing ones are empty.")
	for _, column := range columns {
		if column != "" && column != "item" && c.uses(column) {
			c.present[column] = true
			for _, word := range c.wanted[fold(column)] {
				c.present[word] = true
			}
		}
	}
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
		c.notef("Line %d of the list is read as its header (%s). Items start below it.", t.header.line, text.Clip(text.List(columns), 200))
	}
	return columns, key, nil
}
