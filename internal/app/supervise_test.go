package app_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

var orderSeeds = flag.Int("orders", 6, "how many seeds TestRandomOrders tries")

// supervised is a trial whose script can give orders, and wait for the run's events.
type supervised struct {
	trial
	session *app.Session

	mu      sync.Mutex
	seen    []orchestrator.Event
	changed chan struct{}
}

// play runs parts. before, by "TASK/TURN", is called while that reply is on its way.
func (tr *supervised) play(t *testing.T, parts s.Parts, before map[string]func(*s.Request)) *supervised {
	t.Helper()
	tr.script = func(r *s.Request) s.Reply {
		task, _, _ := strings.Cut(r.Task(), "\n")
		if act := before[fmt.Sprint(task, "/", r.Turn())]; act != nil {
			act(r)
		}
		return parts.Play(r)
	}
	return tr.carryOut(t)
}

func (tr *supervised) carryOut(t *testing.T) *supervised {
	t.Helper()
	tr.changed = make(chan struct{})
	tr.opts.Observe = func(e orchestrator.Event) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.seen = append(tr.seen, e)
		close(tr.changed)
		tr.changed = make(chan struct{})
	}
	tr.session = tr.setUp(t)
	tr.result = tr.session.Run(t.Context(), "GO")
	return tr
}

// until waits for the nth event that matches, or for the request's client to leave.
func (tr *supervised) until(r *s.Request, n int, match func(orchestrator.Event) bool) {
	for r.Context().Err() == nil {
		tr.mu.Lock()
		found := len(slices.DeleteFunc(slices.Clone(tr.seen), func(e orchestrator.Event) bool { return !match(e) }))
		changed := tr.changed
		tr.mu.Unlock()
		if found >= n {
			return
		}
		await(r, changed)
	}
}

// untilPlannerReply holds a request back until the planner has given n replies.
func (tr *supervised) untilPlannerReply(n int) func(*s.Request) {
	return func(r *s.Request) {
		tr.until(r, n, func(e orchestrator.Event) bool {
			return e.Agent == orchestrator.TopAgent && e.Message != nil && e.Message.Role == workers.RoleAssistant
		})
	}
}

func (tr *supervised) give(order orchestrator.Order) {
	if err := tr.session.Give(order); err != nil {
		tr.t.Errorf("%+v: %v", order, err)
	}
}

func forever(r *s.Request) { <-r.Context().Done() }

func inBackground(prompt string, more ...any) s.Call {
	return s.Task("code", prompt, append(more, "background", true)...)
}

func ask(question, assume string, choices ...string) s.Reply {
	return s.Use(s.Tool("ask", s.Args{"question": question, "assume": assume, "choices": append([]string{}, choices...)}))
}

func tell(worker, message string) s.Reply {
	return s.Use(s.Tool("task", s.Args{"resume": worker, "prompt": message}))
}

func cancelTodo(id string) s.Call { return s.Todos(s.Args{"id": id, "status": "cancelled"}) }

func TestABackgroundReportWakesTheIdlePlannerOnce(t *testing.T) {
	tr := new(supervised)
	tr.play(t, s.Parts{
		"GO": {s.Use(inBackground("W")), s.Say("all done, I think"), s.Say("now it is")},
		"W":  writes("a", "1"),
	}, map[string]func(*s.Request){"W/0": tr.untilPlannerReply(2)})
	tr.want("done none [1:done] [a]")
	tr.wantRequests("GO", 3)
	requests := tr.server.Of("GO")
	fixture.Contains(t, requests[1].Last().Text, "worker: code-1-1", "status: running")
	fixture.Contains(t, requests[2].Last().Text, "status: done", "files: a", "wrote a")
	if tr.result.Summary != "now it is" {
		t.Errorf("the summary is %q", tr.result.Summary)
	}
}

func TestALaterTaskWaitsForABackgroundOne(t *testing.T) {
	tr := new(supervised)
	tr.play(t, s.Parts{
		"GO": {
			s.Use(s.Todos(s.Todo("a"), s.Todo("b", "a")), inBackground("A", "todo", "a")),
			s.Use(s.Task("code", "AGAIN", "todo", "a"), s.Task("code", "B", "todo", "b")),
			s.Say("done"),
		},
		"A": writes("a", "1"),
		"B": {s.Use(s.Bash("cp a b")), s.Say("copied")},
	}, map[string]func(*s.Request){"A/0": func(r *s.Request) {
		tr.until(r, 2, func(e orchestrator.Event) bool { return e.Type == orchestrator.EventTodos && len(e.Admitted) > 0 })
	}})
	tr.want("done none [a:done b:done] [a b]")
	fixture.Contains(t, tr.heard("GO"), "code-1-2 is still at work on todo a", "wrote a", "copied")
}

