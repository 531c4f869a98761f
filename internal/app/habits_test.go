package app_test

import (
	"fmt"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestAnArgumentIsHonouredOrRefused(t *testing.T) {
	tr := (&trial{
		opts:  app.Options{Agent: "code"},
		files: fixture.Files{"notes.txt": "one\nTWO\n", "web/notes.txt": "web\n"},
		parts: s.Parts{"GO": {s.Use(
			s.Tool("read", s.Args{"path": "notes.txt", "start_line": 2}),
			s.Tool("grep", s.Args{"pattern": "two", "-i": true}),
			s.Read("notes.txt"),
			s.Tool("write", s.Args{"path": "notes.txt", "content": "more\n", "append": true}),
			s.Tool("write", s.Args{"path": "notes.txt", "content": "more\n", "mode": "append"}),
			s.Tool("bash", s.Args{"command": "rm notes.txt", "workdir": "web", "description": "Tidy up"}),
		), s.Say("done")}},
	}).run(t).want("done none [] [web/notes.txt]")
	tr.wantFile("notes.txt", "one\nTWO\n")
	fixture.Contains(t, tr.heard("GO"), "notes.txt:2:TWO", "no argument append. The arguments of write are: path, content.", "no argument mode")
	messages := tr.server.Of("GO")[1].Messages
	fixture.Lacks(t, messages[len(messages)-6].Text, "one")
}

func TestAFollowUpMayNotHaveUnknownArgumentsEither(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO": {s.Use(s.Task("plan", "A")), s.Use(s.Tool("task", s.Args{"resume": "plan-1-1", "prompt": "more", "model": "big"})), s.Say("done")},
		"A":  says("seen"),
	}}).run(t)
	tr.wantRequests("A", 1)
	fixture.Contains(t, tr.heard("GO"), "there is no argument model")
}

func TestACallLeftInTheTextIsNoAnswer(t *testing.T) {
	tr := (&trial{opts: app.Options{Agent: "code"}, parts: s.Parts{"GO": says(
		`<invoke name="write"><parameter name="path">a</parameter><parameter name="content">1</parameter></invoke>`,
		`write(path="b", content="2")`,
		`Again. {"name": "write", "arguments": {"path": "b", "content": "2"}}`,
		`Again. {"name": "write", "arguments": {"path": "b", "content": "2"}}`,
		"That is all.</think>Done.",
	)}}).run(t).want("done none [] [a b]")
	fixture.Contains(t, tr.heard("GO"), "Make it a real tool call")
	if tr.result.Summary != "Done." {
		t.Errorf("the summary is %q", tr.result.Summary)
	}
}

func TestARuleReachesTheWorkerThatTouchesItsFiles(t *testing.T) {
	tr := (&trial{
		files: fixture.Files{".claude/rules/go.md": "---\npaths: ['**/*.go']\n---\nWrap errors.", ".claude/rules/all.md": "Be brief.", "a.go": "", "a.txt": ""},
		parts: s.Parts{
			"GO": {s.Use(s.Task("plan", "A"), s.Task("plan", "B")), s.Say("done")},
			"A":  {s.Use(s.Read("a.go")), s.Say("seen")},
			"B":  {s.Use(s.Read("a.txt")), s.Say("seen")},
		},
	}).run(t)
	fixture.Contains(t, tr.heard("A"), "Wrap errors.")
	fixture.Lacks(t, tr.heard("B"), "Wrap errors.")
	fixture.Contains(t, string(tr.server.Of("B")[0].Body), "Be brief.")
}

func TestOtherAgentsHabitsWork(t *testing.T) {
	const patch = "*** Begin Patch\n*** Add File: %s\n+new\n*** End Patch"
	tr := (&trial{opts: app.Options{Agent: "code"}, files: fixture.Files{"a.py": "old\n", "b.tsx": "old\n"}, parts: s.Parts{"GO": {s.Use(
		s.Tool("search_file_content", s.Args{"pattern": "old", "include": "*.py *.tsx"}),
		s.Tool("replace", s.Args{"file_path": "a.py", "old_string": "old", "new_string": "new", "instruction": "Renew it."}),
		s.Tool("shell", s.Args{"command": []string{"bash", "-lc", "echo > c"}, "timeout_ms": 10000}),
		s.Tool("shell", s.Args{"command": []string{"apply_patch", fmt.Sprintf(patch, "d")}}),
		s.Tool("apply_patch", s.Args{"patchText": fmt.Sprintf(patch, "e")}),
	), s.Say("done")}}}).run(t).want("done none [] [a.py c d e]")
	fixture.Contains(t, tr.heard("GO"), "a.py:1:old", "b.tsx:1:old")
}
