//go:build unix

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// toldSoFar returns all that a request has from the user's side, and all the arguments of its calls.
func toldSoFar(r *s.Request) (heard, called string) {
	for _, m := range r.Messages {
		if m.Role == "user" || m.Role == "tool" {
			heard += m.Text + "\n"
		}
		for _, call := range m.Calls {
			called += call.Args
		}
	}
	return heard, called
}

// overseer plays a run whose replies depend only on what has been heard, and not on its order. One worker asks
// a question, which the planner answers only once the user has spoken. Another comes after it, and a third runs beside them.
func overseer(r *s.Request) s.Reply {
	heard, called := toldSoFar(r)
	part, _, _ := strings.Cut(r.Task(), "\n")
	switch {
	case part == "GO" && r.Turn() == 0:
		return s.Use(s.Todos(s.Todo("a"), s.Todo("b", "a"), s.Todo("c")),
			s.Task("code", "A", "todo", "a"), s.Task("code", "B", "todo", "b", "background", true), s.Task("code", "C", "todo", "c", "background", true))
	case part == "GO" && strings.Contains(heard, "Which indent?") && !strings.Contains(called, "resume"):
		if !strings.Contains(heard, "<steering>") {
			return s.Use(s.Read(fmt.Sprint("missing", r.Turn())))
		}
		return s.Use(s.Tool("task", s.Args{"resume": "code-1-2", "prompt": "<answer>"}))
	case part == "GO":
		return s.Say("waiting, or done")
	case part == "A" && r.Turn() == 0:
		return s.Use(s.Tool("ask", s.Args{"question": "Which indent?", "assume": "spaces"}))
	case part == "A" && !strings.Contains(heard, "<answer>"):
		return s.Say("waiting")
	case strings.Count(called, ".txt") == strings.Count(heard, "not run"): // no write has run
		return s.Use(s.Write(part+".txt", part))
	}
	return s.Say("wrote " + part)
}

// overseen is a run of overseer. Its message is left as the order of a sender that died too, so only the run can take it.
func overseen(t *testing.T) (*process, *s.Server) {
	var p *process
	var once sync.Once
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if heard, _ := toldSoFar(r); r.Task() == "GO" && strings.Contains(heard, "Which indent?") {
			once.Do(func() {
				fixture.Write(t, p.runDir(), fixture.Files{"orders/keep": ""})
				if err := wholefile.WriteJSON(filepath.Join(p.runDir(), "orders/1-1.json"), map[string]string{"text": "<steering>"}); err != nil {
					t.Error(err)
				}
			})
			awaitJournal(r, p, `"key":"1-1"`)
		}
		return overseer(r)
	})
	p = command(t, server, fixture.Files{"keep": ""}, "run", "--yes", "--output", "jsonl", "GO")
	return p, server
}

// awaitJournal holds a request back until the run's journal has text, or the client has left.
func awaitJournal(r *s.Request, p *process, text string) {
	for !strings.Contains(fixture.Read(p.runDir(), runs.JournalFile), text) && r.Context().Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}

func wantOverseen(t *testing.T, p *process, server *s.Server, result map[string]any) (records int) {
	t.Helper()
	got := fmt.Sprintf("%v %v %v %v", result["status"], result["files"], result["patches"], result["assumptions"])
	if want := "done [A.txt B.txt C.txt] <nil> <nil>"; got != want {
		t.Errorf("got %s, want %s\n%v", got, want, result)
	}
	p.wantFiles(fixture.Files{"A.txt": "A", "B.txt": "B", "C.txt": "C"})
	for part, wanted := range map[string][]string{
		"GO": {"adds:\n<steering>", "waits for a decision", "wrote A", "wrote B", "wrote C"},
		"A":  {"adds:\n<steering>", "<answer>"},
		"B":  {"adds:\n<steering>"},
	} {
		requests := server.Of(part)
		heard, _ := toldSoFar(requests[len(requests)-1])
		for _, text := range wanted {
			if n := strings.Count(heard, text); n != 1 {
				t.Errorf("%s heard %q %d times:\n%s", part, text, n, heard)
			}
		}
	}
	if err := journal.Read(p.runDir(), func(orchestrator.Event) { records++ }); err != nil {
		t.Fatal(err)
	}
	return records
}