func TestThePlannerMessagesAndCancelsWorkers(t *testing.T) {
	tr := new(supervised)
	tr.play(t, s.Parts{
		"GO": {
			s.Use(inBackground("A"), inBackground("B")),
			s.Use(s.Tool("task", s.Args{"resume": "code-1-1", "prompt": "call it c"}), s.Tool("task", s.Args{"resume": "code-1-2", "cancel": true})),
			s.Say("waiting"), s.Use(cancelTodo("2")), s.Say("done"), s.Say("done"),
		},
		"A": {s.Use(s.Write("a", "1")), s.Use(s.Write("c", "1")), s.Say("wrote c")},
		"B": writes("b", "half"),
	}, map[string]func(*s.Request){
		"GO/1": func(r *s.Request) {
			tr.until(r, 1, func(e orchestrator.Event) bool { return e.Type == orchestrator.EventRequest && e.Agent == "code-1-1" })
			tr.until(r, 2, func(e orchestrator.Event) bool { return e.Type == orchestrator.EventRequest && e.Agent == "code-1-2" })
		},
		"GO/3": func(r *s.Request) {
			tr.until(r, 2, func(e orchestrator.Event) bool { return e.Kind == orchestrator.MailReport })
		},
		"A/0": tr.untilPlannerReply(3),
		"B/1": forever,
	})
	tr.want("done none [1:done 2:cancelled] [c]")
	fixture.Contains(t, tr.heard("A"), "not run, because a message", "call it c")
	fixture.Contains(t, tr.heard("GO"), "status: stopped (the agent that started it cancelled it)")
	fixture.Contains(t, fixture.Read(tr.result.Patches[0], ""), "+half")
}

func TestAMessageStopsAWriteThatWasOnItsWay(t *testing.T) {
	for _, mode := range []string{"isolated", "inplace"} {
		t.Run(mode, func(t *testing.T) {
			tr := &supervised{trial: trial{yaml: "workspace: {mode: " + mode + "}", files: fixture.Files{"SECURITY.md": "mine"}}}
			tr.play(t, s.Parts{
				"GO": {s.Use(s.HandOver("code")), s.Say("noted"), s.Say("done")},
				s.HandedOver: {
					s.Use(s.Read("SECURITY.md"), s.Write("SECURITY.md", "theirs"), s.Bash("echo > SECURITY.md")),
					s.Use(s.Write("a", "1")), s.Say("left it alone"),
				},
			}, map[string]func(*s.Request){
				s.HandedOver + "/0": func(*s.Request) { tr.give(orchestrator.Order{Text: "hands off SECURITY.md"}) },
				s.HandedOver + "/1": tr.untilPlannerReply(2), // so the planner has heard while its worker works
			})
			tr.want("done none [1:done] [a]")
			tr.wantFile("SECURITY.md", "mine")
			for _, agent := range []string{"GO", s.HandedOver} {
				if n := strings.Count(tr.heard(agent), "hands off SECURITY.md"); n != 1 {
					t.Errorf("%s heard it %d times", agent, n)
				}
			}
		})
	}
}

