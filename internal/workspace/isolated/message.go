package isolated

import (
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
)

const (
	// maxSubject is where git's tools begin to cut.
	maxSubject = 72
	// maxBody is about a page of the summary.
	maxBody = 4000
)

// commitMessage makes a subject of a task's title, and a body of its worker's summary.
// Neither gives an order to git, a forge or a CI service. A subject that the submission brings is taken as it is.
func commitMessage(sub changeset.Submission) string {
	subject := sub.Subject
	if subject == "" {
		subject = delivery.Subject(shorten(sub.Title))
	}
	body := delivery.Disarm(quoteLines(text.Clip(text.Printable(sub.Summary), maxBody)))
	return strings.TrimSpace(subject+"\n\n"+body) + "\n"
}

// shorten returns as much of a title's first sentence as a subject should have.
func shorten(title string) string {
	subject, _, _ := strings.Cut(text.OneLine(text.Printable(title)), ". ")
	subject = strings.TrimLeft(subject, "# ")
	if len(subject) > maxSubject {
		if i := strings.LastIndexByte(subject[:maxSubject], ' '); i > maxSubject/2 {
			subject = subject[:i]
		}
	}
	// A cut that cannot fall between words is marked, also if it was made in the title.
	cut := len(subject) > maxSubject || strings.HasSuffix(subject, "…") && !strings.Contains(subject, " ")
	subject = strings.TrimRight(subject, ".,:;… ")
	if cut {
		subject = text.Clip(subject+"…", maxSubject)
	}
	return subject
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
