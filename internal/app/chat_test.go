package app_test

import (
	"context"
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func TestAMessageDuringTheLastReplyIsTheNextTask(t *testing.T) {
	tr := new(supervised)
	tr.play(t, s.Parts{"GO": {s.Use(s.Task("code", "W")), s.Say("first"), s.Say("second")}, "W": writes("a", "1")},
		map[string]func(*s.Request){"GO/1": func(*s.Request) { tr.give(orchestrator.Order{Text: "and then?"}) }})
	tr.want("done none [1:done] [a]")
	if got := tr.server.Of("GO")[2].Last().Text + "|" + tr.result.Summary; got != "and then?|second" {
		t.Errorf("got %q", got)
	}
	if tr.session.Send("too late") {
		t.Error("a finished run took a message")
	}
}

func TestAChatsMessageEndsInterruptedTasksAndKeepsTheirEdits(t *testing.T) {
	for _, mode := range []string{"isolated", "inplace"} {
		t.Run(mode, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			parts := s.Parts{
				"GO": {s.Use(s.Task("code", "W")), s.Use(s.Task("code", "go on", "resume", "code-1-1")), s.Say("done")},
				"W":  {s.Use(s.Write("a", "1")), s.Use(s.Write("b", "2")), s.Say("wrote")},
			}
			tr := &trial{yaml: "workspace: {mode: " + mode + "}", opts: app.Options{Chat: true}, script: func(r *s.Request) s.Reply {
				if r.Task() == "W" && r.Turn() == 1 && ctx.Err() == nil {
					interrupt()
					<-r.Context().Done()
				}
				return parts.Play(r)
			}}
			m := tr.setUp(t)
			if tr.result = m.Run(ctx, "GO"); tr.result.Status != orchestrator.StatusInterrupted {
				t.Fatal(tr.result.Status)
			}
			tr.result = m.Resume(t.Context(), "wait")
			tr.want("done none [1:done] [a b]")
			if said := tr.server.Of("GO")[1].Last().Text; !strings.HasPrefix(said, "wait") || !strings.Contains(said, "interrupted code-1-1 on todo 1") {
				t.Errorf("the planner heard %q", said)
			}
			if last := tr.server.Of("W")[2].Last().Text; last != "go on" {
				t.Errorf("the worker went on with %q before the planner had spoken", last)
			}
		})
	}
}

func TestAChatsFailedTurnDoesNotSpoilTheNext(t *testing.T) {
	tr := (&trial{opts: app.Options{Chat: true}, yaml: "verify: '! test -f a'", parts: s.Parts{
		"GO": append(stubborn(s.Use(s.Task("code", "W"))), s.Say("four")),
		"W":  append(writes("a", "1"), s.Say("no")),
	}}).run(t).want("incomplete passed [1:failed] []")
	tr.opts.Chat = false // the run remembers
	if tr.resume("", "2+2?"); tr.result.Status != orchestrator.StatusDone || tr.result.Todos[0].Status != orchestrator.TodoCancelled {
		t.Errorf("%s: %s %v", tr.result.Status, tr.problem(), tr.result.Todos)
	}
}

func TestAPlanChangesNothingUntilItIsApproved(t *testing.T) {
	tr := (&trial{opts: app.Options{Plan: true}, yaml: "verify: {command: test -f a, always: true}", parts: s.Parts{
		"GO": {
			s.Use(s.Todos(s.Todo("a")), s.Task("code", "W", "todo", "a"), s.Task("explore", "E")), s.Say("the plan"),
			s.Use(s.Task("code", "W", "todo", "a")), s.Say("the new plan"),
			s.Use(s.Task("code", "W", "todo", "a")), s.Say("done"),
		},
		"E": says("found"), "W": writes("a", "1"),
	}}).run(t).want("planned none [a:pending 2:done] []")
	tr.opts.Plan = false
	tr.resume("", "make it shorter").want("planned none [a:pending 2:done] []")
	if tr.wantRequests("W", 0); tr.result.Error != nil || strings.Count(tr.heard("GO"), "has not approved the plan") != 2 {
		t.Errorf("error %q; heard %s", tr.problem(), tr.heard("GO"))
	}
	tr.resume("", "").want("done passed [a:done 2:done] [a]")
}

