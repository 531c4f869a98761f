package text

import (
	"fmt"
	"strings"
)

// maxChoices keeps an error readable when there are hundreds of names.
const maxChoices = 30

// Choices returns the end of an error about an unknown word: the nearest option, if any, and the accepted ones.
func Choices(word string, options []string) string {
	if len(options) == 0 {
		return "there are none"
	}
	list := "accepted: " + listFirst(options, maxChoices)
	if near := Closest(word, options); near != "" {
		return fmt.Sprintf("did you mean %q? (%s)", near, list)
	}
	return list
}

// Count writes a number with its noun, which takes an s in the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List names the first few of items.
func List(items []string) string {
	const most = 10 // about what fits on a line
	return listFirst(items, most)
}

func listFirst(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
