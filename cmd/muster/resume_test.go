//go:build unix

package main

import (
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

var twoSteps = s.Parts{
	"GO": {s.Use(s.Task("code", "WORK")), s.Say("done"), s.Use(s.Task("code", "and c", "resume", "code-1-1")), s.Say("done again")},
	"WORK": {
		s.Use(s.Bash("echo a >> a")), s.Use(s.Write("b", "b\n")), s.Say("wrote a and b"),
		s.Use(s.Bash("cat a > c")), s.Say("wrote c"),
	},
}

func TestResumeAfterEachKindOfStop(t *testing.T) {
	for name, c := range map[string]struct {
		reply       s.Reply // in place of the worker's second
		exit        int
		flag, raise string
	}{
		"empty account": {reply: s.Reply{Status: 402}, exit: 4},
		"wrong key":     {reply: s.Reply{Status: 401}, exit: 4},
		"Ctrl-C":        {reply: s.Reply{Delay: 1 << 40}, exit: 130},
		"time":          {reply: s.Reply{Delay: 1 << 40}, exit: 3, flag: "--timeout=2s", raise: "--timeout=0"},
		"tokens":        {reply: s.Reply{Calls: twoSteps["WORK"][1].Calls, Usage: &s.Usage{Input: 1500, Output: 95_000}}, exit: 3, flag: "--max-tokens=100000", raise: "--max-tokens=200000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var first atomic.Pointer[process]
			var stopped atomic.Bool
			server := fixture.Server(t, func(r *s.Request) s.Reply {
				if r.Task() != "WORK" || r.Turn() != 1 || stopped.Swap(true) {
					return twoSteps.Play(r)
				}
				if c.exit == 130 {
					_ = first.Load().Process.Signal(syscall.SIGINT)
				}
				return c.reply
			})
			p := command(t, server, nil, strings.Fields("run --yes GO "+c.flag)...)
			first.Store(p.start())
			fixture.Contains(t, p.exits(c.exit).stderr.String(), "muster resume "+filepath.Base(p.runDir()))
			if fixture.Read(p.Dir, "a") != "<missing>" {
				t.Error("a stopped run delivered")
			}
			if name == "tokens" {
				p.then("resume").exits(3)
			}
			charged := "5 requests"
			if c.reply.Delay > 0 { // one was cut off
				charged = "6 requests"
			}
			out := p.then(strings.Fields("resume --model other " + c.raise)...).exits(0).stdout.String()
			fixture.Contains(t, out, "done: 2 files changed (+2 -0)", charged)
			fixture.Lacks(t, out, "not delivered")
			if requests := server.Requests(); requests[len(requests)-1].Model != "other" || fixture.Read(p.Dir, "a") != "a\n" {
				t.Errorf("the model is %q, and a holds %q", requests[len(requests)-1].Model, fixture.Read(p.Dir, "a"))
			}
		})
	}
}

func TestFollowUp(t *testing.T) {
	server := fixture.Server(t, twoSteps.Play)
	p := command(t, server, nil, "run", "--yes", "GO").exits(0)
	fixture.Contains(t, p.then("resume").exits(0).stdout.String(), "had finished already", "5 requests")

	fixture.Write(t, p.Dir, fixture.Files{"a": "the user's\n"})
	fixture.Contains(t, p.then("resume", filepath.Base(p.runDir()), "more").exits(0).stdout.String(), "done again", "9 requests")
	if got := fixture.Read(p.Dir, "a") + fixture.Read(p.Dir, "c"); got != "the user's\nthe user's\n" {
		t.Errorf("a and c hold %q", got)
	}
	fixture.Contains(t, p.then("diff").exits(0).stdout.String(), "+++ b/b", "+++ b/c")
	fixture.Contains(t, p.then("runs").exits(0).stdout.String(), filepath.Base(p.runDir()), "done", "GO")
	fixture.Contains(t, p.then("show").exits(0).stdout.String(), "code-1-1  done    5 ", "main      done    4 ")
	fixture.Contains(t, p.then("show", "--agent", "code-1-1").exits(0).stdout.String(), `bash {"command":"cat a`, "wrote c")
}

func TestALiveRunIsNotResumed(t *testing.T) {
	p, _ := busy(t)
	fixture.Contains(t, p.then("resume").exits(2).stderr.String(), "still running")
	fixture.Contains(t, p.then("runs").exits(0).stdout.String(), "running")
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	fixture.Contains(t, p.exits(-1).then("show").exits(0).stdout.String(), "ended without a result", "muster resume")
}

func TestAFullDisk(t *testing.T) {
	long := s.Parts{"GO": {s.Use(s.Bash("echo a >> a")), s.Say(strings.Repeat("long ", 20_000))}}
	p := command(t, fixture.Server(t, long.Play), nil, "run", "--yes", "--agent", "code", "GO")
	// No file may pass 64 KiB, which the journal does with the last reply.
	p.Path, p.Args = "/bin/sh", append([]string{"sh", "-c", `trap '' XFSZ; ulimit -f 128; exec "$@"`, "sh"}, p.Args...)
	fixture.Contains(t, p.exits(4).stderr.String(), "write the journal", "muster resume")
	if p.then("resume").exits(0); fixture.Read(p.Dir, "a") != "a\n" {
		t.Errorf("a holds %q", fixture.Read(p.Dir, "a"))
	}
}

func TestAJournalThatCannotBeReadIsLeftAlone(t *testing.T) {
	p := command(t, fixture.Server(t, twoSteps.Play), nil, "run", "--yes", "GO").exits(0)
	whole := fixture.Read(p.runDir(), runs.JournalFile)
	for want, content := range map[string]string{
		"format version 3, and this muster reads up to 2": strings.Replace(whole, `"version":2`, `"version":3`, 1),
		"journal.jsonl:3: the journal is damaged":         strings.Replace(whole, `"seq":3,`, `"seq":3`, 1),
		"journal.jsonl:4: the journal is damaged":         strings.Replace(whole, `"seq":4,`, `"seq":5,`, 1),
	} {
		fixture.Write(t, p.runDir(), fixture.Files{runs.JournalFile: content})
		fixture.Contains(t, p.then("resume", "more to do").exits(2).stderr.String(), want)
		fixture.Contains(t, p.then("runs").exits(0).stdout.String(), "unreadable")
		if fixture.Read(p.runDir(), runs.JournalFile) != content {
			t.Error("the journal was changed")
		}
	}
}