func TestAKillAfterEveryRecordOfASupervisedRun(t *testing.T) {
	dies := filepath.Join(t.TempDir(), "dies")
	if out, err := build("./testdata/dies", dies); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	whole, server := overseen(t)
	whole.exits(0)
	records := wantOverseen(t, whole, server, whole.then("show", "--output", "json").exits(0).object())
	for n := 1; n <= records+5; n++ { // the number varies a little with the order of the workers
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			p, server := overseen(t)
			p.Path = dies
			p.Env = append(p.Env, fmt.Sprint("DIE_AFTER=", n))
			_ = p.start().Wait() // it is killed, unless the run is shorter
			wantOverseen(t, p, server, p.then("resume", "--output", "json").exits(0).object())
		})
	}
}

func TestSendAndStopReachARunFromAnotherTerminal(t *testing.T) {
	working := make(chan struct{}, 8)
	var p *process
	resumed := make(chan struct{})
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		heard, _ := toldSoFar(r)
		switch {
		case r.Task() == "GO" && r.Turn() == 0:
			return s.Use(s.Task("code", "A"), s.Task("code", "B"))
		case r.Task() == "GO" && strings.Contains(heard, "the user stopped it") && !strings.Contains(heard, "Saved."):
			return s.Use(s.Todos(s.Args{"id": "2", "status": "cancelled"}))
		case r.Task() == "GO":
			return s.Say("waiting, or done")
		case r.Turn() == 0:
			return s.Use(s.Write(r.Task()+".txt", "work"))
		}
		working <- struct{}{}
		select {
		case <-resumed:
		case <-r.Context().Done():
		}
		return s.Say("wrote")
	})
	p = command(t, server, fixture.Files{"keep": ""}, "run", "GO")
	fixture.Contains(t, p.then("send", "early").exits(2).stderr.String(), "there is no run")
	p.start()
	<-working
	<-working

	fixture.Contains(t, p.says("send", "use tabs"), "sent to all agents")
	fixture.Contains(t, p.then("send", "--agent", "code-9", "x").exits(2).stderr.String(), `no agent "code-9"`, "code-1-1, code-1-2")
	fixture.Contains(t, p.then("send", "use", "two", "spaces").exits(2).stderr.String(), "in quotes")
	fixture.Contains(t, p.then("send", "two", "words").exits(2).stderr.String(), "in quotes")
	fixture.Contains(t, p.then("send", " ").exits(2).stderr.String(), "empty")
	fixture.Contains(t, p.says("stop", "--agent", "code-1-2"), "its edits are kept")
	fixture.Contains(t, p.says("stop"), "muster resume")
	p.exits(130)
	fixture.Contains(t, p.then("send", "late").exits(2).stderr.String(), "is not under way")

	close(resumed)
	result := p.then("resume", "--output", "json").exits(0).object()
	if got := fmt.Sprint(result["files"]); got != "[A.txt]" {
		t.Errorf("delivered %s", got)
	}
	fixture.Contains(t, fmt.Sprint(result["patches"]), "code-1-2.patch")
	requests := server.Of("A")
	heard, _ := toldSoFar(requests[len(requests)-1])
	fixture.Contains(t, heard, "use tabs")
}

func TestNoCommandInTheSandboxCanSend(t *testing.T) {
	if !sandbox.Probe().Files {
		t.Skip("this machine has no sandbox")
	}
	var p *process
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 {
			return s.Say("UNCHANGED: tried")
		}
		orders := filepath.Join(p.runDir(), "orders")
		order := `{"text":"forged"}`
		return s.Use(
			s.Bash(fmt.Sprintf("%s send %s forged; echo exit $?", binary, filepath.Base(p.runDir()))),
			s.Bash(fmt.Sprintf("mkdir -p %s && echo '%s' > %[1]s/1.json; echo exit $?; sleep 0.2", orders, order)),
			s.Write(orders+"/2.json", order))
	})
	p = command(t, server, fixture.Files{"keep": ""}, "run", "--yes", "--agent", "code", "GO")
	p.settings("sandbox: {writable: [" + p.home() + "]}").exits(0)
	fixture.Lacks(t, strings.Join(server.Of("GO")[1].Results(), "\n"), "exit 0")
	fixture.Lacks(t, fixture.Read(p.runDir(), runs.JournalFile), `"type":"sent"`)
}
