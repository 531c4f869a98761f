package items

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/text"
)

// maxShownName keeps an item that is a whole paragraph from filling a message.
const maxShownName = 80

// A rowHash stands for all that a row says, to tell whether it came before.
type rowHash [sha256.Size / 2]byte

// A collector turns the rows of a list into items.
type collector struct {
	*loader
	ctx    context.Context
	items  []batch.Item
	rows   int
	seen   map[rowHash]bool
	wanted map[string][]string // the templates' spellings of each folded column
	// present has the spellings whose column some row has, and lacking the first line that does not have each.
	present map[string]bool
	lacking map[string]int
	asides  []aside
	// These are the rows that came before, that have no name, and that have an empty value in use.
	repeats, nameless, blanks lineList
}

// A lineList has the numbers of the lines that a notice is about.
type lineList []int32

func (l *lineList) add(line int) { *l = append(*l, int32(line)) } //nolint:gosec // a list has at most maxListBytes lines

func newCollector(ctx context.Context, l *loader) *collector {
	c := &collector{
		loader:  l,
		ctx:     ctx,
		seen:    map[rowHash]bool{},
		wanted:  map[string][]string{},
		present: map[string]bool{},
		lacking: map[string]int{},
	}
	for _, word := range l.words {
		if word != "item" {
			c.wanted[fold(word)] = append(c.wanted[fold(word)], word)
		}
	}
	return c
}

// add takes a row that has the given name. It changes values, whose key for that name is column.
func (c *collector) add(line int, name string, values map[string]string, column string) error {
	c.rows++
	if c.rows > maxItems {
		return errTooMany
	}
	var item batch.Item
	if file, ok := c.markedFile(name); ok {
		name = file
		item = batch.Item{Name: file, Paths: []string{file}}
	} else {
		item.Name = strings.Clone(trim(name)) // or it would keep its whole row in memory
	}
	if item.Name == "" {
		c.nameless.add(line)
		return nil
	}
	if values == nil {
		values = map[string]string{}
	} else {
		values[column] = name
	}
	values["item"] = name
	hash, ok := hashRow(values)
	if !ok {
		return nulError(line)
	}
	if c.seen[hash] {
		c.repeats.add(line)
		return nil
	}
	c.seen[hash] = true
	c.addSpellings(line, values)
	if name == item.Name { // otherwise {item} keeps the spaces around it
		delete(values, "item")
	}
	item.Row = batch.NewRow(values)
	c.items = append(c.items, item)
	return c.ctx.Err()
}

// hashRow reports false if the row holds a NUL character.
func hashRow(values map[string]string) (rowHash, bool) {
	var row []byte
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		if strings.Contains(key, "\x00") || strings.Contains(value, "\x00") {
			return rowHash{}, false
		}
		if value != "" {
			row = append(row, "\x00"+key+"\x00"+value...)
		}
	}
	sum := sha256.Sum256(row)
	return rowHash(sum[:]), true
}

// addSpellings gives a row's values the names by which the templates call them, and notes those that are missing.
func (c *collector) addSpellings(line int, values map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		for _, word := range c.wanted[fold(key)] {
			if _, ok := values[word]; !ok {
				values[word] = values[key]
			}
		}
	}
	hasBlank := false
	for _, word := range c.words {
		value, ok := values[word]
		if ok {
			c.present[word] = true
			hasBlank = hasBlank || value == ""
		} else if c.lacking[word] == 0 {
			c.lacking[word] = line
		}
	}
	if hasBlank {
		c.blanks.add(line)
	}
}

// finish gives every item a name of its own, and reports what was dropped.
func (c *collector) finish() ([]batch.Item, error) {
	for _, word := range c.words {
		if line := c.lacking[word]; line > 0 && c.present[word] {
			return nil, fmt.Errorf(`line %d has no %q, which other rows have and {%[2]s} needs; add it, with the value "" if it is meant to be empty`, line, word)
		}
	}
	c.seen = nil
	c.dropAsides()
	c.noteLines(c.repeats, "Dropped %s of the list that came twice (%s).")
	c.noteLines(c.nameless, "Skipped %s of the list in which the item's name is empty (%s).")
	c.noteLines(c.blanks, "The list has %s in which the value of a placeholder is empty (%s).")
	c.noteMissing()
	numberNamesakes(c.items)
	return c.items, nil
}

// numberNamesakes adds a number to each name that an earlier item has. {item} stays as it was.
func numberNamesakes(items []batch.Item) {
	uses := make(map[string]int, len(items))
	for _, item := range items {
		uses[item.Name] = 0
	}
	for i := range items {
		item := &items[i]
		plain := item.Name
		uses[plain]++
		if uses[plain] == 1 {
			continue
		}
		item.Row = batch.NewRow(item.Placeholders())
		for {
			item.Name = fmt.Sprintf("%s (%d)", plain, uses[plain])
			if _, taken := uses[item.Name]; !taken {
				break
			}
			uses[plain]++
		}
	}
}

// noteLines adds a notice whose format takes a count of rows and their line numbers.
func (c *collector) noteLines(lines lineList, format string) {
	if len(lines) == 0 {
		return
	}
	numbers := make([]string, len(lines))
	for i, line := range lines {
		numbers[i] = strconv.Itoa(int(line))
	}
	c.notef(format, text.Count(len(lines), "row"), "line "+text.List(numbers))
}

// noteMissing names the items of a list of files that are not files: typos, titles or deleted ones.
func (c *collector) noteMissing() {
	var missing []string
	pathLike := 0
	for _, item := range c.items {
		if len(item.Paths) > 0 {
			continue
		}
		missing = append(missing, text.Clip(item.Name, maxShownName))
		if looksLikePath(item.Name) {
			pathLike++
		}
	}
	n := len(missing)
	isListOfFiles := n < len(c.items) || pathLike == n
	if n > 0 && isListOfFiles {
		c.notef("The project has no file for %s of the list: %s", text.Count(n, "item"), text.OneLine(text.List(missing)))
	}
}

func looksLikePath(name string) bool {
	hasFolder := strings.ContainsAny(name, `/\`)
	hasExtension := len(path.Ext(name)) > 1
	return hasFolder && hasExtension && !strings.ContainsAny(name, " :")
}

// nameColumn returns the index of the column that names an item, or -1 if none is meant for it.
func nameColumn(columns []string) int {
	for _, name := range nameColumns {
		if i := slices.IndexFunc(columns, func(column string) bool { return fold(column) == name }); i >= 0 {
			return i
		}
	}
	return -1
}
