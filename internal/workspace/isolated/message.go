package isolated

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
)

const (
	// maxSubject is where git's tools begin to cut.
	maxSubject = 72
	// maxBody is about a page of the summary.
	maxBody = 4000
)

// commitMessage makes a subject of a task's title, and a body of its worker's summary.
func commitMessage(title, summary string) string {
	subject, _, _ := strings.Cut(text.OneLine(text.Printable(title)), ". ")
	subject = strings.TrimLeft(subject, "# ")
	if len(subject) > maxSubject {
		subject = subject[:text.RuneStart(subject, maxSubject)]
		if i := strings.LastIndexByte(subject, ' '); i > maxSubject/2 {
			subject = subject[:i]
		}
	}
	subject = cmp.Or(strings.TrimRight(subject, ".,:;… "), "Make a change")
	body := text.Clip(text.Printable(summary), maxBody)
	return strings.TrimSpace(capitalize(subject)+"\n\n"+body) + "\n"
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
