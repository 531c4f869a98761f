// Package shellword writes words for a POSIX shell.
package shellword

import (
	"regexp"
	"strings"
)

var plain = regexp.MustCompile(`^[\w@./-]+$`)

// Quote returns text that a shell reads as the one word given. A plain name or path stays as it is.
func Quote(word string) string {
	if plain.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
