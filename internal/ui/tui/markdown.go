package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	source "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	// maxProse is the longest line that is still easy to read.
	maxProse = 120
	// minColumn is the width at which nesting stops indenting, and a table becomes a list.
	minColumn = 8
	// columnGap is the space between the columns of a table.
	columnGap = 2
)

// markdown renders a model's text for a terminal. With noColour, code keeps its backticks.
func markdown(s string, width int, noColour bool) []string {
	r := renderer{source: []byte(clean(s)), noColour: noColour}
	parser := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough)).Parser()
	return r.blocks(parser.Parse(source.NewReader(r.source)), width, true)
}

type renderer struct {
	source   []byte
	noColour bool
}

func (r renderer) blocks(parent ast.Node, width int, spaced bool) (lines []string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		more := r.block(n, width)
		if spaced && len(lines) > 0 && len(more) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, more...)
	}
	return lines
}

func (r renderer) block(n ast.Node, width int) []string {
	switch n := n.(type) {
	case *ast.Heading:
		s := bold
		if n.Level == 1 {
			s = s.and(underline)
		}
		return wrap(r.inlines(n, s), min(width, maxProse))
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		lines := hardWrap(r.raw(n), width-2)
		for i, line := range lines {
			lines[i] = "  " + cyan.on(line)
		}
		return lines
	case *ast.HTMLBlock:
		raw := r.raw(n)
		if n.HasClosure() {
			raw += "\n" + strings.TrimRight(string(n.ClosureLine.Value(r.source)), "\n")
		}
		return wrap(raw, width)
	case *ast.ThematicBreak:
		return []string{faint.on(strings.Repeat("─", max(1, min(width, 40))))}
	case *ast.Blockquote:
		return r.nested(n, faint.on("│ "), faint.on("│ "), width, true)
	case *ast.List:
		return r.list(n, width)
	case *extast.Table:
		return r.table(n, width)
	}
	if !n.HasChildren() {
		return nil
	}
	return wrap(r.inlines(n, plain), min(width, maxProse))
}

func (r renderer) raw(n ast.Node) string {
	return strings.TrimRight(string(n.Lines().Value(r.source)), "\n")
}

// nested renders the children of n, with first before the first line and rest before the others.
func (r renderer) nested(n ast.Node, first, rest string, width int, spaced bool) []string {
	if width < minColumn {
		return r.blocks(n, width, spaced)
	}
	lines := r.blocks(n, width-ansi.StringWidth(first), spaced)
	if len(lines) == 0 {
		lines = []string{""}
	}
	return prefixed(first, rest, lines)
}

func (r renderer) list(n *ast.List, width int) (lines []string) {
	number := n.Start
	digits := len(fmt.Sprint(n.Start + n.ChildCount() - 1))
	for item := n.FirstChild(); item != nil; item = item.NextSibling() {
		mark := "• "
		if n.IsOrdered() {
			mark = fmt.Sprintf("%*d. ", digits, number)
			number++
		}
		if !n.IsTight && len(lines) > 0 {
			lines = append(lines, "")
		}
		indent := strings.Repeat(" ", ansi.StringWidth(mark))
		lines = append(lines, r.nested(item, mark, indent, width, !n.IsTight)...)
	}
	return lines
}

func (r renderer) inlines(parent ast.Node, s style) string {
	var b strings.Builder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		b.WriteString(r.inline(n, s))
	}
	return b.String()
}