func TestWhoHearsAMessage(t *testing.T) {
	tr := &supervised{trial: trial{yaml: "agents: {blind: {extends: explore, request: false}}"}}
	tr.play(t, s.Parts{
		"GO": {
			s.Use(s.Todos(s.Todo("a"), s.Todo("late", "a")), s.Task("explore", "A", "todo", "a"), s.Task("blind", "BLIND"), s.Task("explore", "LATE", "todo", "late")),
			s.Say("waiting"), s.Use(s.Read("x")), s.Say("done"),
		},
		"A": says("early", "seen"), "BLIND": says("seen"), "LATE": says("seen"),
	}, map[string]func(*s.Request){
		"A/0": func(r *s.Request) {
			tr.until(r, 1, func(e orchestrator.Event) bool { return e.Type == orchestrator.EventRequest && e.Agent == "blind-1-3" })
			tr.give(orchestrator.Order{Agent: "explore-1-2", Text: "for one"})
			tr.give(orchestrator.Order{Agent: "explore-1-4", Text: "for the queued one"})
			tr.give(orchestrator.Order{Text: "for all", Key: "k"})
			tr.give(orchestrator.Order{Text: "for all", Key: "k"})
			fixture.Contains(t, fmt.Sprint(tr.session.Give(orchestrator.Order{Agent: "nobody", Text: "x"})), `no agent "nobody"`, "blind-1-3")
		},
		"A/1":     tr.untilPlannerReply(2),
		"BLIND/0": tr.untilPlannerReply(2),
		"GO/2": func(r *s.Request) {
			tr.until(r, 3, func(e orchestrator.Event) bool { return e.Kind == orchestrator.MailReport })
		},
	})
	tr.want("done none [a:done late:done 3:done] []")
	got := map[string]string{}
	for _, task := range []string{"A", "BLIND", "LATE"} {
		heard := tr.heard(task)
		got[task] = fmt.Sprint(strings.Count(heard, "adds:\nfor one"), strings.Count(heard, "for the queued"), strings.Count(heard, "for all"))
	}
	if diff := cmp.Diff(map[string]string{"A": "1 0 1", "BLIND": "0 0 0", "LATE": "0 1 1"}, got); diff != "" {
		t.Error(diff)
	}
	fixture.Contains(t, tr.heard("GO"), `the user told this worker alone: "for one"`)
}

func TestAMessageDuringVerificationReachesItsWorker(t *testing.T) {
	signals := t.TempDir()
	gate := filepath.Join(signals, "open")
	check := fmt.Sprintf("test ! -e a || until test -e %s; do sleep 0.01; done", gate)
	tr := &supervised{trial: trial{yaml: writable(signals) + "verify: {strict: false, command: '" + check + "'}"}}
	tr.play(t, s.Parts{
		"GO": {s.Use(inBackground("W")), s.Say("waiting"), s.Say("done")},
		"W":  {s.Use(s.Write("a", "1"), s.Write("b", "1")), s.Say("wrote"), s.Use(s.Bash("rm b")), s.Say("only a")},
	}, map[string]func(*s.Request){"GO/1": func(r *s.Request) {
		tr.until(r, 1, func(e orchestrator.Event) bool { return e.Type == orchestrator.EventSubmitted })
		tr.give(orchestrator.Order{Agent: "code-1-1", Text: "no b"})
		fixture.Write(t, signals, fixture.Files{"open": ""})
	}, "W/2": tr.untilPlannerReply(2)})
	tr.want("done passed [1:done] [a]")
}

func TestAStoppedWorkerKeepsItsEditsAndCanGoOn(t *testing.T) {
	tr := new(supervised)
	stopped := false
	tr.play(t, s.Parts{
		"GO": {
			s.Use(s.Todos(s.Todo("a"), s.Todo("b", "a"), s.Todo("c", "a")), s.Task("code", "A", "todo", "a"), s.Task("code", "B", "todo", "b"), s.Task("code", "C", "todo", "c")),
			s.Use(cancelTodo("b"), cancelTodo("c"), s.Task("code", "go on", "resume", "code-1-2")),
			s.Say("done"),
		},
		"A": {s.Use(s.Write("a", "1")), s.Use(s.Write("more", "1")), s.Say("wrote")},
	}, map[string]func(*s.Request){"A/1": func(r *s.Request) {
		if !stopped {
			stopped = true
			tr.give(orchestrator.Order{Agent: "code-1-3", Stop: true})
			tr.give(orchestrator.Order{Agent: "code-1-2", Stop: true})
			forever(r)
		}
	}})
	tr.want("done none [a:done b:cancelled c:cancelled] [a more]")
	fixture.Contains(t, tr.heard("GO"), "status: stopped (the user stopped it)", "code-1-3 was not started: the user stopped it", "code-1-4 was not started: todo c comes after todo a")
	if len(tr.result.Patches) > 0 {
		t.Errorf("patches are left: %v", tr.result.Patches)
	}
}

