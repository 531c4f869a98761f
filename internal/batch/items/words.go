package items

import (
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/text"
)

// nameColumns are the columns that can give an item its name, in order of preference.
var nameColumns = []string{"item", "file", "path", "filepath", "filename"}

var braced = text.Regexp(`\$?\{[ \pL\pN_-]{1,64}\}`)

// templateWords returns the words in braces that could be placeholders, without shell variables.
func templateWords(templates []string) []string {
	var words []string
	for _, template := range templates {
		for _, match := range braced().FindAllString(template, -1) {
			isVariable := match[0] == '$'
			word := match[1 : len(match)-1]
			if !isVariable && fold(word) != "" {
				words = append(words, word)
			}
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// fold makes the spellings of one column equal: "Old Name", "old_name" and "oldName".
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// uses reports whether a template has a placeholder for the column.
func (l *loader) uses(column string) bool {
	column = fold(column)
	return slices.ContainsFunc(l.words, func(word string) bool { return fold(word) == column })
}