func (r renderer) inline(n ast.Node, s style) string {
	switch n := n.(type) {
	case *ast.Text:
		value := n.Value(r.source)
		if !n.IsRaw() { // a reference can spell a control character, so it is cleaned again
			value = util.UnescapePunctuations(util.ResolveEntityNames(util.ResolveNumericReferences(value)))
		}
		t := s.on(strings.ReplaceAll(clean(string(value)), "\n", " "))
		if n.HardLineBreak() || n.SoftLineBreak() { // models mean their line breaks
			t += "\n"
		}
		return t
	case *ast.CodeSpan:
		if r.noColour {
			return "`" + r.inlines(n, s) + "`"
		}
		return r.inlines(n, s.and(cyan))
	case *ast.Emphasis:
		if n.Level > 1 {
			return r.inlines(n, s.and(bold))
		}
		return r.inlines(n, s.and(italic))
	case *extast.Strikethrough:
		return r.inlines(n, s.and(struck))
	case *ast.Link:
		return r.link(n, n.Destination, s)
	case *ast.Image:
		return r.link(n, n.Destination, s)
	case *ast.AutoLink:
		return s.and(underline).on(clean(string(n.Label(r.source))))
	case *ast.RawHTML:
		return s.on(string(n.Segments.Value(r.source)))
	}
	return r.inlines(n, s)
}

// link always shows the address, so that a label cannot hide it.
func (r renderer) link(n ast.Node, destination []byte, s style) string {
	label := r.inlines(n, s.and(underline))
	address := oneLine(string(destination))
	if address == "" || ansi.Strip(label) == address {
		return label
	}
	return label + " " + faint.on("("+address+")")
}

func (r renderer) table(n *extast.Table, width int) (lines []string) {
	rows := r.cells(n)
	widths, fits := columns(rows, width)
	if !fits && len(rows) > 1 {
		return tableAsList(rows[0], rows[1:], width)
	}
	rule := make([]string, len(widths))
	for i, w := range widths {
		rule[i] = faint.on(strings.Repeat("─", w))
	}
	for _, row := range slices.Insert(rows, 1, rule) {
		lines = append(lines, tableRow(row, widths, n.Alignments)...)
	}
	return lines
}

// cells renders a table's cells, row by row. The first row is the heading.
func (r renderer) cells(n *extast.Table) (rows [][]string) {
	for row := n.FirstChild(); row != nil; row = row.NextSibling() {
		s := plain
		if len(rows) == 0 {
			s = bold
		}
		cells := make([]string, len(n.Alignments))
		cell := row.FirstChild()
		for i := 0; i < len(cells) && cell != nil; i++ {
			cells[i] = r.inlines(cell, s)
			cell = cell.NextSibling()
		}
		rows = append(rows, cells)
	}
	return rows
}

// tableAsList gives each cell a line of its own, after its column's heading.
func tableAsList(heading []string, rows [][]string, width int) (lines []string) {
	for _, row := range rows {
		for i, cell := range row {
			lines = append(lines, wrap(heading[i]+": "+cell, width)...)
		}
		lines = append(lines, "")
	}
	return lines[:len(lines)-1]
}

// columns shares a width among a table's columns, by narrowing the widest. It reports whether they fit.
func columns(rows [][]string, width int) (widths []int, ok bool) {
	widths = make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(2, widths[i], min(ansi.StringWidth(cell), width))
		}
	}
	for limit := width; limit >= minColumn; limit-- {
		total := -columnGap
		for i := range widths {
			widths[i] = min(widths[i], limit)
			total += widths[i] + columnGap
		}
		if total <= width {
			return widths, true
		}
	}
	return widths, false
}

// tableRow wraps each cell within its column.
func tableRow(cells []string, widths []int, alignments []extast.Alignment) (lines []string) {
	wrapped := make([][]string, len(cells))
	height := 0
	for i, cell := range cells {
		wrapped[i] = wrap(cell, widths[i])
		height = max(height, len(wrapped[i]))
	}
	for y := range height {
		parts := make([]string, len(cells))
		for i, cell := range wrapped {
			if y < len(cell) {
				parts[i] = cell[y]
			}
			padding := strings.Repeat(" ", max(0, widths[i]-ansi.StringWidth(parts[i])))
			if i < len(alignments) && alignments[i] == extast.AlignRight {
				parts[i] = padding + parts[i]
			} else {
				parts[i] += padding
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(parts, strings.Repeat(" ", columnGap)), " "))
	}
	return lines
}