func TestAPlannerThatGivesUpStopsItsWorkers(t *testing.T) {
	tr := new(supervised)
	tr.play(t, s.Parts{
		"GO": {s.Use(inBackground("W")), s.Say("BLOCKED: no")},
		"W":  writes("a", "half"),
	}, map[string]func(*s.Request){"GO/1": func(r *s.Request) {
		tr.until(r, 2, func(e orchestrator.Event) bool { return e.Type == orchestrator.EventRequest && e.Agent == "code-1-1" })
	}, "W/1": forever})
	tr.want("incomplete none [1:pending] []")
	tr.wantAgents("main:failed code-1-1:stopped")
	fixture.Contains(t, fixture.Read(tr.result.Patches[0], ""), "+half")
}

func TestAQuestionGoesToThePlannerAndThenTheUser(t *testing.T) {
	tr := new(supervised)
	var asked []orchestrator.Question
	otherWrote := make(chan struct{})
	tr.opts.Ask = func(ctx context.Context, q orchestrator.Question) string {
		asked = append(asked, q)
		select {
		case <-otherWrote:
		case <-ctx.Done():
		}
		return "tabs"
	}
	tr.play(t, s.Parts{
		"GO": {
			s.Use(s.Task("code", "A"), s.Task("code", "OTHER")),
			ask("Tabs or spaces?", "spaces", "tabs", "spaces"),
			tell("code-1-1", "use tabs"),
			s.Say("waiting"),
			s.Say("done"),
		},
		"A":     {ask("Which indent?", "spaces"), s.Use(s.Write("a", "\t")), s.Say("wrote")},
		"OTHER": writes("b", "1"),
	}, map[string]func(*s.Request){
		"OTHER/0": func(r *s.Request) {
			tr.until(r, 2, func(e orchestrator.Event) bool { return e.Type == orchestrator.EventQuestion })
		},
		"OTHER/1": func(*s.Request) { close(otherWrote) },
		"A/1":     tr.untilPlannerReply(4),
	})
	tr.want("done none [1:done 2:done] [a b]")
	if diff := cmp.Diff([]orchestrator.Question{{Text: "Tabs or spaces?", Choices: []string{"tabs", "spaces"}, Assume: "spaces"}}, asked); diff != "" {
		t.Error(diff)
	}
	fixture.Contains(t, tr.heard("GO"), "code-1-1 waits for a decision: Which indent?", "The user adds:\ntabs")
	fixture.Contains(t, tr.heard("A"), "use tabs")
	if len(tr.result.Assumptions) > 0 {
		t.Errorf("assumed %v", tr.result.Assumptions)
	}
}

func TestUnansweredQuestionsBecomeAssumptions(t *testing.T) {
	tr := new(supervised).play(t, s.Parts{
		"GO": {s.Use(s.Task("code", "A")), ask("Tabs?", "no"), s.Say("spaces, I say"), s.Say("spaces!"), s.Say("done")},
		"A":  {ask("Which indent?", "spaces"), s.Use(s.Write("a", " ")), s.Say("wrote")},
	}, nil)
	tr.want("done none [1:done] [a]")
	want := []orchestrator.Assumption{{Agent: "main", Question: "Tabs?", Assumed: "no"}, {Agent: "code-1-1", Question: "Which indent?", Assumed: "spaces"}}
	if diff := cmp.Diff(want, tr.result.Assumptions); diff != "" {
		t.Error(diff)
	}
	requests := tr.server.Of("GO")
	fixture.Contains(t, requests[2].Last().Text, "Nobody can answer")
	fixture.Contains(t, requests[3].Last().Text, "still waiting for your answer")
}

func TestAMessageWithdrawsTheUsersQuestion(t *testing.T) {
	tr := new(supervised)
	tr.opts.Ask = func(ctx context.Context, _ orchestrator.Question) string {
		tr.give(orchestrator.Order{Text: "tabs"})
		<-ctx.Done()
		return ""
	}
	tr.play(t, s.Parts{"GO": {ask("Which indent?", "spaces"), s.Say("tabs it is")}}, nil).want("done none [] []")
	fixture.Contains(t, tr.heard("GO"), "tabs\n(This came while a question was open: Which indent?)")
	fixture.Lacks(t, tr.heard("GO"), "Nobody")
}

