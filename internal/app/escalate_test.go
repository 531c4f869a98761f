package app_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

const ladder = `
verify: "if grep -s bad a.txt; then echo the check says no; exit 1; fi"
agents: {code: {escalate: [{effort: high}, {model: strong}]}}
models:
  m: {price: {input: 1, output: 1}}
  strong: {price: {input: 10, output: 10}}
`

// onlyStrongMends plays workers that leave a.txt bad, unless their model is the strong one.
func onlyStrongMends(r *s.Request) s.Reply {
	switch {
	case slices.Contains(r.Tools, "task") && r.Turn() == 0:
		return s.Use(s.HandOver("code"))
	case r.Turn() > 0:
		return s.Say("a private thought")
	case r.Model == "strong":
		return s.Use(s.Edit("a.txt", "bad", "good"))
	}
	return s.Use(s.Write("a.txt", "bad\n"), s.Write("b.txt", "kept\n"))
}

func TestTheNextRungGetsTheEditsAndTheFailure(t *testing.T) {
	for _, settings := range []string{"", "agent: code", "workspace: {mode: inplace}", "agent: code\nworkspace: {mode: inplace}"} {
		t.Run(settings, func(t *testing.T) {
			tr := (&trial{yaml: ladder + settings, script: onlyStrongMends, rewrites: true}).run(t)
			if tr.result.Status != "done" || tr.result.Verify != "passed" {
				t.Fatal(tr.closingLines(), tr.problem())
			}
			tr.wantFile("a.txt", "good\n")
			tr.wantFile("b.txt", "kept\n")

			requests := tr.server.Requests()
			first := requests[slices.IndexFunc(requests, func(r *s.Request) bool { return r.Model == "strong" })]
			fixture.Contains(t, first.Opening(), "GO", "the check says no", "b.txt", "kept")
			fixture.Lacks(t, string(first.Body), "a private thought")

			worker := tr.result.Agents[len(tr.result.Agents)-1]
			requested := 0
			for _, rung := range worker.Rungs {
				requested += rung.Usage.Requests
			}
			if len(worker.Rungs) != 3 || requested != worker.Usage.Requests {
				t.Errorf("the rungs %+v do not divide %+v", worker.Rungs, worker.Usage)
			}
			fixture.Contains(t, tr.closingLines(), "rung 0 (m): ", "rung 1 (m, effort high): ", "rung 2 (strong): 2 requests")
		})
	}
}

func TestTheLastRungsFailureIsTheTasks(t *testing.T) {
	settings := strings.Replace(ladder, ", {model: strong}", "", 1) + "agent: code"
	tr := (&trial{yaml: settings, script: onlyStrongMends, rewrites: true}).run(t)
	if tr.result.Status != "incomplete" || len(tr.result.Files) > 0 || len(tr.result.Patches) != 1 {
		t.Error(tr.closingLines())
	}
}

func TestNeitherSuccessNorBlockedEscalates(t *testing.T) {
	for _, replies := range [][]s.Reply{writes("a.txt", "good"), says("BLOCKED: no access")} {
		tr := (&trial{yaml: ladder + "agent: code", parts: s.Parts{"GO": replies}}).run(t)
		tr.wantRequests("GO", len(replies))
		fixture.Lacks(t, tr.closingLines(), "rung")
	}
}

func TestAWorkerThatFailsOrOnlyTalksEscalates(t *testing.T) {
	for name, weak := range map[string]s.Reply{"refused": {Status: 400}, "talking": s.Say("I would write good.")} {
		t.Run(name, func(t *testing.T) {
			script := func(r *s.Request) s.Reply {
				if r.Model == "strong" || slices.Contains(r.Tools, "task") {
					return onlyStrongMends(r)
				}
				return weak
			}
			tr := &trial{yaml: "agents: {code: {escalate: [{model: strong}]}}", files: fixture.Files{"a.txt": "bad\n"}, script: script, rewrites: true}
			tr.run(t).want("done none [1:done] [a.txt]")
		})
	}
}

func TestAFollowUpStaysOnTheRungOfItsConversation(t *testing.T) {
	tr := (&trial{yaml: ladder + "agent: code", script: onlyStrongMends, rewrites: true}).run(t).resume("", "And now?")
	requests := tr.server.Requests()
	if last := requests[len(requests)-1]; last.Model != "strong" || !strings.Contains(string(last.Body), "And now?") {
		t.Errorf("the follow-up went to %s", last.Model)
	}
}
