package isolated

import (
	"strings"
	"testing"

	"github.com/muster/muster/changeset"
)

func TestCommitMessage(t *testing.T) {
	for title, want := range map[string]string{
		"add a flag. Then test it.":   "Add a flag",
		"io/ioutil must go":           "io/ioutil must go",
		"## Fix\x1b[2J it:":           "Fix it",
		"fixup! the last one":         `"fixup! the last one"`,
		"Signed-off-by: A":            `"Signed-off-by: A"`,
		"[Skip CI] closes o/r#1, @b":  `(Skip CI) closes o/r#\1, @\b`,
		"Send a[i] to me@example.com": "Send a[i] to me@example.com",
		strings.Repeat("語", 40):       strings.Repeat("語", 23) + "…",
		strings.Repeat("語", 24):       strings.Repeat("語", 24),
		"...":                         "Make a change",
		strings.Repeat("Word ", 100):  strings.TrimSpace(strings.Repeat("Word ", 14)),
	} {
		if got := commitMessage(changeset.Submission{Title: title, Summary: "Why."}); got != want+"\n\n> Why.\n" {
			t.Errorf("%q: %q, want the subject %q", title, got, want)
		}
	}
}

func TestALaterSubjectIsNoTrailer(t *testing.T) {
	got := joinMessages([]string{commitMessage(changeset.Submission{Title: "One", Summary: "Why."}), commitMessage(changeset.Submission{Title: "Reviewer: me"})})
	if want := "One\n\n> Why.\n\n> Reviewer: me\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
