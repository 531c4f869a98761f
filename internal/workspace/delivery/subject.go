package delivery

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
)

// activeSubject matches the subjects that a rebase acts on, and those that would be a patch or a trailer in the body of a squash.
var activeSubject = text.Regexp(`(?i)^(---|diff -|index: |(fixup|squash|amend)! |[\w-]+-by ?:)`)

// Subject makes a commit's subject of all of title. It gives no order to git, a forge or a CI service.
func Subject(title string) string {
	subject := strings.TrimLeft(text.OneLine(text.Printable(title)), "# ")
	subject = cmp.Or(strings.TrimRight(subject, ".,:; "), "Make a change")
	if activeSubject().MatchString(subject) {
		subject = `"` + subject + `"`
	}
	return Disarm(capitalize(subject))
}

// capitalize gives a capital to a plain first word, but not to a path or an identifier.
func capitalize(subject string) string {
	word, _, _ := strings.Cut(subject, " ")
	if strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) }) {
		return subject
	}
	first, size := utf8.DecodeRuneInString(subject)
	return string(unicode.ToUpper(first)) + subject[size:]
}
