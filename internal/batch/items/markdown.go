package items

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
)

// RemarkColumn is the item's value that has what a bullet says after its file.
const RemarkColumn = "bullet's remark"

var (
	bulletMark = text.Regexp(`^([ \t]*)(?:[-*+•◦▪–]|\d{1,7}[.)])(?:[ \t\p{Zs}]+|$)(?:\[([ xX])\](?:[ \t]+|$))?`)
	// wrapped matches text that is all bold, all code or all one link.
	wrapped    = text.Regexp("^(?:\\*\\*([^*]+)\\*\\*|`([^`]+)`|\\[(.+)\\]\\([^ ]*\\))$")
	linkTarget = text.Regexp(`^\[.+\]\(([^ ]+)\)$`)
	// remarked matches code, bold text, a link, or a word before a colon or a dash, and the remark that follows it.
	remarked = text.Regexp("^(?:(`[^`]+`|\\*\\*[^*]+\\*\\*|\\[.+?\\]\\([^ )]*\\))(?:\\s*[:,]|\\s+[-–—]+\\s)?|(\\S+?)(?::|\\s+[-–—]+)\\s)(.+)$")
	// tableRule matches the row under the header of a Markdown table.
	tableRule = text.Regexp(`(?m)^ *\|?( *:?-+:? *\|)+( *:?-+:? *)? *$`)
	yamlKey   = text.Regexp(`^[\w-]+:( |$)`)
)

// A bullet is the first line of an entry in a Markdown list.
type bullet struct {
	indent int
	ticked bool
	text   string
}

func parseBullet(line string) (bullet, bool) {
	m := bulletMark().FindStringSubmatch(line)
	if m == nil || remarkRow().MatchString(strings.TrimRight(line, ":")) { // "* * *" is a rule
		return bullet{}, false
	}
	return bullet{indent: len(m[1]), ticked: strings.EqualFold(m[2], "x"), text: trim(line[len(m[0]):])}, true
}

// unmark removes the marks that enclose the whole of s.
func unmark(s string) string {
	for {
		m := wrapped().FindStringSubmatch(s)
		if m == nil {
			return s
		}
		s = m[1] + m[2] + m[3]
	}
}

// remarkedFile splits the text of a bullet that begins with a file of the project and goes on.
func (p *project) remarkedFile(s string) (file, remark string, ok bool) {
	m := remarked().FindStringSubmatch(s)
	if m == nil {
		return "", "", false
	}
	file, ok = p.markedFile(m[1] + m[2])
	return file, trim(m[3]), ok
}

// isBulleted reports whether a list is written as Markdown's or YAML's bullets. It goes by its beginning.
func (c *collector) isBulleted(s, ext string) bool {
	if tableRule().MatchString(s[:min(len(s), headBytes)]) {
		return false
	}
	declared := ext == ".md" || ext == ".markdown"
	bullets := 0
	others := 0
	for line := range strings.SplitSeq(s[:min(len(s), headBytes)], "\n") {
		b, ok := parseBullet(line)
		switch {
		case ok && b.text != "" && !c.namesFile(line):
			_, _, isRemarked := c.remarkedFile(b.text)
			if declared || isRemarked || c.namesFile(unmark(b.text)) {
				return true
			}
			bullets++
		case trim(line) != "" && indentOf(line) == 0 && !remarkRow().MatchString(trim(line)):
			others++
		}
	}
	return bullets > others
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// An entry is a bullet with the lines that are indented below it.
type entry struct {
	bullet
	line    int
	isFile  bool
	details []string
	// remark is what followed the file, which is then all of the bullet's text.
	remark string
}

// A bulletReader takes the lines of a bulleted list one by one.
type bulletReader struct {
	*collector
	open          entry // its line is 0 between entries
	prose, ticked lineList
}

// readBullets takes each bullet as an item, together with what is indented below it. A bullet that names
// a file is an item at any depth, and the one above it is then only a heading.
func (c *collector) readBullets(s, ext string) error {
	r := bulletReader{collector: c}
	n := 0
	for line := range strings.SplitSeq(s, "\n") {
		n++
		b, _ := parseBullet(line)
		if (ext == ".yaml" || ext == ".yml") && yamlKey().MatchString(b.text) {
			return fmt.Errorf("line %d is a YAML mapping, which is not read as columns; save the list as JSON or CSV", n)
		}
		if err := r.take(n, line); err != nil {
			return err
		}
	}
	err := r.closeEntry()
	c.noteLines(r.prose, "Skipped %s of text around the list's bullets (%s).")
	c.noteLines(r.ticked, "Skipped %s of the list with a ticked box (%s).")
	return err
}

func (r *bulletReader) take(n int, line string) error {
	if trim(line) == "" {
		return nil
	}
	b, isBullet := parseBullet(line)
	if !isBullet {
		b = bullet{indent: indentOf(line), text: trim(line)}
	}
	_, isFile := r.markedFile(b.text)
	remark := ""
	if file, rest, ok := r.remarkedFile(b.text); ok && isBullet && !isFile {
		b.text = file
		remark = rest
		isFile = true
	}
	isBelow := r.open.line > 0 && b.indent > r.open.indent
	switch {
	case isBelow && !isFile && r.open.isFile && r.open.remark == "":
		r.prose.add(n)
		return nil
	case isBelow && !isFile:
		r.open.details = append(r.open.details, line[r.open.indent:])
		return nil
	case isBelow && !r.open.isFile:
		r.prose.add(r.open.line)
		r.open = entry{}
	}
	err := r.closeEntry()
	if isBullet || isFile {
		r.open = entry{bullet: b, line: n, isFile: isFile, remark: remark}
	} else {
		r.prose.add(n)
	}
	return err
}

func (r *bulletReader) closeEntry() error {
	e := r.open
	r.open = entry{}
	switch {
	case e.line == 0:
		return nil
	case e.ticked:
		r.ticked.add(e.line)
		return nil
	case e.remark != "":
		remark := trim(e.remark + "\n" + strings.Join(e.details, "\n"))
		return r.add(e.line, e.text, map[string]string{RemarkColumn: remark}, "item")
	case strings.HasPrefix(e.text, "`"): // a link that names no file keeps its address
		e.text = unmark(e.text)
	}
	name := trim(e.text + "\n" + strings.Join(e.details, "\n"))
	return r.addText(e.line, name, name, nil, "")
}

// onlyMarkdownTable blanks all but the rows of a list that has a Markdown table, and reports whether it has one.
func (c *collector) onlyMarkdownTable(s string) (string, bool) {
	rule := tableRule().FindString(s[:min(len(s), headBytes)])
	if rule == "" {
		return s, false
	}
	var rows strings.Builder
	var prose lineList
	n := 0
	for line := range strings.SplitSeq(s, "\n") {
		n++
		switch {
		case trim(line) == "" || tableRule().MatchString(line):
		case strings.Contains(line, "|"):
			rows.WriteString(tableRow(line))
		default:
			prose.add(n)
		}
		rows.WriteString("\n")
	}
	c.noteLines(prose, "Skipped %s of text around the list's table (%s).")
	return rows.String(), true
}

// tableRow returns a row of a Markdown table as CSV.
func tableRow(line string) string {
	const escapedBar = "\x00" // no text that was decoded has one
	line = strings.ReplaceAll(trim(line), `\|`, escapedBar)
	cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), "|")
	for i, cell := range cells {
		cell = strings.ReplaceAll(trim(cell), escapedBar, "|")
		if !strings.HasPrefix(cell, "[") { // a link keeps its address
			cell = unmark(cell)
		}
		cells[i] = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
	}
	return strings.Join(cells, ",")
}
