package isolated

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
)

const (
	// maxSubject is where git's tools begin to cut.
	maxSubject = 72
	// maxBody is about a page of the summary.
	maxBody = 4000
)

var (
	// activeSubject matches the subjects that a rebase acts on, and those that would be a patch or a trailer in the body of a squash.
	activeSubject = regexp.MustCompile(`(?i)^(---|diff -|index: |(fixup|squash|amend)! |[\w-]+-by ?:)`)
)

// commitMessage makes a subject of a task's title, and a body of its worker's summary.
// Neither gives an order to git, a forge or a CI service.
func commitMessage(title, summary string) string {
	subject, _, _ := strings.Cut(text.OneLine(text.Printable(title)), ". ")
	subject = strings.TrimLeft(subject, "# ")
	if len(subject) > maxSubject {
		if i := strings.LastIndexByte(subject[:maxSubject], ' '); i > maxSubject/2 {
			subject = subject[:i]
		}
	}
	// A cut that cannot fall between words is marked, also if it was made in the title.
	cut := len(subject) > maxSubject || strings.HasSuffix(subject, "…") && !strings.Contains(subject, " ")
	subject = cmp.Or(strings.TrimRight(subject, ".,:;… "), "Make a change")
	if cut {
		subject = text.Clip(subject+"…", maxSubject)
	}
	if activeSubject.MatchString(subject) {
		subject = `"` + subject + `"`
	}
	body := quoteLines(text.Clip(text.Printable(summary), maxBody))
	return delivery.Disarm(strings.TrimSpace(capitalize(subject)+"\n\n"+body)) + "\n"
}

// joinMessages makes one message of several. The later subjects are quoted, since they become lines of the body.
func joinMessages(messages []string) string {
	parts := []string{messages[0]}
	for _, message := range messages[1:] {
		subject, body, _ := strings.Cut(message, "\n")
		parts = append(parts, quoteLines(subject)+body)
	}
	return strings.Join(parts, "\n")
}

// quoteLines quotes s as a mail would. Git knows a patch, a header or a trailer by the start of a line, so it finds none there.
func quoteLines(s string) string {
	var quoted strings.Builder
	for line := range strings.Lines(strings.TrimSpace(s)) {
		quoted.WriteString(strings.TrimSpace("> "+line) + "\n")
	}
	return quoted.String()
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
