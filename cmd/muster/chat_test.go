//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// talker plays a planner that has "make NAME" written and "run COMMAND" run, and otherwise says what it heard.
// A worker for "make slow" waits at the gate.
func talker(t *testing.T, slow gate) *s.Server {
	return fixture.LaxServer(t, func(r *s.Request) s.Reply {
		said := r.Last().Text
		if r.Turn() == 0 && said == r.Opening() {
			said = r.Task()
		}
		verb, rest, _ := strings.Cut(said, " ")
		switch {
		case r.Last().Role == "tool":
			return s.Say("Finished.")
		case r.Task() == "MAKE slow" && strings.Contains(said, "mind the docs"): // the message has held back its first write
			return s.Use(s.Write("slow", "made\n"))
		case verb == "make" || verb == "run":
			return s.Use(s.Task("code", strings.ToUpper(verb)+" "+rest))
		case verb == "MAKE":
			name := strings.Fields(rest)[0]
			if name == "slow" {
				slow.hold(r)
			}
			return s.Use(s.Write(name, "made\n"))
		case verb == "RUN":
			slow.hold(r)
			command, _, _ := strings.Cut(rest, "\n")
			return s.Use(s.Bash(command))
		}
		return s.Say(r.Model + " heard " + strings.Join(strings.Fields(r.Last().Text), " "))
	})
}

func chat(t *testing.T, server *s.Server, files fixture.Files, args ...string) *terminal {
	return onTerminal(command(t, server, files, args...), 100, 30).open().sees("project", "model", "planner", "skills", "Enter sends")
}

func lastRequest(server *s.Server) *s.Request { return server.Requests()[len(server.Requests())-1] }

func TestChatDeliversUndoesAndReopens(t *testing.T) {
	t.Parallel()
	server := talker(t, nil)
	tty := chat(t, server, nil)
	tty.enter("make one").sees("one │ 1 + added", "/diff").enter("make two").sees("two │ 1 + added", "/diff")
	tty.enter("/diff").sees("+++ b/one", "+++ b/two").enter("/undo").sees("undone")
	fileIs(t, tty.Dir, "one", "made\n")
	fileIs(t, tty.Dir, "two", "<missing>")
	tty.enter("/todos").sees("› /todos", "MAKE one", "MAKE two").enter("/cost").sees("2 code", "total")
	tty.enter("/agents").sees("Agent types", "Workers", "code-1-1").enter("/model other").sees("The model is now other")
	tty.enter("hello").sees("other heard (I undid the latest delivered change, to two.", "project.)", "hello", "so far")
	tty.enter("exit").ends(0).sees("reopens this chat")
	if n := strings.Count(tty.text(), "other heard"); n != 1 {
		t.Errorf("the answer was shown %d times", n)
	}

	tty = onTerminal(tty.sibling(server, "resume"), 100, 30).open().sees("other", "› hello", "other heard", "hello", "Enter sends")
	tty.enter("more").sees("other heard more", "so far")
	if got := lastRequest(server).Task(); got != "make one" {
		t.Errorf("the conversation began with %q", got)
	}
	tty.enter("/clear").sees("A new conversation").enter("fresh").sees("other heard fresh", "so far").press("\x04").ends(0)
	if got := lastRequest(server).Task(); got != "fresh" {
		t.Errorf("after /clear, the conversation began with %q", got)
	}
}

func TestChatInputHistoryAndSkills(t *testing.T) {
	t.Parallel()
	server, state := talker(t, nil), t.TempDir()
	p := command(t, server, fixture.Files{".agents/skills/shout/SKILL.md": "---\nname: shout\ndescription: Shouts.\n---\nBE LOUD"})
	p.Env = append(p.Env, "XDG_STATE_HOME="+state)
	tty := onTerminal(p, 100, 30).open().sees("shout", "Enter sends")
	tty.press("one\x1b\rtwo\\\r\x1b[200~if x {\r\n\ty\r\n}\x1b[201~").sees("[paste 1: 3 lines]").enter("").sees("m heard one two if x", "so far")
	if got, want := lastRequest(server).Task(), "one\ntwo\nif x {\n\ty\n}"; got != want {
		t.Errorf("the model got %q, want %q", got, want)
	}
	tty.enter("/shuot").sees("did you mean /shout?").press("/sho").sees("Shouts.").enter("\tnow").sees("› /shout now", "m heard", "so far")
	fixture.Contains(t, string(lastRequest(server).Body), "BE LOUD")
	tty.enter("/compact").sees("› /compact", "The conversation").enter("/help").sees("/undo", "Alt-Enter")
	tty.enter(" private").sees("private", "so far").press("\x03").sees("Ctrl-C again").press("\x03").ends(0)

	if info, err := os.Stat(filepath.Join(state, "muster", "history.jsonl")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the history is %v: %v", info, err)
	}
	onTerminal(p.sibling(server), 100, 30).open().sees("Enter sends").press("\x1b[A").sees("› /help").press("\x03\x04").ends(0)
}

