package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAskerRemembersRulesAndAll(t *testing.T) {
	var screen strings.Builder
	q := newAsker(strings.NewReader("y\n\nr\nA\n"), &screen)
	var got []bool
	for _, command := range []string{"make", "rm x\rls", "go test a", "go test b", "ls", "pwd"} {
		rule := "bash(" + strings.Fields(command)[0] + " *)"
		got = append(got, q.approve(t.Context(), app.Approval{Agent: "code-1-1", Command: command, Rules: []string{rule}}))
	}
	if diff := cmp.Diff([]bool{true, false, true, true, true, true}, got); diff != "" {
		t.Error(diff)
	}
	if n := strings.Count(screen.String(), "code-1-1 wants to run"); n != 4 {
		t.Errorf("asked %d times", n)
	}
	fixture.Contains(t, screen.String(), `"rm x\rls"`)
}

func TestQuestionsWithoutAScreen(t *testing.T) {
	var out strings.Builder
	q := newAsker(strings.NewReader("r\nYES\nSplit It\n"), &out)
	if q.approve(t.Context(), app.Approval{Agent: "a", Command: "x\ny", Reason: "why"}) {
		t.Error("a rule that was not offered allowed the command")
	}
	if !q.allowWeakening(t.Context(), "what", "-a\n+b\n") {
		t.Error("a yes did not allow the change")
	}
	if answer := q.choose(t.Context(), planQuestion(), "plan? "); answer.Choice != "" || answer.Text != "Split It" {
		t.Errorf("got %+v", answer)
	}
	want := "\na wants to run this, and why:\n    x\n    y\nAllow it? [y]es, [N]o, [a]ll commands in this run: " +
		"\nwhat\n    -a\n    +b\nIs that what you asked for? [y]es, [N]o: plan? "
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}