func TestAnInterruptedPlanIsNotApprovedByResuming(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	tr := &trial{opts: app.Options{Plan: true}, script: func(r *s.Request) s.Reply {
		if ctx.Err() == nil {
			interrupt()
			<-r.Context().Done()
		}
		return s.Parts{"GO": {s.Use(s.Task("code", "W")), s.Say("the plan")}}.Play(r)
	}}
	tr.result = tr.setUp(t).Run(ctx, "GO")
	tr.opts.Plan = false
	tr.resume("", "").want("planned none [] []")
}

func TestAFollowUpDoesNotApproveAnUnfinishedPlan(t *testing.T) {
	tr := (&trial{opts: app.Options{Plan: true}, yaml: "agents: {planner: {max_turns: 2}}", files: fixture.Files{"f": "x"}, script: func(r *s.Request) s.Reply {
		switch {
		case r.Task() == "W":
			return s.Parts{"W": writes("a", "1")}.Play(r)
		case strings.HasPrefix(r.Last().Text, "go on"):
			return s.Use(s.Task("code", "W"))
		case r.Turn() > 2:
			return s.Say("the plan")
		}
		return s.Use(s.Read("f"))
	}}).run(t).want("incomplete none [] []")
	tr.opts.Plan = false
	tr.resume("", "go on").wantRequests("W", 0)
	tr.wantFile("a", "<missing>")
}

func TestAWriterCannotPlan(t *testing.T) {
	_, err := app.New(app.Options{Dir: t.TempDir(), Env: fixture.Env(t.TempDir()), Agent: "code", Plan: true})
	if err == nil || !strings.Contains(err.Error(), "code is not one") {
		t.Error(err)
	}
}

func TestCompactShortensTheNextRequest(t *testing.T) {
	tr := (&trial{rewrites: true, opts: app.Options{Chat: true}, files: fixture.Files{"big": strings.Repeat("a long line of the file\n", 500)}, script: func(r *s.Request) s.Reply {
		switch {
		case strings.Contains(r.Last().Text, "your notes"):
			return s.Say("big is long")
		case len(r.Messages) == 2:
			return s.Use(s.Read("big"))
		}
		return s.Say("answer")
	}}).run(t)
	m := tr.open(func(opts app.Options) (*app.Session, error) { return app.Reopen(opts, "") })
	if c, err := m.Compact(t.Context()); err != nil || c == nil || c.After > c.Before/2 {
		t.Fatalf("%+v, %v", c, err)
	}
	if c, err := m.Compact(t.Context()); err != nil || c != nil {
		t.Errorf("a short conversation gave %+v, %v", c, err)
	}
	tr.result = m.Resume(t.Context(), "more")
	if heard := tr.want("done none [] []").heard("GO"); strings.Contains(heard, "long line") || !strings.HasSuffix(heard, "more") || tr.result.Usage.Requests != 4 {
		t.Errorf("%d requests; heard %s", tr.result.Usage.Requests, heard)
	}
}

func TestAFollowUpIsNotNamedAfterANoteThatWaitedForIt(t *testing.T) {
	tr := &trial{rewrites: true, script: inOrder(s.Say("first"), s.Use(s.HandOver("explore")), s.Say("second"))}
	m := tr.setUp(t)
	m.Run(t.Context(), "GO")
	if err := m.Tell("(I undid the change.)"); err != nil {
		t.Fatal(err)
	}
	result := m.Resume(t.Context(), "Look again")
	if got := result.Agents[0].Title + "|" + result.Agents[1].Title; got != "Look again|Look again" {
		t.Errorf("the titles are %q", got)
	}
}
