package app_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

var refused = []s.Reply{{Status: http.StatusBadRequest}}

func TestAGraphInOneReply(t *testing.T) {
	// B does not end until C has begun, so C cannot have waited for more than A.
	cBegan := make(chan struct{})
	parts := s.Parts{
		"GO": {s.Use(
			s.Task("explore", "D", "todo", "d"), s.Task("explore", "C", "todo", "c"), s.Task("explore", "B", "todo", "b"), s.Task("plan", "A", "todo", "a"),
			s.Todos(s.Todo("a"), s.Todo("b"), s.Todo("c", "a"), s.Todo("d", "b", "c")),
		), s.Say("finished")},
		"A": {s.Use(s.Read("secret.txt")), s.Say("fact A")}, "B": says("fact B"), "C": says("fact C"), "D": says("fact D"),
	}
	tr := (&trial{files: fixture.Files{"secret.txt": "only A read this"}, script: func(r *s.Request) s.Reply {
		switch r.Task()[0] {
		case 'B':
			await(r, cBegan)
		case 'C':
			close(cBegan)
		}
		return parts.Play(r)
	}}).run(t).want("done none [a:done b:done c:done d:done] []")

	tr.wantRequests("GO", 2)
	fixture.Contains(t, tr.heard("C"), "fact A")
	fixture.Lacks(t, tr.heard("C"), "fact B", "only A read this")
	fixture.Contains(t, tr.heard("D"), "fact B", "fact C")
	fixture.Lacks(t, tr.heard("GO"), "only A read this")
	if got, want := tr.server.Of("GO")[1].Results()[0], "worker: explore-1-1\ntodo: d\nstatus: done\n\nThe worker says:\nfact D"; got != want {
		t.Errorf("report = %q, want %q", got, want)
	}
	prefix := func(task string) string {
		r := tr.server.Of(task)[0]
		own := strings.Trim(fmt.Sprintf("%q", "# Your task\n"+r.Task()), `"`)
		return strings.Replace(string(r.Body), own, "", 1)
	}
	if prefix("B") != prefix("C") || prefix("B") != prefix("D") {
		t.Errorf("siblings differ in more than their task:\n%s\n%s", prefix("B"), prefix("C"))
	}
}

func TestBadTodoCallsChangeNothing(t *testing.T) {
	tr := (&trial{parts: s.Parts{"GO": {s.Use(
		s.Todos(s.Todo("a", "b"), s.Todo("b", "a")),
		s.Todos(s.Todo("a", "z")),
		s.Todos(s.Args{"id": "a", "content": "x", "status": "finished"}),
		s.Todos(s.Args{"id": "a"}),
		s.Task("explore", "A", "todo", "a"), s.Task("explorer", "A"), s.Task("explore", " "), s.Tool("task", s.Args{"prompt": "A", "resume": "nobody"}),
	), s.Say("ok")}}}).run(t).want("done none [] []")
	fixture.Contains(t, tr.heard("GO"), "cycle (a -> b -> a)", `unknown todo "z"`, `unknown status "finished"`, "a new one needs content",
		`there is no todo "a"`, `did you mean "explore"`, "give each task a prompt", "resume takes the id")
}

func TestArgumentsThatCanReferToNothingCostNoTask(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO": {
			s.Use(s.Task("explore", "A", "todo", "x", "resume", "none", "skills", []string{"explore", ""}), s.Task("explore", "B", "todo", "x")),
			// Now there are todos and workers, so a wrong name may be a slip for one of them.
			s.Use(s.Task("explore", "C", "todo", "z"), s.Task("explore", "C", "resume", "none")),
			s.Say("ok"),
		},
		"A": says("a"), "B": says("b"),
	}}).run(t).want("done none [1:done 2:done] []")
	tr.wantRequests("C", 0)
	fixture.Contains(t, tr.heard("GO"), `there is no todo "z"`, "resume takes the id")
}

