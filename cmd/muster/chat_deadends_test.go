//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// maker plays a planner that has one file written for "GO", and repairs nothing. It answers a message that ends in "?".
func maker(t *testing.T) *s.Server {
	return fixture.LaxServer(t, func(r *s.Request) s.Reply {
		switch {
		case r.Task() == "W" && r.Turn() == 0:
			return s.Use(s.Write("made", "made\n"))
		case r.Turn() == 0:
			return s.Use(s.Task("code", "W"))
		case strings.HasSuffix(r.Last().Text, "?"):
			return s.Say("The answer.")
		}
		return s.Say("Finished.")
	})
}

func TestChatAppliesAChangeThatFails(t *testing.T) {
	t.Parallel()
	server := maker(t)
	tty := chat(t, server, fixture.Files{"c.yaml": "verify: {command: '! test -f made', when: end}"}, "--config", "c.yaml")
	tty.enter("GO").sees("○ ", "not verified yet", "/apply takes them anyway", "✗ 1", "verification failed", "/verify [COMMAND]", "/apply")
	before := len(server.Requests())
	tty.enter("why?").sees("The answer.", "still fails", "/apply")
	if n := len(server.Requests()) - before; n != 1 {
		t.Errorf("a question took %d requests", n)
	}
	tty.enter("/todos").sees("› /todos", "✗ 1").enter("/agents").sees("› /agents", "fails verification")
	fixture.Lacks(t, tty.text(), "muster apply", "✓")
	fileIs(t, tty.Dir, "made", "<missing>")

	tty.enter("/apply").sees("› /apply", "applied", "it fails verification").enter("/apply").sees("left to apply")
	fileIs(t, tty.Dir, "made", "made\n")
	tty.enter("and now?").sees("› and now?", "The answer.", "so far").enter("exit").ends(0)
	fixture.Contains(t, lastRequest(server).Last().Text, "applied your change to made")
	fixture.Lacks(t, lastRequest(server).Last().Text, "Since the last turn")
}

func TestChatVerifiesARejectedChangeAfterAQuestion(t *testing.T) {
	t.Parallel()
	server := maker(t)
	tty := chat(t, server, nil, "--verify", "! test -f made")
	tty.enter("GO").sees("✗ incomplete", "/verify [COMMAND]", "/verify none").enter("why?").sees("The answer.", "so far")
	tty.enter("/verify").sees("› /verify\n", "still refused", "so far")
	fileIs(t, tty.Dir, "made", "<missing>")
	tty.enter("/verify test -f made").sees("verifies with: test -f made", "✓ done", "verification passed")
	fileIs(t, tty.Dir, "made", "made\n")
	tty.enter("and now?").sees("› and now?", "The answer.", "so far").enter("exit").ends(0)
	fixture.Contains(t, lastRequest(server).Last().Text, "Verdict: passed")
}

func TestChatRunsCommandsAttachesFilesAndTellsOfEdits(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(*s.Request) s.Reply { return s.Say("Heard.") })
	tty := chat(t, server, fixture.Files{"src/parser.go": "package parser\n", "old": "x", ".env": "TOKEN=a1b2c3d4e5f6g7h8\nMODE=on\n"})
	tty.enter("!printf %s%s sha red; exit 3").sees("shared", "Exit code 3").enter("!!printf %s%s ke pt").sees("kept", "Exit code 0")
	tty.enter("!cat .env").sees("names a private file").enter("!cat .en*").sees("› !cat .en*", "Exit code 0")
	tty.press("see @.env and @pars").sees("@src/parser.go").enter("\tplease").sees("@src/parser.go please", "Heard.", "so far")
	fixture.Contains(t, lastRequest(server).Last().Text, "package parser", "exited with 3", "shared")
	fixture.Lacks(t, string(lastRequest(server).Body), "kept", "a1b2c3d4e5f6g7h8")
	tty.enter("!!rm old; echo more >> src/parser.go; echo A=b >> .env").sees("rm old", "Exit code 0").enter("exit").ends(0)

	if err := os.WriteFile(filepath.Join(tty.Dir, "new"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	tty = onTerminal(tty.sibling(server, "resume"), 100, 30).open().sees("Enter sends").enter("next").sees("› next", "Heard.", "so far")
	fixture.Contains(t, lastRequest(server).Last().Text, `I have added "new", deleted "old", edited "src/parser.go". Read`)
	tty.enter("last").sees("› last", "Heard.", "so far").enter("exit").ends(0)
	if got := lastRequest(server).Last().Text; got != "last" {
		t.Errorf("with no edits, the planner heard %q", got)
	}
}

func TestChatReachesOneWorker(t *testing.T) {
	t.Parallel()
	slow := make(gate)
	tty := chat(t, talker(t, slow), nil).enter("/stop code-1-1").sees("no agent is at work").enter("make slow").sees("● code-1-1")
	tty.enter("/verify").sees("/verify cannot run during a turn").enter("/send nobody hi").sees(`no agent "nobody"`, "code-1-1")
	tty.enter("/sen\t\tuse tabs").sees("› /send code-1-1 use tabs", "Sent to code-1-1")
	tty.enter("/stop c\t").sees("Told code-1-1 to stop", "so far").enter("exit").ends(0)
	fileIs(t, tty.Dir, "slow", "<missing>")
}

func TestAFollowUpOfAPlannedRunIsPlanned(t *testing.T) {
	t.Parallel()
	for _, keepsPlanning := range []bool{true, false} {
		server := planning(t)
		tty := onTerminal(command(t, server, nil, "run", "--plan", "GO"), 100, 30).open().sees("Carry out this plan?").enter("y").ends(0)
		if keepsPlanning {
			onTerminal(tty.sibling(server, "resume", "Smaller now"), 100, 30).open().sees("Carry out this plan?").enter("n").ends(0)
		} else {
			tty = onTerminal(tty.sibling(server, "resume", "--plan=false", "Smaller now"), 100, 30).open().sees("follows it up")
			fixture.Lacks(t, tty.text(), "Carry out this plan?")
		}
	}
}
