package items

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/text"
)

const (
	figures    = `[\d\s\p{Sc}\p{Zs}.,;:'%()*=+|-]*`
	totalWords = `((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtsumme|gesamtergebnis|итого|合計|合计|总计)`
	countWords = `(files?|items?|rows?|records?|entries|lines?|results?|matches)`
)

var (
	// totalRow matches a row of only figures and a word for their sum, such as "Total, 12" or "(3 rows)".
	totalRow = text.Regexp(`(?i)^` + figures + `(` + totalWords + figures + countWords + `?|\d ` + countWords + `( in total| total| found)?)` + figures + `$`)
	// remarkRow matches a comment, a heading, a title that ends in a colon, and a rule.
	remarkRow = text.Regexp(`^(#+( |$)|//)|:$|^[-=_*+| ]{3,}$`)
)

// An aside is an item that may only say something about the list, as a total or a comment does.
type aside struct {
	index, line int
	// closing says that it is a total if it ends the list. In lower case, that word may be a name from a program.
	closing bool
}

// addText is [collector.add] for a row that people or spreadsheets wrote, whose whole text is row.
func (c *collector) addText(line int, row, name string, values map[string]string, column string) error {
	index := len(c.items)
	err := c.add(line, name, values, column)
	if len(c.items) == index || len(c.items[index].Paths) > 0 {
		return err
	}
	row = trim(row)
	if totalRow().MatchString(row) {
		first, _ := utf8.DecodeRuneInString(row)
		c.asides = append(c.asides, aside{index: index, line: line, closing: !unicode.IsLower(first)})
	} else if remarkRow().MatchString(c.items[index].Name) {
		c.asides = append(c.asides, aside{index: index, line: line})
	}
	return err
}

// dropAsides removes all the asides of a list of files, and the totals that close any other list.
func (c *collector) dropAsides() {
	others := len(c.items) - len(c.asides)
	if len(c.asides) == 0 || others == 0 {
		return
	}
	files := 0
	for _, item := range c.items {
		if len(item.Paths) > 0 || looksLikePath(item.Name) {
			files++
		}
	}
	var dropped lineList
	for _, a := range slices.Backward(c.asides) {
		isLast := a.index == len(c.items)-len(dropped)-1
		if 2*files > others || a.closing && isLast {
			c.items[a.index].Name = ""
			dropped.add(a.line)
		}
	}
	c.items = slices.DeleteFunc(c.items, func(item batch.Item) bool { return item.Name == "" })
	slices.Reverse(dropped)
	c.blanks = slices.DeleteFunc(c.blanks, func(line int32) bool {
		_, found := slices.BinarySearch(dropped, line)
		return found
	})
	c.noteLines(dropped, "Skipped %s of the list with a total, a title or a comment (%s). In a JSON list, every row is an item.")
}

// markedFile is [project.file] for a name that may have Markdown's marks around it.
func (p *project) markedFile(s string) (string, bool) {
	file, ok := p.file(s)
	if ok || !strings.ContainsAny(s, " *[") {
		return file, ok
	}
	marked := trim(s)
	if b, ok := parseBullet(marked); ok {
		marked = b.text
	}
	plain := unmark(marked)
	if plain == trim(s) {
		return "", false
	}
	file, ok = p.file(plain)
	if link := linkTarget().FindStringSubmatch(marked); !ok && link != nil {
		return p.file(link[1])
	}
	return file, ok
}