func TestTasksOfARefusedPlanDoNotRunUnordered(t *testing.T) {
	tr := (&trial{parts: s.Parts{"GO": {
		s.Use(s.Todos(s.Todo("a"), s.Todo("b", "a", "z"))),
		s.Use(s.Task("explore", "A", "todo", "a"), s.Task("explore", "A", "todo", "b")),
		s.Say("ok"),
	}}}).run(t).want("done none [] []")
	tr.wantRequests("A", 0)
	fixture.Contains(t, tr.heard("GO"), `there is no todo "b"`)
}

func TestResumingAWorkerOfTheSameReplyStartsNoOther(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO": {s.Use(s.Task("explore", "A"), s.Task("explore", "B", "resume", "explore-1-1")), s.Say("ok")},
		"A":  says("a"),
	}}).run(t).want("done none [1:done] []")
	tr.wantRequests("B", 0)
	fixture.Contains(t, tr.heard("GO"), "already has a task in this reply")
}

func TestNumbersServeAsIDs(t *testing.T) {
	(&trial{parts: s.Parts{
		"GO": {s.Use(s.Tool("todo", `{"todos":[{"id":1,"content":"x","status":"completed"},{"id":2,"content":"y","after":[1]}]}`), s.Task("explore", "A", "todo", 2)), s.Say("ok")},
		"A":  says("a"),
	}}).run(t).want("done none [1:done 2:done] []")
}

func TestAFailureSparesSiblingsAndBlocksDependents(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO": stubborn(s.Use(s.Todos(s.Todo("a"), s.Todo("b", "a"), s.Todo("c")),
			s.Task("explore", "A", "todo", "a"), s.Task("explore", "B", "todo", "b"), s.Task("explore", "C", "todo", "c"))),
		"A": refused, "C": says("c"),
	}}).run(t).want("incomplete none [a:failed b:pending c:done] []")
	tr.wantRequests("B", 0)
	tr.wantRequests("GO", 4)
	fixture.Contains(t, tr.heard("GO"), "not started: todo b comes after todo a, which failed", "not closed: a (failed: do a), b (pending: do b)", "replaces")
}

func TestWaysOutOfAFailedChange(t *testing.T) {
	mark := func(id, status string) s.Call { return s.Todos(s.Args{"id": id, "status": status}) }
	replacement := func(id string) s.Args { return s.Args{"id": id, "content": "part", "replaces": []string{"1"}} }
	for name, tc := range map[string]struct {
		then []s.Reply
		want string
	}{
		"marking it done":      {[]s.Reply{s.Use(mark("1", "done"))}, "incomplete none [1:failed] []"},
		"cancelling it":        {[]s.Reply{s.Use(mark("1", "cancelled"))}, "incomplete none [1:failed] []"},
		"reopening it first":   {[]s.Reply{s.Use(mark("1", "pending"), mark("1", "done"))}, "incomplete none [1:pending] []"},
		"a reader's task":      {[]s.Reply{s.Use(s.Task("explore", "IDLE", "todo", "1"))}, "incomplete none [1:failed] []"},
		"a retry that idles":   {[]s.Reply{s.Use(s.Task("code", "IDLE"))}, "incomplete none [1:failed] []"},
		"an unworked stand-in": {[]s.Reply{s.Use(s.Todos(replacement("2")), mark("2", "done"))}, "incomplete none [1:failed 2:pending] []"},
		"half its stand-ins":   {[]s.Reply{s.Use(s.Todos(replacement("2"), replacement("3")), s.Task("code", "A", "todo", "2"))}, "incomplete none [1:failed 2:done 3:pending] [a]"},
		"a reader's stand-in":  {[]s.Reply{s.Use(s.Todos(replacement("2")), s.Task("explore", "IDLE", "todo", "2"))}, "incomplete none [1:failed 2:done] []"},
		"a writer that finds no need": {
			[]s.Reply{s.Use(s.Todos(replacement("2")), s.Task("code", "IDLE", "todo", "2")), s.Use(mark("2", "done"))}, "done none [1:done 2:done] []",
		},
		"a stand-in and a dependent at once": {
			[]s.Reply{s.Use(s.Todos(s.Todo("2", "1"), replacement("3")), s.Task("code", "B", "todo", "2"), s.Task("code", "A", "todo", "3"))},
			"done none [1:done 2:done 3:done] [a b]",
		},
		"a retry by id":      {[]s.Reply{s.Use(s.Task("code", "A", "todo", "1"))}, "done none [1:done] [a]"},
		"a retry with no id": {[]s.Reply{s.Use(s.Task("explore", "IDLE"), s.Task("code", "A"))}, "done none [1:done 2:done] [a]"},
		"all its stand-ins": {
			[]s.Reply{s.Use(s.Todos(replacement("2"), replacement("3")), s.Task("code", "A", "todo", "2"), s.Task("code", "B", "todo", "3"))},
			"done none [1:done 2:done 3:done] [a b]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			(&trial{parts: s.Parts{
				"GO":   stubborn(append([]s.Reply{s.Use(s.Task("code", "FAIL"))}, tc.then...)...),
				"FAIL": refused, "IDLE": says("did it", "did it"), "A": writes("a", "a"), "B": writes("b", "b"),
			}}).run(t).want(tc.want)
		})
	}
}

