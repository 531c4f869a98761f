package app_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/ui"
)

func (tr *trial) closingLines() string {
	var b strings.Builder
	ui.PrintResult(&b, tr.result)
	return b.String()
}

func TestABlockedTaskFailsAndItsDependentsDoNotStart(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO": stubborn(s.Use(s.Todos(s.Todo("a"), s.Todo("b", "a")), s.Task("code", "A", "todo", "a"), s.Task("code", "B", "todo", "b"))),
		"A":  {s.Use(s.Write("half.txt", "half")), s.Say("BLOCKED: the schema is missing")},
	}}).run(t).want("incomplete none [a:failed b:pending] []")
	tr.wantRequests("B", 0)
	fixture.Contains(t, tr.heard("GO"), "the schema is missing")
	fixture.Contains(t, tr.result.Agents[1].Reason, "the schema is missing")
}

func TestOnlyAReplyThatStartsWithBlockedGivesUp(t *testing.T) {
	for reply, want := range map[string]string{
		"BLOCKED":                        "incomplete",
		"**BLOCKED**: no key":            "incomplete",
		"\n## BLOCKED\nThere is no key.": "incomplete",
		"BLOCKED — no key":               "incomplete",
		"BLOCKED_HOSTS is in hosts.go":   "done",
		"Blocked users get a 403.":       "done",
		"The state is BLOCKED.":          "done",
	} {
		(&trial{yaml: "agent: explore", parts: s.Parts{"GO": says(reply)}}).run(t).want(want + " none [] []")
	}
}

func TestAWriterThatOnlyPrintsItsEditIsSentBackOnce(t *testing.T) {
	for _, mode := range []string{"isolated", "inplace"} {
		settings := "agent: code\nworkspace: {mode: " + mode + "}\n"
		printed := s.Say("I fixed it:\n```\ngood\n```")

		tr := (&trial{yaml: settings, parts: s.Parts{"GO": append([]s.Reply{printed}, writes("a.txt", "good")...)}}).run(t)
		tr.want("done none [] [a.txt]")
		fixture.Contains(t, tr.heard("GO"), "No file has changed")
		fixture.Lacks(t, tr.closingLines(), ui.NothingChanged)

		tr = (&trial{yaml: settings, parts: s.Parts{"GO": {printed, printed}}}).run(t)
		tr.wantRequests("GO", 2)
		if !strings.HasPrefix(tr.closingLines(), ui.NothingChanged) {
			t.Errorf("%s: the closing lines are\n%s", mode, tr.closingLines())
		}
		fixture.Contains(t, tr.notices(), "guided: true")
	}
}

func TestNoChangeIsNotDoneWhileTheCheckFails(t *testing.T) {
	for _, mode := range []string{"isolated", "inplace"} {
		for _, agent := range []string{"code", "planner"} {
			tr := (&trial{
				yaml: fmt.Sprintf("agent: %s\nverify: test -f a.txt\nworkspace: {mode: %s}", agent, mode),
				script: func(r *s.Request) s.Reply {
					if agent == "planner" && r.Task() != s.HandedOver && r.Turn() == 0 {
						return s.Use(s.HandOver("code"))
					}
					return s.Say("UNCHANGED: it is there already")
				},
			}).run(t)
			if tr.result.Status != "incomplete" || !tr.result.Unchanged {
				t.Errorf("%s, %s: %s", mode, agent, tr.closingLines())
			}
		}
	}
}

func TestAWriterMaySayThatNoChangeIsNeeded(t *testing.T) {
	tr := (&trial{parts: s.Parts{"GO": {s.Use(s.HandOver("code"))}, s.HandedOver: says("UNCHANGED: it is so already")}}).run(t)
	tr.want("done none [1:done] []")
	fixture.Contains(t, tr.closingLines(), ui.NothingChanged+"\n\nit is so already")
}

func TestGuidedStepsAreSuggestedWhenCallsKeepFailing(t *testing.T) {
	for failures, want := range map[int]bool{2: false, 4: true} {
		var replies []s.Reply
		for i := range failures {
			replies = append(replies, s.Use(s.Read(fmt.Sprint("guess", i))))
		}
		tr := (&trial{yaml: "agent: explore", parts: s.Parts{"GO": append(replies, s.Say("no idea"))}}).run(t)
		if got := strings.Contains(tr.notices(), "guided: true"); got != want {
			t.Errorf("after %d failures, the notices are %q", failures, tr.notices())
		}
	}
}

func TestAReadersAnswerMayBeTheWordUnchanged(t *testing.T) {
	tr := (&trial{yaml: "agent: explore", parts: s.Parts{"GO": says("UNCHANGED")}}).run(t)
	if tr.result.Summary != "UNCHANGED" {
		t.Errorf("the answer is %q", tr.result.Summary)
	}
}