func TestChatIsSteeredAndInterrupted(t *testing.T) {
	t.Parallel()
	slow := make(gate)
	server := talker(t, slow)
	tty := chat(t, server, nil).enter("make slow").sees("● code-1-1")
	tty.enter("/undo").sees("cannot run during a turn").press("\x1b").sees("■ interrupted", "/continue")
	tty.enter("instead").sees("m heard", "instead", "so far")
	fileIs(t, tty.Dir, "slow", "<missing>")

	tty.enter("/clear").enter("make slow").sees("A new conversation", "● code-1-1").press("\x1b").sees("A new conversation", "■ interrupted", "so far")
	tty.enter("/continue").sees("› /continue", "● code-1-1", "Working").enter("mind the docs").sees("Sent.")
	close(slow)
	tty.sees("Sent.", "mind the docs", "slow │ 1 + added").enter("/exit").ends(0)
	for _, task := range []string{"make slow", "MAKE slow"} {
		heard := func(r *s.Request) bool { return r.Task() == task && strings.Contains(r.Last().Text, "mind the docs") }
		if !slices.ContainsFunc(server.Requests(), heard) {
			t.Errorf("the agent of %q did not hear the message", task)
		}
	}
}

func TestChatApprovalIsNotAnsweredByADraft(t *testing.T) {
	t.Parallel()
	slow := make(gate)
	tty := chat(t, talker(t, slow), fixture.Files{"c.yaml": askForTouch}, "--config", "c.yaml")
	tty.enter("run touch made").sees("● code-1-1").press("ye").sees("› ye")
	close(slow)
	tty.sees("code-1-1 wants to run this", "touch made", "Tab sets it aside").enter("s").sees("› yes", "Sent.", "Allow code-1-1 to run it?")
	tty.enter("n").sees("› no", "so far").enter("exit").ends(0)
	fileIs(t, tty.Dir, "made", "<missing>")
}

func TestChatPlansFirst(t *testing.T) {
	t.Parallel()
	tty := chat(t, planning(t), nil, "--plan").enter("GO").sees("a big step", "Carry out this plan?").enter("n").sees("The plan waits")
	tty.enter("Smaller").sees("a small step", "Carry out this plan?").enter("yes").sees("a.txt │ 1 + added").enter("exit").ends(0)
}

func TestAnUndoOutlastsTheChat(t *testing.T) {
	t.Parallel()
	server := talker(t, nil)
	tty := chat(t, server, nil).enter("make one").sees("one │ 1 + added", "/diff").enter("/undo").sees("undone").enter("exit").ends(0)
	tty = onTerminal(tty.sibling(server, "resume"), 100, 30).open().sees("› make one", "✓ done", "Enter sends")
	tty.enter("hello").sees("m heard", "so far").enter("again").sees("m heard again", "so far").enter("exit").ends(0)
	fixture.Contains(t, tty.text(), "m heard (I undid the latest delivered change, to one.")
}

func TestAReopenedChatStillPlansFirst(t *testing.T) {
	t.Parallel()
	server := planning(t)
	tty := chat(t, server, nil, "--plan").enter("GO").sees("Carry out this plan?").enter("y").sees("a.txt │ 1 + added").enter("exit").ends(0)
	tty = onTerminal(tty.sibling(server, "resume"), 100, 30).open().sees("plan first", "› GO", "Enter sends")
	tty.enter("Smaller").sees("› Smaller", "Carry out this plan?").enter("exit").ends(0)
	tty = onTerminal(tty.sibling(server, "resume", "--plan=false"), 100, 30).open().sees("Carry out this plan?").enter("exit").ends(0)
	fixture.Lacks(t, tty.text(), "plan first")
}

func TestAMessageThatNoRunTookReturnsToThePrompt(t *testing.T) {
	t.Parallel()
	tty := chat(t, talker(t, nil), fixture.Files{"muster.yaml": "verify: touch v", "c.yaml": askForTouch}, "--config", "c.yaml")
	tty.enter("hello").sees("Allow verify").enter("n").sees("is not trusted", "› hello").press("\x03\x04").ends(0)
}

func TestChatKeepsItsPatchFromANewConversation(t *testing.T) {
	t.Parallel()
	tty := chat(t, talker(t, nil), nil, "--patch", "out.patch").enter("hello").sees("so far").enter("/clear").sees("A new conversation")
	tty.enter("make one").sees("in the patch", "so far").enter("/clear").sees("out.patch holds this chat's change").enter("exit").ends(0)
}

func TestChatNeedsATerminal(t *testing.T) {
	t.Parallel()
	server := talker(t, nil)
	fixture.Contains(t, command(t, server, nil, "--model", "m").exits(2).stderr.String(), "needs a terminal", `muster run "TASK"`)
	fixture.Contains(t, command(t, server, nil, "rnu").exits(2).stderr.String(), "Did you mean", "run")
}
