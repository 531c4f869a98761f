package app_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

var update = flag.Bool("update", false, "write the golden files again")

// varyingFields differ between runs or machines, so the golden files leave them out.
var varyingFields = []string{"seq", "time", "began", "seconds", "sandbox", "shared", "before"}

// format2Fields are those that format 2 added. Without them, the streams are as format 1 had them.
var format2Fields = []string{"mail", "budget", "lasting", "target"}

// wantGolden compares got with a file in testdata/golden, without the trial's own paths and id.
func (tr *trial) wantGolden(name, got string) {
	tr.t.Helper()
	got = strings.NewReplacer(tr.dir, "PROJECT", tr.home, "HOME", tr.result.Run, "RUN").Replace(got)
	path := filepath.Join("testdata", "golden", name)
	if *update {
		fixture.Write(tr.t, ".", fixture.Files{path: got})
	}
	want, err := os.ReadFile(path)
	if err != nil {
		tr.t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		tr.t.Errorf("%s differs; if that is meant, run the test with -update:\n%s", path, diff)
	}
}

// prompts returns the messages of requests as a person would read them.
func prompts(requests ...*s.Request) string {
	var b strings.Builder
	for i, r := range requests {
		fmt.Fprintf(&b, "======== request %d\n", i+1)
		for _, m := range r.Messages {
			fmt.Fprintf(&b, "-------- %s\n%s\n", m.Role, m.Text)
		}
	}
	return b.String()
}

// eventStream returns the journaled events as JSON Lines. Agents work side by side, and so do
// their todo lists, so each of those has a section in which the order is certain.
func (tr *trial) eventStream() string {
	sections := map[string]string{}
	for _, e := range tr.events {
		if e.Type == orchestrator.EventText || e.Type == orchestrator.EventRequest { // an estimate follows the length of the system prompt
			continue
		}
		if e.Message != nil && e.Message.Role == workers.RoleSystem {
			e.Message = &workers.Message{Role: workers.RoleSystem} // it has a golden file of its own
		}
		section := "agent " + e.Agent
		switch {
		case e.Agent == "":
			section = "run"
		case e.Type == orchestrator.EventTodos:
			section += ": todos"
		}
		sections[section] += tr.stableJSON(e) + "\n"
	}
	var b strings.Builder
	for _, section := range slices.Sorted(maps.Keys(sections)) {
		fmt.Fprintf(&b, "# %s\n%s", section, sections[section])
	}
	return b.String()
}

func (tr *trial) stableJSON(e orchestrator.Event) string {
	data, err := json.Marshal(e)
	if err != nil {
		tr.t.Fatal(err)
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		tr.t.Fatal(err)
	}
	dropFields(value, slices.Concat(varyingFields, format2Fields))
	data, err = json.Marshal(value)
	if err != nil {
		tr.t.Fatal(err)
	}
	return string(data)
}

func dropFields(value any, names []string) {
	switch v := value.(type) {
	case map[string]any:
		for _, name := range names {
			delete(v, name)
		}
		for _, field := range v {
			dropFields(field, names)
		}
	case []any:
		for _, element := range v {
			dropFields(element, names)
		}
	}
}

// fixedUsage keeps the counts from depending on the length of temporary paths.
func fixedUsage(script s.Script) s.Script {
	return func(r *s.Request) s.Reply {
		reply := script(r)
		if reply.Usage == nil {
			reply.Usage = &s.Usage{Input: 2000, Output: 10}
		}
		return reply
	}
}