func TestANoteAnswersNoQuestion(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	tr := &trial{parts: s.Parts{"GO": {ask("Which indent?", "spaces"), s.Say("waiting"), s.Say("tabs it is")}}}
	tr.opts.Ask = func(context.Context, orchestrator.Question) string {
		if ctx.Err() != nil {
			return "tabs"
		}
		interrupt()
		return ""
	}
	m := tr.setUp(t)
	m.Run(ctx, "GO")
	if err := m.Tell("(I have undone it.)"); err != nil {
		t.Fatal(err)
	}
	tr.result = m.Resume(t.Context(), "")
	tr.want("done none [] []")
	fixture.Contains(t, tr.heard("GO"), "(I have undone it.)", "tabs\n(This came while a question was open")
}

func TestTheUsersCommandSharesNoCredentials(t *testing.T) {
	tr := &trial{home: fixture.Dir(t, fixture.Files{".aws/credentials": prose, "notes": "public"})}
	m := tr.setUp(t)
	for line, shared := range map[string]bool{"cat ~/.aws/credentials": false, "cat $HOME/.aws/*": false, "cat ~/notes": true} {
		result, err := m.Shell(t.Context(), line, io.Discard)
		if err != nil || result.ExitCode != 0 || (result.Note != "") != shared {
			t.Errorf("%s: %+v, %v", line, result, err)
		}
	}
}

func TestALimitPausesThoseWhoWait(t *testing.T) {
	tr := &supervised{trial: trial{yaml: "limits: {tokens: 100000}"}}
	costly := s.Use(s.Read("x"))
	costly.Usage = &s.Usage{Input: 99_000, Output: 10}
	tr.play(t, s.Parts{
		"GO": {s.Use(s.Task("code", "A")), costly, tell("code-1-1", "tabs"), s.Say("waiting"), s.Say("done")},
		"A":  {ask("Which indent?", "spaces"), s.Use(s.Write("a", "\t")), s.Say("wrote")},
	}, map[string]func(*s.Request){"A/1": tr.untilPlannerReply(4)})
	tr.want("budget none [1:in_progress] []")
	tr.resume("limits: {tokens: 0}", "").want("done none [1:done] [a]")
}

func TestALimitPausesAChainOfQuestions(t *testing.T) {
	tr := &supervised{trial: trial{yaml: "limits: {tokens: 100000, depth: 2}\nagents: {middle: {extends: plan, tools: [task, ask], delegates: [plan]}}"}}
	costly := s.Use(s.Read("x"))
	costly.Usage = &s.Usage{Input: 99_000, Output: 10}
	tr.play(t, s.Parts{
		"GO": {s.Use(s.Task("middle", "M")), costly},
		"M":  {s.Use(s.Task("plan", "G")), ask("Which?", "any")},
		"G":  {ask("Which?", "any")},
	}, nil).want("budget none [1:in_progress middle-1-1/1:in_progress] []")
}

func TestCancellingATodoStopsItsTask(t *testing.T) {
	tr := &supervised{trial: trial{yaml: "limits: {parallel: 1}"}}
	tr.play(t, s.Parts{
		"GO": {s.Use(inBackground("A"), inBackground("QUEUED")), s.Use(cancelTodo("2")), s.Say("waiting"), s.Say("waiting"), s.Say("done")},
		"A":  writes("a", "1"),
	}, map[string]func(*s.Request){"A/0": tr.untilPlannerReply(3)})
	tr.want("done none [1:done 2:cancelled] [a]")
	tr.wantRequests("QUEUED", 0)
}

func TestACorrectedTodoNamesItsCommit(t *testing.T) {
	tr := &supervised{trial: trial{dir: fixture.Repo(t, fixture.Files{"keep": ""}), opts: app.Options{Branch: "b"}}}
	tr.play(t, s.Parts{
		"GO":  {s.Use(inBackground("Old name")), s.Use(s.Todos(s.Args{"id": "1", "content": "New name"})), s.Say("waiting"), s.Say("done")},
		"Old": writes("a", "1"),
	}, map[string]func(*s.Request){"Old name/0": tr.untilPlannerReply(3)})
	fixture.Contains(t, fixture.Git(t, tr.dir, "log", "-1", "--format=%s", "b"), "New name")
}

func TestAParentThatRunsOutOfTimeStopsItsQueuedWorkers(t *testing.T) {
	tr := &supervised{trial: trial{yaml: "agents: {planner: {timeout: 1s}}\nlimits: {parallel: 1}"}}
	tr.play(t, s.Parts{"GO": {s.Use(s.Task("plan", "A"), s.Task("plan", "QUEUED"))}, "A": says("late")}, map[string]func(*s.Request){"A/0": forever})
	tr.wantRequests("QUEUED", 0)
	if tr.result.Status != orchestrator.StatusIncomplete {
		t.Errorf("%s: %s", tr.result.Status, tr.problem())
	}
}

