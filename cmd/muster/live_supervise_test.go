//go:build unix

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// twoWorkers plays a run whose workers each write a file and then hang. ONE goes on at the gate, and writes what it has heard.
func twoWorkers(t *testing.T, held gate) *s.Server {
	return fixture.LaxServer(t, func(r *s.Request) s.Reply {
		heard, called := toldSoFar(r)
		part, _, _ := strings.Cut(r.Task(), "\n")
		switch {
		case part == "GO" && r.Turn() == 0:
			return s.Use(s.Task("code", "ONE"), s.Task("code", "TWO"))
		case part == "GO":
			return s.Say("All over.")
		case r.Turn() == 0:
			return s.Use(s.Write(part+".txt", "first of "+part+"\n"), s.Read("missing"+strings.Repeat("-and-long", 8)))
		case part == "TWO":
			return s.Reply{Delay: 1 << 40}
		case strings.Contains(heard, "use tabs") && !strings.Contains(called, "tabs.txt"):
			return s.Use(s.Write("tabs.txt", "tabs\n"))
		}
		held.hold(r)
		return s.Say("ok")
	})
}

func TestAWorkerIsOpenedMessagedAndStopped(t *testing.T) {
	t.Parallel()
	for _, inChat := range []bool{false, true} {
		held := make(gate)
		var tty *terminal
		if inChat {
			tty = chat(t, twoWorkers(t, held), nil).enter("GO")
		} else {
			tty = onTerminal(command(t, twoWorkers(t, held), nil, "run", "GO"), 100, 30).open()
		}
		tty.sees("● code-1-1", "a failed read").sees("● code-1-2", "Ctrl-O opens a worker").press("\x0f").sees("worker 1 of 2")
		if !strings.Contains(tty.text(), "● code-1-1 ONE") { // they start in any order
			tty.press("\t")
		}
		tty.sees("● code-1-1 ONE", "✓ write ONE.txt", "✗ read missing", "Diff so far", "+first of ONE", "Ctrl-X stops it · Esc back")
		tty.enter("use tabs").sees("code-1-1: message from the user: use tabs")
		tty.press("\t").sees("● code-1-2 TWO", "+first of TWO")
		tty.press("\x18").sees("Press Ctrl-X again to stop code-1-2").press("\x18").sees("now: ended: stopped")
		tty.enter("too late").sees("Not sent: code-1-2 has ended").press("\x03")
		tty.press("\x1b").sees("■ TWO · code-1-2 · stopped", "● planner", "waiting for its workers")
		fixture.Lacks(t, tty.raw.String(), "\a")
		close(held)
		tty.sees("All over.", "tabs.txt")
		if inChat {
			tty.enter("exit").ends(0)
		} else {
			tty.ends(1) // the stopped worker's todo is still open
		}
		fixture.Contains(t, tty.raw.String(), "\a\x1b]9;muster: the run has ended")
	}
}

// asking plays a planner that asks at once, while a worker waits at the gate to run a command.
func asking(t *testing.T, held gate) *s.Server {
	return fixture.LaxServer(t, func(r *s.Request) s.Reply {
		heard, _ := toldSoFar(r)
		switch {
		case r.Task() == "GO" && r.Turn() == 0:
			question := s.Args{"question": "Which indent?", "choices": []string{"tabs", "spaces"}, "assume": "keep it"}
			return s.Use(s.Tool("ask", question), s.Task("code", "TOUCH", "background", true))
		case r.Task() == "GO":
			for _, answer := range []string{"spaces", "three dots"} {
				if strings.Contains(heard, answer+"\n(This came while a question") {
					return s.Say("Chose " + answer + ".")
				}
			}
			return s.Say("No answer so far.")
		case r.Turn() == 0:
			held.hold(r)
			return s.Use(s.Bash("touch made"))
		}
		return s.Say("ok")
	})
}

