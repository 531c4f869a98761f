package app_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

const window = 16_000

// narrow is a model with a small window. It works from what it sees alone: it reads one file a turn,
// and takes its place from the latest call in its history.
type narrow struct {
	turns    int
	notes    s.Reply // its answer when asked for a summary
	refusal  string
	mustHave []string

	mu                   sync.Mutex
	overflows, summaries int
}

var stepInArgs = regexp.MustCompile(`"limit":(\d+)`)

func (n *narrow) play(r *s.Request) s.Reply {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(r.Body)/4 > window {
		n.overflows++
		return s.Reply{Status: 400, Body: `{"error": {"message": "` + n.refusal + `"}}`}
	}
	if r.ToolChoice == "none" {
		n.summaries++
		return n.notes
	}
	step, seen := 0, ""
	for _, m := range r.Messages {
		for _, call := range m.Calls {
			if match := stepInArgs.FindStringSubmatch(call.Args); match != nil {
				step, _ = strconv.Atoi(match[1])
			}
		}
		seen += m.Text
	}
	if r.Turn() == 0 {
		return s.Use(s.Write("made.txt", "x\n"), s.Todos(s.Args{"id": "t", "content": "keep the whole text of this todo", "status": "cancelled"}),
			s.Read("skills/tidy/SKILL.md"), s.Bash("seq 2000"))
	}
	for _, want := range n.mustHave {
		if !strings.Contains(seen, want) && !strings.Contains(string(r.Body), want) {
			panic(fmt.Sprintf("step %d lacks %q", step, want))
		}
	}
	if step-1000 >= n.turns {
		return s.Say("finished")
	}
	return s.Use(s.Tool("read", s.Args{"path": "big.txt", "limit": max(step, 1000) + 1}))
}

const longTask = "GO: count every line, and mind the 7th; this sentence must survive."

func (n *narrow) trial(yaml string) *trial {
	n.mustHave = []string{longTask, "made.txt", "keep the whole text of this todo", "BODY of the tidy skill"}
	return &trial{
		task: longTask, script: n.play, rewrites: true, opts: app.Options{Agent: "code"},
		yaml: "agents: {code: {max_turns: 2000, tools: [read, write, todo, bash]}}\n" + yaml,
		files: fixture.Files{
			"big.txt":              strings.Repeat("some words on a line of a file\n", 100),
			"skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies.\n---\n" + strings.Repeat("Be tidy. ", 60) + "BODY of the tidy skill",
		},
	}
}

func (tr *trial) compactions() map[string]int {
	kinds := map[string]int{}
	for _, e := range tr.events {
		if c := e.Compaction; c != nil {
			if kinds[c.Kind]++; c.After >= c.Before {
				tr.t.Errorf("a %s went from %d to %d tokens", c.Kind, c.Before, c.After)
			}
		}
	}
	return kinds
}

func TestAThousandTurnsInASmallWindow(t *testing.T) {
	t.Parallel()
	n := &narrow{turns: 1000, notes: s.Say("I forgot everything.")}
	tr := n.trial(fmt.Sprintf("models: {m: {context: %d}}", window)).run(t).want("done none [t:cancelled] [made.txt]")
	kinds := tr.compactions()
	t.Log(kinds)
	if n.overflows > 0 || kinds["trim"] <= kinds["summary"] || kinds["summary"] == 0 || kinds["trim"]+kinds["summary"] > 1000/4 {
		t.Errorf("%d overflows, and the compactions %v", n.overflows, kinds)
	}
}

func TestTheWindowIsLearnedAndNoSummaryIsNeeded(t *testing.T) {
	t.Parallel()
	for refusal, notes := range map[string]s.Reply{
		"This model's maximum context length is 16000 tokens": {Status: 400},
		"prompt too long":                   s.Say(""),
		"reduce the length of the messages": s.Say(strings.Repeat("more than there is room for ", 9000)),
	} {
		n := &narrow{turns: 150, notes: notes, refusal: refusal}
		tr := n.trial("").run(t).want("done none [t:cancelled] [made.txt]")
		if kinds := tr.compactions(); n.overflows != 1 || n.summaries == 0 || n.summaries != kinds["digest"]+kinds["summary"] {
			t.Errorf("%s: %d overflows, %d summaries, and the compactions %v", refusal, n.overflows, n.summaries, kinds)
		}
	}
}

