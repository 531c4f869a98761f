//go:build unix

package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

var soakRuns = flag.Int("soak", 6, "how many runs TestSoak kills")

// crashParts has a reader, a command that must not run twice, a repair, and a held change with its dependent.
var crashParts = s.Parts{
	"GO": {
		s.Use(s.Todos(s.Todo("look"), s.Todo("a"), s.Todo("b"), s.Todo("c", "a", "look")),
			s.Task("explore", "LOOK", "todo", "look"), s.Task("code", "B", "todo", "b"),
			s.Task("code", "A", "todo", "a", "verify", false), s.Task("code", "C", "todo", "c", "files", []string{"a"})),
		s.Say("all done"),
	},
	"LOOK": {s.Use(s.Read("log")), s.Say("seen")},
	"A":    {s.Use(s.Write("a", "bad until C\n"), s.Bash("echo A >> log")), s.Say("a")},
	"B":    {s.Use(s.Write("b", "bad\n")), s.Say("b"), s.Use(s.Write("b", "good\n")), s.Say("b mended")},
	"C":    {s.Use(s.Bash("echo C >> log"), s.Write("a", "good\n")), s.Say("c")},
}

// careful plays crashParts, and checks and redoes a command whose outcome is unknown.
func careful(r *s.Request) s.Reply {
	part, _, _ := strings.Cut(r.Task(), "\n")
	if r.Turn() > 0 && r.Last().Role == "tool" && strings.Contains(strings.Join(r.Results(), ""), "outcome unknown") {
		return s.Use(s.Bash(fmt.Sprintf("grep -q %[1]s log || echo %[1]s >> log", part)))
	}
	if r.Turn() > 0 && strings.Contains(r.Last().Text, "what you have not seen of it") { // in an archived run, C was not shown the file
		return s.Use(s.Bash("grep -q bad a && echo good > a"))
	}
	turn := 0
	for _, m := range r.Messages {
		if m.Role == "assistant" && (len(m.Calls) == 0 || !strings.Contains(m.Calls[0].Args, "grep -q")) {
			turn++
		}
	}
	return crashParts[part][turn]
}

// victim is one project whose run is killed and resumed.
type victim struct {
	t      *testing.T
	server *s.Server
	first  *process
	// answered counts the replies in the journal by task, and seen the requests before the latest kill.
	answered map[string]int
	seen     int
}

func newVictim(t *testing.T, settings string) *victim {
	server := fixture.Server(t, careful)
	args := []string{"run", "--yes", "--verify", "! cat a b 2>&1 | grep bad", "--output", "jsonl", "GO"}
	return &victim{t: t, server: server, first: command(t, server, fixture.Files{"log": "start\n"}, args...).settings(settings)}
}

// runDir is the folder of the project's only run, or "".
func (p *process) runDir() string {
	for _, run := range runs.State(filepath.Join(p.home(), ".local/state/muster")).List() {
		if run.Project != "" { // its journal has begun
			return run.Dir
		}
	}
	return ""
}

// takeStock fails the test if the last process paid again for a reply, and returns the number of records.
func (v *victim) takeStock() (records int) {
	requests := v.server.Requests()
	for _, r := range requests[v.seen:] {
		if r.Turn() < v.answered[r.Task()] {
			v.t.Errorf("%q asked again for its reply %d", r.Task(), r.Turn()+1)
		}
	}
	v.seen, v.answered = len(requests), map[string]int{}
	tasks := map[string]string{}
	err := journal.Read(v.first.runDir(), func(e orchestrator.Event) {
		if records++; e.Message != nil && e.Message.Role == "user" {
			tasks[e.Agent] = cmp.Or(tasks[e.Agent], e.Message.Text)
		} else if e.Message != nil && e.Message.Role == "assistant" {
			v.answered[tasks[e.Agent]]++
		}
	})
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		v.t.Fatal(err)
	}
	return records
}

func (v *victim) wantWhole(result map[string]any) {
	v.t.Helper()
	v.takeStock()
	dir := v.first.Dir
	got := fmt.Sprintf("%v %v %v %q %v", result["status"], result["verify"], result["files"], fixture.Read(dir, "a")+fixture.Read(dir, "b")+fixture.Read(dir, "log"), result["patches"])
	if want := `done passed [a b log] "good\ngood\nstart\nA\nC\n" <nil>`; got != want {
		v.t.Errorf("got  %s\nwant %s\n%v", got, want, result)
	}
}

func TestAKillAfterEveryRecord(t *testing.T) {
	dies := filepath.Join(t.TempDir(), "dies")
	if out, err := build("./testdata/dies", dies); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, mode := range []string{"isolated", "inplace"} {
		settings := "workspace: {mode: " + mode + "}"
		whole := newVictim(t, settings)
		whole.first.exits(0)
		whole.wantWhole(whole.first.then("show", "--output", "json").exits(0).object())
		for n := range whole.takeStock() {
			t.Run(fmt.Sprint(mode, "/", n+1), func(t *testing.T) {
				t.Parallel()
				v := newVictim(t, settings)
				v.first.Path, v.first.Env = dies, append(v.first.Env, fmt.Sprint("DIE_AFTER=", n+1))
				if _ = v.first.start().Wait(); v.takeStock() != n+1 && !v.first.ProcessState.Success() {
					t.Fatalf("it did not die at record %d: %s", n+1, &v.first.stderr)
				}
				if n%2 == 1 {
					torn := fixture.Read(v.first.runDir(), runs.JournalFile) + fmt.Sprintf(`{"seq":%d,"type":"mess`, n+2)
					fixture.Write(t, v.first.runDir(), fixture.Files{runs.JournalFile: torn})
				}
				v.wantWhole(v.first.then("resume", "--output", "json").exits(0).object())
			})
		}
	}
}

// TestSoak kills each run again and again, at moments that no record marks.
func TestSoak(t *testing.T) {
	began := time.Now()
	newVictim(t, "").first.exits(0)
	span, kills := time.Since(began), 0
	for seed := range *soakRuns {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		v := newVictim(t, []string{"", "", "workspace: {mode: inplace}"}[seed%3])
		for p, lives := v.first, 4; ; lives-- {
			p.start()
			killer := time.AfterFunc(time.Duration(random.Int64N(int64(span))), func() { _ = p.Process.Kill() })
			if lives <= 0 {
				killer.Stop()
			}
			_ = p.Wait() // judged by the code
			if killer.Stop(); p.ProcessState.Success() {
				break
			} else if p.ProcessState.Exited() {
				t.Fatalf("seed %d: exit code %d: %s", seed, p.ProcessState.ExitCode(), &p.stderr)
			}
			kills++
			if v.takeStock(); v.first.runDir() == "" {
				p = p.then(v.first.Args[1:]...)
			} else {
				p = p.then("resume")
			}
		}
		v.wantWhole(v.first.then("show", "--output", "json").exits(0).object())
	}
	t.Logf("%d kills in %d runs", kills, *soakRuns)
}