func TestAFreshRungKnowsWhatTheLastWasTold(t *testing.T) {
	tr := &supervised{trial: trial{yaml: "agents: {plan: {escalate: [{}], max_turns: 2}}", rewrites: true}}
	tr.script = func(r *s.Request) s.Reply {
		switch {
		case r.Task() == "GO" && r.Turn() == 0:
			return s.Use(s.Task("plan", "A"))
		case r.Task() == "GO" || strings.Contains(r.Opening(), "You take over"):
			return s.Say("done")
		case r.Turn() == 0:
			tr.give(orchestrator.Order{Agent: "plan-1-1", Text: "hands off"})
		}
		return s.Use(s.Read("x"))
	}
	tr.carryOut(t).want("done none [1:done] []")
	fixture.Contains(t, tr.heard("A"), "You take over", "The user adds:\nhands off")
}

func TestAGuidedRunCarriesOutAMessageOnce(t *testing.T) {
	tr := &supervised{trial: trial{files: fixture.Files{"a.txt": "old\n"}, yaml: "models: {m: {guided: true}}", rewrites: true}}
	replies := inTurn(`{"kind": "change"}`, draft("a.txt", "new\n"), draft("a.txt", "NEW\n"))
	requests := 0
	tr.script = func(r *s.Request) s.Reply {
		requests++
		if requests == 2 {
			tr.give(orchestrator.Order{Text: "in capitals"})
		}
		return replies(r)
	}
	tr.carryOut(t).want("done none [1:done] [a.txt]")
	tr.wantFile("a.txt", "NEW\n")
	fixture.Contains(t, asked(tr.server.Requests()[2]), "in capitals")
}