func TestATaskLargerThanTheWindowFailsAtOnce(t *testing.T) {
	t.Parallel()
	n := &narrow{refusal: "maximum context length is 16000 tokens"}
	tr := (&trial{task: strings.Repeat("GO on ", 20_000), script: n.play}).run(t)
	if tr.result.Status != orchestrator.StatusFailed || n.overflows != 1 {
		t.Errorf("%s after %d requests", tr.result.Status, n.overflows)
	}
	fixture.Contains(t, tr.problem(), "does not fit the context window")
}

func TestAResumeKeepsTheShortenedHistory(t *testing.T) {
	t.Parallel()
	n := &narrow{turns: 150, notes: s.Say("notes")}
	settings := fmt.Sprintf("models: {m: {context: %d}}\n", window)
	tr := n.trial(settings + "limits: {tokens: 900000}").run(t)
	if tr.result.Status != orchestrator.StatusBudget || tr.compactions()["summary"] == 0 {
		t.Fatalf("%s after %v", tr.result.Status, tr.compactions())
	}
	if tr.resume("limits: {tokens: 0}", "").want("done none [t:cancelled] [made.txt]"); n.overflows > 0 {
		t.Errorf("%d overflows", n.overflows)
	}
}

func TestAPlannerOutlastsItsWindow(t *testing.T) {
	t.Parallel()
	for _, width := range []int{5, 50} {
		sent := 0
		tr := &trial{rewrites: true, yaml: "models: {m: {context: 8192}}", script: func(r *s.Request) s.Reply {
			switch {
			case len(r.Body)/4 > 8192:
				panic("the request does not fit")
			case r.Task() != "GO":
				return s.Say(strings.Repeat("A finding of some length. ", 40))
			case r.ToolChoice == "none":
				return s.Say("notes")
			case sent == 200:
				return s.Say("finished")
			}
			sent += width
			return s.Use(tasks(sent, "plan")[sent-width:]...)
		}}
		if tr.run(t); tr.result.Status != orchestrator.StatusDone || len(tr.result.Todos) != 200 {
			t.Errorf("%d at a time: %s with %d todos: %s", width, tr.result.Status, len(tr.result.Todos), tr.problem())
		}
	}
}

func TestAResumedWriterStillKnowsWhatItRead(t *testing.T) {
	t.Parallel()
	down := true
	parts := s.Parts{"GO": {s.Use(s.Read("a")), s.Use(s.Write("a", "the worker's")), s.Say("BLOCKED: the user has changed it")}}
	tr := (&trial{yaml: inPlace, files: fixture.Files{"a": "old"}, opts: app.Options{Agent: "code"}, script: func(r *s.Request) s.Reply {
		if r.Turn() == 1 && down {
			down = false
			return s.Reply{Status: 401}
		}
		return parts.Play(r)
	}}).run(t)
	fixture.Write(t, tr.dir, fixture.Files{"a": "the user's"})
	tr.resume("", "").wantFile("a", "the user's")
	fixture.Contains(t, tr.heard("GO"), "has changed since you last read it")
}

func TestNamedFilesLeaveASmallWindowItsRoom(t *testing.T) {
	t.Parallel()
	tr := (&trial{
		files: fixture.Files{"blank.txt": strings.Repeat("\n", 7000), "long.txt": strings.Repeat("word\n", 400), "short.txt": "plum\n"},
		yaml:  "models: {m: {context: 4096}}",
		parts: s.Parts{"GO": {s.Use(s.Task("code", "W blank.txt short.txt"), s.Task("code", "X long.txt")), s.Say("done")}, "W": writes("a", "1"), "X": writes("b", "2")},
	}).run(t).want("done none [1:done 2:done] [a b]")
	fixture.Contains(t, tr.heard("W"), "{\"path\": \"short.txt\"}\n1\tplum", "- blank.txt: blank.txt is too large")
	fixture.Contains(t, tr.heard("X"), "These are not attached", "- long.txt")
	fixture.Lacks(t, tr.heard("X"), "word")
}
