package delivery

import (
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/gitstore"
)

func TestMessageFollowsTheProjectsStyle(t *testing.T) {
	step := Step{
		Step:  gitstore.Step{Message: "Fix the retry\n\n> It waits now.\n>\n> Signed-off-by: nobody\n"},
		Files: []changeset.FileChange{{Path: "net/http/retry.go", Added: 1}},
	}
	const body = "\n\nIt waits now.\n\n> Signed-off-by: nobody\n\nThe request was: close #\\12 (skip ci)\n"
	for recent, want := range map[string]string{
		"Add a flag":           "Fix the retry",
		"add a flag.":          "fix the retry.",
		"feat: add a flag":     "fix: fix the retry",
		"feat(cli): Add a few": "fix(http): Fix the retry",
		"cmd/go: add a flag":   "http: fix the retry",
		"[cli] Add a flag":     "[http] Fix the retry",
		"AB-1: Add a flag":     "AB-7: Fix the retry",
	} {
		got := styleOf([]string{recent, "Start", recent}).message(step, "close #12 [skip ci]", "work/AB-7-retry")
		if got != want+body {
			t.Errorf("after %q, the message is %q", recent, got)
		}
	}
}
