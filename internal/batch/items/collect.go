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

// A collector turns the rows of a list into items.
type collector struct {
	*loader
	ctx      context.Context
	items    []batch.Item
	rows     int
	seen     map[[sha256.Size]byte]bool
	wanted   map[string][]string // the templates' spellings of each folded column
	present  map[string]bool     // the spellings whose column some row has
	repeats  []string            // the line numbers of rows that came before
	nameless []string            // the line numbers of rows with an empty name
}

func newCollector(ctx context.Context, l *loader) *collector {
	c := &collector{
		loader:  l,
		ctx:     ctx,
		seen:    map[[sha256.Size]byte]bool{},
		wanted:  map[string][]string{},
		present: map[string]bool{},
	}
	for _, word := range l.words {
		if word != "item" {
			c.wanted[fold(word)] = append(c.wanted[fold(word)], word)
		}
	}
	return c
}

// add takes a row that has the given name. It keeps values, whose key for that name is column.
func (c *collector) add(line int, name string, values map[string]string, column string) error {
	c.rows++
	if c.rows > maxItems {
		return errTooMany
	}
	item := batch.Item{Name: trim(name), Values: values}
	if file, ok := c.file(name); ok {
		item.Name = file
		item.Paths = []string{file}
	} else if item.Name == "" {
		c.nameless = append(c.nameless, strconv.Itoa(line))
		return nil
	}
	if values != nil {
		values[column] = item.Name
	}
	if strings.Contains(item.Name, "\x00") {
		return nulError(line)
	}
	row := []byte(item.Name) // all that the row says, to tell whether it came before
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		if strings.Contains(value, "\x00") {
			return nulError(line)
		}
		if value != "" {
			row = append(row, "\x00"+key+"\x00"+value...)
		}
		for _, word := range c.wanted[fold(key)] {
			if _, ok := values[word]; !ok {
				values[word] = value
			}
			c.present[word] = true
		}
	}
	delete(values, "item")
	if sum := sha256.Sum256(row); c.seen[sum] {
		c.repeats = append(c.repeats, strconv.Itoa(line))
	} else {
		c.seen[sum] = true
		c.items = append(c.items, item)
	}
	return c.ctx.Err()
}

// finish gives every item the columns in use and a name of its own, and reports what was dropped.
func (c *collector) finish() []batch.Item {
	c.noteLines(c.repeats, "Dropped %s of the list that came twice (%s).")
	c.noteLines(c.nameless, "Skipped %s of the list in which the item's name is empty (%s).")
	c.noteMissing()
	uses := make(map[string]int, len(c.items))
	for _, item := range c.items {
		uses[item.Name] = 0
	}
	for i := range c.items {
		item := &c.items[i]
		for word := range c.present {
			setValue(item, word, item.Values[word])
		}
		plain := item.Name
		uses[plain]++
		if uses[plain] == 1 {
			continue
		}
		setValue(item, "item", plain)
		for {
			item.Name = fmt.Sprintf("%s (%d)", plain, uses[plain])
			if _, taken := uses[item.Name]; !taken {
				break
			}
			uses[plain]++
		}
	}
	return c.items
}

func setValue(item *batch.Item, name, value string) {
	if item.Values == nil {
		item.Values = map[string]string{}
	}
	item.Values[name] = value
}

// noteLines adds a notice whose format takes a count of rows and their line numbers.
func (c *collector) noteLines(lines []string, format string) {
	if len(lines) > 0 {
		c.notef(format, text.Count(len(lines), "row"), "line "+text.List(lines))
	}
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