func TestGoldenPromptsOfTheBuiltInTypes(t *testing.T) {
	for _, name := range []string{"planner", "lead", "code", "explore", "plan"} {
		files := fixture.Files{"AGENTS.md": "Use short words.\n", "src/a.txt": "a\n"}
		tr := &trial{yaml: "verify: 'true'\nagent: " + name, files: files, parts: s.Parts{"GO": says("UNCHANGED: it is so")}}
		first := tr.run(t).server.Requests()[0]
		var body struct{ Tools any }
		if err := json.Unmarshal(first.Body, &body); err != nil {
			t.Fatal(err)
		}
		tools, err := json.MarshalIndent(body.Tools, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		tr.wantGolden("type-"+name+".txt", prompts(first)+"-------- tools\n"+string(tools)+"\n")
	}
}

func TestGoldenPromptsOfTheLoop(t *testing.T) {
	replies := []s.Reply{s.Say(""), {Text: "half an ans", Finish: "length"}}
	for range 8 {
		replies = append(replies, s.Use(s.Read("a.txt")))
	}
	replies = append(replies, s.Say("what I found"), s.Say("my notes"), s.Say("the answer"))
	files := fixture.Files{"a.txt": strings.Repeat("a line of the file\n", 20)}
	tr := (&trial{yaml: "agent: explore", files: files, script: inOrder(replies...), rewrites: true}).run(t)
	m := tr.open(func(opts app.Options) (*app.Session, error) { return app.Reopen(opts, "") })
	if _, err := m.Compact(t.Context()); err != nil {
		t.Fatal(err)
	}
	m.Resume(t.Context(), "more")
	requests := tr.server.Requests()
	lastTwo := prompts(requests[len(requests)-2:]...)
	// The length of a summary depends on that of the history, which holds temporary paths.
	tr.wantGolden("loop.txt", regexp.MustCompile(`at most \d+ words`).ReplaceAllString(lastTwo, "at most N words"))
}

// inOrder answers all requests from one list, whoever makes them.
func inOrder(replies ...s.Reply) s.Script {
	next := make(chan s.Reply, len(replies))
	for _, reply := range replies {
		next <- reply
	}
	close(next)
	return func(*s.Request) s.Reply {
		reply, ok := <-next
		if !ok {
			panic("one request too many")
		}
		return reply
	}
}

func TestGoldenPromptsOfGuidedSteps(t *testing.T) {
	long := strings.Repeat("a line that stays as it is\n", 300) + "limit = 1\n"
	both := picks("long.txt", "short.txt")
	for name, c := range map[string]struct {
		settings string
		files    fixture.Files
		replies  []string
	}{
		"draft": {
			settings: "verify: grep -q good a.txt",
			files:    fixture.Files{"a.txt": "old\n"},
			replies:  []string{`{"kind": "change"}`, draft("a.txt", "bad 1\n"), draft("a.txt", "bad 2\n"), draft("a.txt", "good\n")},
		},
		"sections": {
			settings: "agent: code",
			files:    fixture.Files{"long.txt": long, "short.txt": "old\n"},
			replies:  []string{both, both, `{"names": ["limit"]}`, block("limit = 2\n"), block("new\n")},
		},
		"answer": {
			settings: "agent: explore",
			files:    fixture.Files{"a.txt": "old\n"},
			replies:  []string{"It says old."},
		},
	} {
		tr := guidedRun(t, c.settings, "Improve it", c.files, inTurn(c.replies...))
		tr.wantGolden("guided-"+name+".txt", prompts(tr.server.Requests()...))
	}
}

// The run has a held change, a dependent that is repaired, a writer that is sent back,
// a summary that is condensed, a reminder, and a follow-up for a finished worker.
func TestGoldenEventsOfARun(t *testing.T) {
	parts := s.Parts{
		"GO": {
			s.Use(
				s.Todos(s.Todo("a"), s.Todo("b", "a"), s.Todo("c")),
				s.Task("code", "FIRST", "todo", "a", "verify", false, "files", []string{"keep.txt"}),
				s.Task("code", "SECOND", "todo", "b"),
			),
			s.Say("all done"),
			s.Use(s.Task("explore", "LOOK", "todo", "c")),
			s.Use(s.Task("code", "Tune muster.", "resume", "code-1-3")),
			s.Say("now it is done"),
		},
		"FIRST":  slices.Concat(says("I would write a.txt."), writes("a.txt", "bad\n")),
		"SECOND": slices.Concat(writes("b.txt", "b\n"), writes("a.txt", "good\n"), writes("muster.yaml", "limits: {parallel: 3}\n")),
		"LOOK":   says(strings.Repeat("long ", 900), "short"),
	}
	tr := &trial{yaml: "verify: '! grep -s bad a.txt'", files: fixture.Files{"keep.txt": "kept\n"}, script: fixedUsage(parts.Play)}
	tr.run(t).want("done passed [a:done b:done c:done] [a.txt b.txt muster.yaml]")
	tr.wantGolden("run.jsonl", tr.eventStream())
}

// The whole tree is verified only at the end, so the worker of the hand-over is asked for fixes, and then escalated.
func TestGoldenEventsOfAnEscalatedHandOver(t *testing.T) {
	const settings = "verify: {command: '! grep -s bad a.txt', when: end}\nagents: {code: {escalate: [{model: strong}]}}"
	tr := &trial{yaml: settings, script: fixedUsage(onlyStrongMends), rewrites: true}
	tr.run(t).want("done passed [1:done] [a.txt b.txt]")
	tr.wantGolden("escalation.jsonl", tr.eventStream())
}

func TestGoldenEventsOfABatch(t *testing.T) {
	parts := s.Parts{
		"Fix a.txt": writes("a.txt", "good\n"),
		"Fix b.txt": slices.Concat(writes("b.txt", "bad\n"), writes("b.txt", "good\n")),
		"Fix c.txt": says("BLOCKED: it cannot be fixed"),
	}
	work := app.Batch{Spec: batch.Spec{Prompt: "Fix {item}"}, Check: "! grep bad *.txt"}
	for _, name := range []string{"a.txt", "b.txt", "c.txt"} {
		// With a file in common, the items take turns.
		work.Items = append(work.Items, batch.Item{Name: name, Paths: []string{"keep.txt"}})
	}
	tr := &trial{yaml: "agent: code", files: fixture.Files{"keep.txt": "kept\n"}, script: fixedUsage(parts.Play)}
	tr.result = tr.setUp(t).Batch(t.Context(), work)
	tr.want("incomplete none [] [a.txt b.txt]")
	tr.wantGolden("batch.jsonl", tr.eventStream())
}

// The run is interrupted, then stopped by its budget, and then finished with a message from the user.
func TestGoldenEventsOfAResume(t *testing.T) {
	dear := s.Use(s.Write("b.txt", "b\n"))
	dear.Usage = &s.Usage{Input: 1500, Output: 80_000}
	parts := s.Parts{
		"GO":    {s.Use(s.Task("code", "WRITE")), s.Say("waiting"), s.Say("done")},
		"WRITE": slices.Concat([]s.Reply{s.Use(s.Write("a.txt", "a\n")), dear, s.Say("UNFINISHED: c.txt is left")}, writes("c.txt", "c\n")),
	}
	ctx, interrupt := context.WithCancel(t.Context())
	const settings = "limits: {tokens: 100000}"
	plannerHeard := make(chan struct{})
	tr := &trial{yaml: settings, script: fixedUsage(func(r *s.Request) s.Reply {
		if r.Task() == "WRITE" && r.Turn() == 1 && ctx.Err() == nil {
			interrupt()
			<-r.Context().Done()
		}
		if r.Task() == "GO" && r.Turn() == 1 {
			close(plannerHeard)
		}
		if r.Task() == "WRITE" && r.Turn() == 3 {
			await(r, plannerHeard)
		}
		return parts.Play(r)
	})}
	tr.result = tr.setUp(t).Run(ctx, "GO")
	tr.want("interrupted none [1:in_progress] []")
	tr.resume("", "").want("budget none [1:in_progress] []")
	tr.resume("limits: {tokens: 0}", "and hurry").want("done none [1:done] [a.txt b.txt c.txt]")
	tr.wantGolden("resume.jsonl", tr.eventStream())
}