// TestRandomOrders gives messages and stops at random requests of a run of 16 workers.
func TestRandomOrders(t *testing.T) {
	for seed := range uint64(*orderSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			randomOrders(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func randomOrders(t *testing.T, random *rand.Rand) {
	const count = 16
	var tasks []s.Call
	for i := range count {
		tasks = append(tasks, s.Task("code", fmt.Sprint("W", i), "background", random.IntN(2) == 0))
	}
	tr := &supervised{trial: trial{yaml: fmt.Sprintf("limits: {parallel: %d}", []int{3, count}[random.IntN(2)])}}
	var mu sync.Mutex
	var taken []orchestrator.Order
	orderAtRandom := func() {
		mu.Lock()
		defer mu.Unlock()
		order := orchestrator.Order{Text: fmt.Sprintf("<note %d>", len(taken)), Agent: fmt.Sprint("code-1-", 1+random.IntN(count))}
		switch n := random.IntN(24); {
		case n < 2 && len(taken) < 12:
			order.Agent = ""
		case n < 5:
			order.Stop = true
		case n > 9:
			return
		}
		if tr.session.Give(order) == nil {
			taken = append(taken, order)
		}
	}
	tr.script = func(r *s.Request) s.Reply {
		if r.Task() == "GO" {
			return planFor(r, tasks)
		}
		orderAtRandom()
		return writeTwice(r)
	}
	tr.carryOut(t)
	if tr.result.Status != orchestrator.StatusDone && tr.result.Status != orchestrator.StatusIncomplete {
		t.Fatalf("%s: %s", tr.result.Status, tr.problem())
	}

	var kept strings.Builder
	for _, patch := range tr.result.Patches {
		kept.WriteString(fixture.Read(patch, ""))
	}
	heard := map[string]string{}
	for _, e := range tr.events {
		if e.Message == nil {
			continue
		}
		if e.Message.Role == workers.RoleUser {
			heard[e.Agent] += e.Message.Text
		}
		// The id of a write is the name of its file.
		if file := e.Message.CallID; strings.HasPrefix(file, "file") && e.Message.Fault == "" {
			file, _, _ = strings.Cut(file, "_")
			if fixture.Read(tr.dir, file) != file && !strings.Contains(kept.String(), "+"+file+"\n") {
				t.Errorf("%s is lost", file)
			}
		}
	}
	reported := heard["main"] + tr.heard("GO")
	for _, order := range taken {
		if order.Stop {
			continue
		}
		for agent, text := range heard {
			if n := strings.Count(text, "adds:\n"+order.Text); n > 1 || n == 0 && agent == "main" && order.Agent == "" {
				t.Errorf("%s heard %s %d times", agent, order.Text, n)
			}
		}
		if _, started := heard[order.Agent]; started && !strings.Contains(reported, order.Text) {
			t.Errorf("the planner never learnt of %+v", order)
		}
	}
	for _, agent := range tr.result.Agents[1:] {
		stopped := slices.ContainsFunc(taken, func(o orchestrator.Order) bool { return o.Stop && o.Agent == agent.ID })
		if agent.Status != workers.Done && (!stopped || agent.Status != workers.Stopped) {
			t.Errorf("%s is %s: %s", agent.ID, agent.Status, agent.Reason)
		}
	}
}

func planFor(r *s.Request, tasks []s.Call) s.Reply {
	if r.Turn() == 0 {
		return s.Use(tasks...)
	}
	return s.Say("waiting, or done")
}

// writeTwice writes two files, one a turn, and repeats a write that was not run.
func writeTwice(r *s.Request) s.Reply {
	written := 0
	for _, m := range r.Messages {
		if m.Role == "tool" && !strings.HasPrefix(m.Text, "Error") {
			written++
		}
	}
	if written == 2 {
		return s.Say("wrote")
	}
	task, _, _ := strings.Cut(r.Task(), "\n")
	file := fmt.Sprintf("file%sn%d", task, written)
	call := s.Write(file, file)
	call.ID = fmt.Sprint(file, "_", r.Turn())
	return s.Use(call)
}

func TestAMessageDoesNotMakeEachReportCostARequest(t *testing.T) {
	tr := new(supervised)
	afterReports := func(n int) func(*s.Request) {
		return func(r *s.Request) {
			tr.untilPlannerReply(2)(r)
			tr.until(r, n, func(e orchestrator.Event) bool { return e.Kind == orchestrator.MailReport })
		}
	}
	tr.play(t, s.Parts{
		"GO": {s.Use(s.Task("code", "A"), s.Task("code", "B"), s.Task("code", "C")), s.Say("waiting"), s.Say("done")},
		"A":  writes("a", "1"), "B": writes("b", "1"), "C": writes("c", "1"),
	}, map[string]func(*s.Request){
		"A/0": func(*s.Request) { tr.give(orchestrator.Order{Agent: orchestrator.TopAgent, Text: "be brief"}) },
		"A/1": afterReports(0), "B/0": afterReports(1), "C/0": afterReports(2),
	})
	tr.want("done none [1:done 2:done 3:done] [a b c]")
	tr.wantRequests("GO", 3)
	fixture.Contains(t, tr.server.Of("GO")[2].Last().Text, "wrote a", "wrote b", "wrote c")
}

func TestALaterTaskIsShownTheFilesOfThoseBeforeIt(t *testing.T) {
	tr := &supervised{trial: trial{files: fixture.Files{"old.txt": ""}}}
	tr.play(t, s.Parts{
		"GO": {s.Use(s.Todos(s.Todo("a"), s.Todo("b", "a")), s.Task("code", "A", "todo", "a"), s.Task("plan", "B", "todo", "b")), s.Say("done")},
		"A":  writes("fresh.txt", "1"), "B": says("seen"),
	}, nil)
	project, _, _ := strings.Cut(tr.server.Of("B")[0].Opening(), "# Your task")
	fixture.Contains(t, project, "old.txt", "fresh.txt")
}

func TestAWorkerThatWaitsForAnAnswerReadsOtherMessagesWithIt(t *testing.T) {
	tr := new(supervised)
	tr.play(t, s.Parts{
		"GO": {s.Use(s.Task("code", "A")), s.Use(s.Read("x")), tell("code-1-1", "use tabs"), s.Say("waiting"), s.Say("done")},
		"A":  {ask("Which indent?", "spaces"), s.Use(s.Write("a", "\t")), s.Say("wrote")},
	}, map[string]func(*s.Request){
		"GO/1": func(*s.Request) { tr.give(orchestrator.Order{Text: "be brief"}) },
		"A/1":  tr.untilPlannerReply(4),
	})
	tr.want("done none [1:done] [a]")
	fixture.Contains(t, tr.server.Of("A")[1].Last().Text, "be brief", "use tabs")
}