func TestAnEmptyDiffIsNotDone(t *testing.T) {
	first := s.Use(s.Task("code", "A"))
	tr := (&trial{parts: s.Parts{"GO": stubborn(first), "A": says("I fixed everything", "I did")}}).run(t).want("incomplete none [1:pending] []")
	tr.wantAgents("main:failed code-1-1:unchanged")

	tr = (&trial{parts: s.Parts{"GO": {first, s.Use(s.Todos(s.Args{"id": "1", "status": "done"})), s.Say("nothing to do")}, "A": says("UNCHANGED: it is right already")}}).
		run(t).want("done none [1:done] []")
	if !tr.result.Todos[0].Unchanged {
		t.Error("the result hides that nothing changed")
	}
}

func TestAFollowUpContinuesTheConversation(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO": {s.Use(s.Task("code", "A")), s.Use(s.Tool("task", s.Args{"resume": "code-1-1", "prompt": "now b"}), s.Task("code", "twice", "resume", "code-1-1")), s.Say("ok")},
		"A":  append(writes("a", "a"), writes("b", "b")...),
	}}).run(t).want("done none [1:done] [a b]")
	tr.wantAgents("main:done code-1-1:done")
	fixture.Contains(t, tr.heard("A"), "now b")
	fixture.Contains(t, tr.heard("GO"), "files: b (added, +1 -0)", "already has a task in this reply")
}

func TestLongSummariesAreCondensedByTheModel(t *testing.T) {
	long := strings.Repeat("word ", 2000)
	tr := (&trial{parts: s.Parts{
		"GO": {s.Use(s.Task("explore", "A"), s.Task("explore", "B")), s.Say("ok")},
		"A":  says(long, "the gist"), "B": says(long, long, long),
	}}).run(t).want("done none [1:done 2:done] []")
	reports := tr.server.Of("GO")[1].Results()
	if !strings.HasSuffix(reports[0], "says:\nthe gist") || len(reports[1]) > 4300 {
		t.Errorf("reports: %q", reports)
	}
}

func TestCapsHoldForTheWholeTree(t *testing.T) {
	cancel := func(id string) s.Reply {
		return s.Use(s.Tool("todo", s.Args{"todos": []s.Args{{"id": id, "status": "cancelled"}}}))
	}
	tr := (&trial{
		yaml: "limits: {parallel: 1, depth: 2, agents: 3}",
		parts: s.Parts{
			"GO":  {s.Use(s.Task("planner", "MID")), s.Say("ok")},
			"MID": {s.Use(s.Task("planner", "LOW"), s.Task("code", "A"), s.Task("explore", "ONE TOO MANY")), cancel("3"), s.Say("mid")},
			"LOW": {s.Use(s.Task("explore", "TOO DEEP")), cancel("1"), s.Say("low")},
			"A":   writes("a", "a\n"),
		},
	}).run(t).want("done none [1:done planner-1-1/1:done planner-1-1/2:done planner-1-1/3:cancelled planner-1-1.planner-1-1/1:cancelled] [a]")
	fixture.Contains(t, tr.heard("MID"), "limits.agents")
	fixture.Contains(t, tr.heard("LOW"), "limits.depth")
	fixture.Contains(t, tr.heard("GO"), "files: a (added, +1 -0)")
}

