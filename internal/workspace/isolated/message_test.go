package isolated

import (
	"strings"
	"testing"
)

func TestCommitMessage(t *testing.T) {
	for title, want := range map[string]string{
		"add a flag. Then test it.":  "Add a flag",
		"io/ioutil must go":          "io/ioutil must go",
		"## Fix\x1b[2J it:":          "Fix it",
		"...":                        "Make a change",
		strings.Repeat("Word ", 100): strings.TrimSpace(strings.Repeat("Word ", 14)),
	} {
		if got := commitMessage(title, "Why."); got != want+"\n\nWhy.\n" {
			t.Errorf("%q: %q, want the subject %q", title, got, want)
		}
	}
}
