//go:build unix

package acpview

import (
	"testing"

	"github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	o "github.com/muster/muster/orchestrator"
)

func TestALoadNeverShowsASuccessAsFailed(t *testing.T) {
	ed := started(t)
	ed.run(s.Read("a"), "one", "")
	ed.live(ends(o.StatusInterrupted, ""), resumes(""))
	ed.run(s.Read("b"), "two", "")
	view := New(project, func(u acp.SessionUpdate) {
		if c := u.ToolCall; c != nil && c.Kind == acp.ToolKindRead && c.Status == acp.ToolCallStatusFailed {
			t.Errorf("%s begins as failed", c.Title)
		}
	})
	for _, e := range ed.journal {
		view.Replay(e)
	}
}

func TestAStopSaysThatLandedWorkIsKept(t *testing.T) {
	ed := started(t)
	stop := ends(o.StatusInterrupted, "")
	fixture.Contains(t, Verdict(*stop.Result), "no files changed")
	stop.Result.Undelivered.Stopped = true
	ed.live(stop)
	ed.shows("failed interrupted: the work that has landed is kept, and not delivered yet")
	fixture.Lacks(t, ed.calls[0].String(), "no files changed")
}

func TestTitlesAreForTheUser(t *testing.T) {
	ed := newEditor(t)
	ed.live(o.Event{Type: o.EventRunStarted, Run: &o.RunInfo{ID: "r", Verify: "make"}}, begins(top))
	ed.run(s.Task("code", ""), "Error: prompt is empty", "task")
	ed.shows("completed note: changes will be verified with make", "failed a task was refused")
	fixture.Contains(t, ed.calls[1].String(), "prompt is empty")
}

func TestALoadShowsAQuestionOnce(t *testing.T) {
	ed := started(t)
	question := o.Event{Type: o.EventQuestion, Agent: top, Question: &o.Question{Text: "Which?", Assume: "red"}}
	ed.live(calls(top, s.Tool("ask", s.Args{})), question, returns(top, "", "Asked.", ""))
	ed.shows()
	ed.loaded(len(ed.journal)).shows("completed " + top + ": asks: Which?")
}
