package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/fixture"
	"github.com/muster/muster/internal/ui"
)

func TestAskerRemembersAnswers(t *testing.T) {
	var screen strings.Builder
	q := newAsker(strings.NewReader("y\n\nA\n"), &screen, ui.NewProgress(&screen))
	var got []bool
	for _, command := range []string{"make", "make", "rm x\rls", "rm x\rls", "ls", "pwd", "rm x\rls"} {
		got = append(got, q.approve(t.Context(), muster.Approval{Agent: "code-1-1", Command: command}))
	}
	if diff := cmp.Diff([]bool{true, true, false, false, true, true, false}, got); diff != "" {
		t.Error(diff)
	}
	if n := strings.Count(screen.String(), "code-1-1 wants to run"); n != 3 {
		t.Errorf("asked %d times", n)
	}
	fixture.Contains(t, screen.String(), `"rm x\rls"`)
}