func TestParallelIsReachedAndNotPassed(t *testing.T) {
	var tasks []s.Call
	for i := range 12 {
		tasks = append(tasks, s.Task("explore", fmt.Sprint("W", i)))
	}
	var arrived atomic.Int32
	full := make(chan struct{})
	working, most := 0, 0
	tr := &trial{yaml: "limits: {parallel: 3}", script: func(r *s.Request) s.Reply {
		if r.Task() == "GO" {
			return []s.Reply{s.Use(tasks...), s.Say("ok")}[r.Turn()]
		}
		if arrived.Add(1) == 3 {
			close(full)
		}
		await(r, full)
		return s.Say("w")
	}}
	tr.opts.Observe = func(e orchestrator.Event) {
		switch {
		case e.Agent == orchestrator.TopAgent:
		case e.Type == orchestrator.EventAgentStarted:
			working++
			most = max(most, working)
		case e.Usage != nil:
			working--
		}
	}
	if tr.run(t); most != 3 || tr.result.Status != orchestrator.StatusDone {
		t.Errorf("%d at once, %s", most, tr.result.Status)
	}
}

func TestARunFatalFaultStopsEveryone(t *testing.T) {
	waiting := make(chan struct{})
	tr := (&trial{script: func(r *s.Request) s.Reply {
		switch r.Task() {
		case "GO":
			return s.Use(s.Task("explore", "A"), s.Task("explore", "B"))
		case "A":
			close(waiting)
			await(r, nil)
		}
		await(r, waiting)
		return s.Reply{Status: http.StatusUnauthorized}
	}}).run(t).want("failed none [1:in_progress 2:in_progress] []")
	tr.wantAgents("main:failed explore-1-1:interrupted explore-1-2:failed")
	fixture.Contains(t, tr.problem(), "OPENAI_API_KEY")
}

func TestAStoppedWorkerReportsItsFindings(t *testing.T) {
	tr := (&trial{
		yaml:  "agents: {explore: {max_turns: 1}}",
		files: fixture.Files{"a": "a"},
		parts: s.Parts{"GO": stubborn(s.Use(s.Task("explore", "A"))), "A": {s.Use(s.Read("a")), s.Say("got as far as a")}},
	}).run(t).want("incomplete none [1:failed] []")
	fixture.Contains(t, tr.heard("GO"), "status: stopped (it ran out of turns (1))", "got as far as a")
}

func TestAReaderDoesNotCloseAnUnchangedTodo(t *testing.T) {
	(&trial{parts: s.Parts{
		"GO": stubborn(s.Use(s.Task("code", "A")), s.Use(s.Task("explore", "B", "todo", "1"))), "A": says("a", "a"), "B": says("b"),
	}}).run(t).want("incomplete none [1:pending] []")
}

func TestOrderHoldsAcrossACancelledTodo(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO": {s.Use(s.Todos(s.Todo("a"), s.Todo("b", "a"), s.Todo("c", "b"), s.Args{"id": "b", "status": "cancelled"}),
			s.Task("explore", "C", "todo", "c"), s.Task("explore", "A", "todo", "a")), s.Say("ok")},
		"A": says("fact A"), "C": says("c"),
	}}).run(t).want("done none [a:done b:cancelled c:done] []")
	fixture.Contains(t, tr.heard("C"), "fact A")
}

// The write between the two tasks makes the second start after the first has ended, as a retry of its todo.
func TestALaterTaskOfTheSameReplyRetriesAFailedTodo(t *testing.T) {
	(&trial{yaml: "agent: lead", parts: s.Parts{
		"GO": {s.Use(s.Task("explore", "A"), s.Write("x", "x"), s.Task("explore", "B")), s.Say("done")},
		"A":  says("BLOCKED: no way"),
		"B":  says("found it"),
	}}).run(t).want("done none [1:done] [x]")
}
