//go:build unix

package main

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestLiveViewFromTodosToEnding(t *testing.T) {
	t.Parallel()
	parts, held := s.Parts{
		"GO":  {s.Use(s.Todos(s.Args{"id": "1", "content": "直す"}), s.Task("code", "FIX", "todo", "1")), s.Say("All **fixed**\x1b]0;title\a.\n\n- one")},
		"FIX": {s.Use(s.Bash("touch made")), s.Use(s.Edit("a.txt", "old", "new")), s.Say("ok")},
	}, make(gate)
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if r.Task() != "GO" && r.Turn() == 2 {
			held.hold(r)
		}
		return parts.Play(r)
	})
	p := command(t, server, fixture.Files{"a.txt": "old\n", "c.yaml": askForTouch}, "run", "--config", "c.yaml", "--verify", "true", "--max-tokens", "900000", "GO")
	tty := onTerminal(p, 80, 24).open()
	tty.sees("code-1-2 wants to run this", "touch made", "Allow code-1-2 to run it?").enter("always").sees("Type one of the letters").enter("y")
	tty.sees("Todos 0 of 1 done", "▸ 直す", "● planner", "● code-1-2", "after edit a.txt", "/900k tokens")
	close(held)
	tty.ends(0).sees("✓ 直す · code-1-2", "All fixed.", "• one", "a.txt │ 2 +-", "✓ done · 2 files changed (+1 -1) in the working tree · verification passed", "2 agents", "muster diff ")
	fixture.Lacks(t, tty.text(), "Todos 0", "● planner", "Working")
	fixture.Lacks(t, tty.raw.String(), "]0;title")
	fileIs(t, p.Dir, "made", "")
}

func TestLiveViewRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code int
		stop func(*terminal)
	}{
		{130, func(tty *terminal) { tty.press("\x03") }},
		{143, func(tty *terminal) { tty.signal(syscall.SIGTERM, 1) }},
		{143, func(tty *terminal) { tty.signal(syscall.SIGTERM, 2) }},
		{131, func(tty *terminal) { tty.signal(syscall.SIGQUIT, 1) }},
	} {
		server := fixture.Server(t, func(*s.Request) s.Reply { return s.Reply{Delay: 1 << 40} })
		tty := onTerminal(command(t, server, nil, "run", "GO"), 80, 24).open().sees("● planner")
		c.stop(tty)
		if tty.ends(c.code); c.code != 131 {
			tty.sees("■ interrupted", "muster resume ")
		}
	}
}

func TestLiveViewWithRedirectedStreams(t *testing.T) {
	t.Parallel()
	held := make(gate)
	server := fixture.Server(t, func(r *s.Request) s.Reply { held.hold(r); return s.Say("**yes**") })
	tty := onTerminal(command(t, server, nil, "run", "-"), 80, 24)
	tty.Stdin, tty.Stdout, tty.Env = strings.NewReader("GO"), &tty.stdout, append(tty.Env, "NO_COLOR=yes")
	tty.open().sees("● planner", "Working")
	close(held)
	fixture.Lacks(t, tty.ends(0).text(), "yes", "Working")
	fixture.Contains(t, tty.stdout.String(), "**yes**\n\ndone: no files changed")
	if colour := regexp.MustCompile(`\x1b\[(\d+;)*3\d[;m]`).FindString(tty.raw.String()); colour != "" {
		t.Errorf("a colour under NO_COLOR: %q", colour)
	}

	for env, output := range map[string]string{"TERM=dumb": "text", "TERM=xterm": "json"} {
		plain := onTerminal(command(t, server, nil, "run", "--output", output, "GO"), 200, 24)
		plain.Env = append(plain.Env, env)
		fixture.Lacks(t, plain.open().ends(0).sees("started: GO", "**yes**").raw.String(), "\x1b")
	}
}

func TestLiveViewOfABatchOnASmallTerminal(t *testing.T) {
	t.Parallel()
	files, held := fixture.Files{}, make(gate)
	for i := range 30 {
		files[fmt.Sprint("f", i, ".txt")] = "x"
	}
	server := fixture.Server(t, func(r *s.Request) s.Reply { held.hold(r); return s.Say("fine") })
	tty := onTerminal(command(t, server, files, "batch", "--agent", "plan", "--parallel", "30", "--files", "*.txt", "Read it"), 40, 10).open()
	tty.sees("0/30", "● plan f", "more workers", "Working")
	close(held)
	fixture.Lacks(t, tty.ends(0).sees("30 items: 30 done", "✓ done").text(), "more workers")
}

func planning(t *testing.T) *s.Server {
	return fixture.Server(t, func(r *s.Request) s.Reply {
		last := r.Last()
		switch {
		case strings.HasPrefix(r.Task(), "FIX"):
			return s.Parts{"FIX": {s.Use(s.Write("a.txt", "new\n")), s.Say("ok")}}.Play(r)
		case last.Role == "tool":
			return s.Say("That is it.")
		case strings.Contains(last.Text, "is approved"):
			return s.Use(s.Task("code", "FIX", "todo", "1"))
		case strings.Contains(last.Text, "Smaller"):
			return s.Use(s.Todos(s.Args{"id": "1", "content": "a small step"}))
		}
		return s.Use(s.Todos(s.Args{"id": "1", "content": "a big step"}))
	})
}

func TestPlanIsRevisedAndApprovedOnATerminal(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"xterm", "dumb"} {
		tty := onTerminal(command(t, planning(t), nil, "run", "--plan", "GO"), 100, 24)
		tty.Env = append(tty.Env, "TERM="+name)
		tty.open().sees("a big step", "Carry out this plan?").enter("Smaller").sees("a small step", "planned", "Carry out this plan?")
		fileIs(t, tty.Dir, "a.txt", "<missing>")
		tty.enter("y").ends(0)
		fileIs(t, tty.Dir, "a.txt", "new\n")
	}
}

func TestPlanWaitsForAResume(t *testing.T) {
	t.Parallel()
	server := planning(t)
	declined := onTerminal(command(t, server, nil, "run", "--plan", "NO"), 80, 24).open()
	declined.sees("Carry out this plan?").enter("n").ends(0).sees("muster resume ", "carries out the plan")

	p := command(t, server, nil, "run", "--plan", "GO").exits(0)
	fixture.Contains(t, p.stdout.String(), "todo 1 (pending): a big step", "planned: no files changed")
	fixture.Contains(t, p.stderr.String(), "approves the plan")
	if got := p.sibling(server, "resume", "--output", "json", "Smaller please").exits(0).object(); got["status"] != "planned" || got["error"] != nil {
		t.Errorf("revising gave %v", got)
	}
	fileIs(t, p.Dir, "a.txt", "<missing>")
	p.sibling(server, "resume").exits(0)
	fileIs(t, p.Dir, "a.txt", "new\n")
}