func TestAQuestionWaitsWithoutHoldingUpAnApproval(t *testing.T) {
	t.Parallel()
	shown := map[string]string{"2": "Chose spaces.", "three dots": "Chose three dots.", "/skip": "main assumed: keep it (it asked: Which indent?)"}
	for typed, want := range shown {
		for _, where := range []string{"chat", "xterm", "dumb"} {
			t.Run(where+" "+typed, func(t *testing.T) {
				t.Parallel()
				held := make(gate)
				args := []string{"--config", "c.yaml"}
				if where != "chat" {
					args = append(args, "run", "GO")
				}
				tty := onTerminal(command(t, asking(t, held), fixture.Files{"c.yaml": askForTouch}, args...), 100, 40)
				if where == "dumb" {
					tty.Env = append(tty.Env, "TERM=dumb")
				}
				tty.open()
				if where == "chat" {
					tty.sees("Enter sends").enter("GO")
				}
				tty.sees("Which indent?", "2. spaces", "it assumes: keep it", "/skip")
				switch where {
				case "chat":
					tty.enter("/cost").sees("Cost")
					fallthrough
				case "xterm":
					tty.sees("● planner", "waiting for an answer")
					close(held)
					tty.sees("Allow code-1-2 to run it?").enter("y").sees("✓ TOUCH", "[2] spaces")
				case "dumb":
					close(held)
					tty.sees("An approval waits too").enter("").sees("Allow it?").enter("y").sees("Allow it?", "Your answer")
				}
				tty.enter(typed).sees(want).sees("done", "1 file changed")
				if where == "chat" {
					tty.enter("exit")
				}
				tty.ends(0)
				fileIs(t, tty.Dir, "made", "")
				if where != "dumb" {
					fixture.Contains(t, tty.raw.String(), "\a\x1b]9;muster: a question waits", "\a\x1b]9;muster: an approval waits")
				}
			})
		}
	}
}

func TestWithYesNobodyIsAsked(t *testing.T) {
	t.Parallel()
	held := make(gate)
	close(held)
	server := asking(t, held)
	tty := onTerminal(command(t, server, nil, "run", "--yes", "GO"), 120, 30).open()
	tty.ends(0).sees("Nobody can answer", "main assumed: keep it")
	fixture.Contains(t, tty.sibling(server, "show").exits(0).stdout.String(), "main assumed: keep it")
	fixture.Contains(t, tty.sibling(server, "show", "--agent", "main").exits(0).stdout.String(), "asks: Which indent? (tabs / spaces)")
}

// The emulator of the other tests cuts its rows when it narrows, and tmux wraps them.
func TestNarrowingLeavesNoStaleRows(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Skip("no tmux")
	}
	for _, args := range []string{"", " run GO"} {
		p := command(t, twoWorkers(t, make(gate)), nil)
		socket := filepath.Join(t.TempDir(), "s")
		tmux := func(args ...string) string {
			cmd := exec.Command("tmux", append([]string{"-u", "-f", "/dev/null", "-S", socket}, args...)...)
			cmd.Dir = p.Dir
			cmd.Env = p.Env
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("tmux %q: %v: %s", args, err, out)
			}
			return string(out)
		}
		await := func(ready func(screen string) bool) {
			t.Helper()
			for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
				screen := tmux("capture-pane", "-p", "-S", "-")
				if ready(screen) {
					return
				}
				if time.Since(began) > patience {
					t.Fatalf("the terminal shows:\n%s", screen)
				}
			}
		}
		tmux("new-session", "-d", "-x", "130", "-y", "40", "seq 50; exec '"+strings.Join(p.Args, "' '")+"'"+args)
		tmux("set-option", "remain-on-exit", "on")
		t.Cleanup(func() {
			defer tmux("kill-server")
			// muster writes its state as it ends, so its folder must outlast it.
			tmux("run-shell", "kill #{pane_pid}")
			await(func(string) bool { return tmux("display-message", "-p", "#{pane_dead}") == "1\n" })
		})
		if args == "" {
			await(func(screen string) bool { return strings.Contains(screen, "Enter sends") })
			tmux("send-keys", "GO", "Enter")
		}
		await(func(screen string) bool { return strings.Count(screen, "a failed read") == 2 })
		above, _, _ := strings.Cut(tmux("capture-pane", "-p", "-J", "-S", "-"), "Todos")
		for _, width := range []int{70, 34} {
			tmux("resize-window", "-x", fmt.Sprint(width))
			await(func(screen string) bool { // each worker's row has been cut to the new width
				cut := 0
				for line := range strings.Lines(screen) {
					if strings.HasPrefix(line, "● code") && strings.HasSuffix(line, "…\n") {
						cut++
					}
				}
				return cut == 2
			})
			screen := tmux("capture-pane", "-p", "-J", "-S", "-")
			if !strings.HasPrefix(screen, above+"Todos") || strings.Count(screen, "Todos") != 1 || strings.Count(screen, "● planner") != 1 {
				t.Errorf("at %d columns:\n%s", width, screen)
			}
		}
	}
}
