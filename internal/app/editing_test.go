package app_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func patchAround(body string) string { return "*** Begin Patch\n" + body + "\n*** End Patch" }

func applyPatch(body string) s.Call { return s.Tool("apply_patch", s.Args{"patch": patchAround(body)}) }

func patchCommand(before, body string) s.Call {
	return s.Bash(before + "apply_patch <<'EOF'\n" + patchAround(body) + "\nEOF")
}

func TestWriteReplacesOnlyWhatTheModelWasShown(t *testing.T) {
	tr := (&trial{
		files: fixture.Files{"attached.txt": "one\n", "early.txt": "two\n", "late.txt": "three\n"},
		parts: s.Parts{
			"GO": {s.Use(s.Task("code", "WORK", "files", []string{"attached.txt"})), s.Say("done")},
			"WORK": {
				s.Use(s.Write("attached.txt", "1\n"), s.Read("early.txt"), s.Write("early.txt", "2\n"), s.Read("late.txt")),
				s.Use(s.Write("late.txt", "draft\n"), s.Write("late.txt", "3\n")),
				s.Say("done"),
			},
		},
	}).run(t)
	tr.wantFile("attached.txt", "1\n")
	tr.wantFile("early.txt", "two\n")
	tr.wantFile("late.txt", "3\n")
}

func TestPatchIsOfferedByModelOrByType(t *testing.T) {
	for yaml, want := range map[string]bool{
		"agents: {code: {model: claude-x}}":            false,
		"agents: {code: {model: gpt-4o}}":              false,
		"agents: {code: {model: gpt-oss-120b}}":        true,
		"agents: {code: {tools: [read, apply_patch]}}": true,
	} {
		tr := (&trial{
			yaml:  "agent: code\n" + yaml,
			files: fixture.Files{"a.txt": "a\n"},
			parts: s.Parts{"GO": {s.Use(applyPatch("*** Update File: a.txt\n-a\n+b\n*** Add File: b.txt\n+new")), s.Say("done")}},
		}).run(t)
		tr.wantFile("a.txt", "b\n")
		tr.wantFile("b.txt", "new\n")
		if tools := tr.server.Of("GO")[0].Tools; slices.Contains(tools, "apply_patch") != want {
			t.Errorf("%s offers %v", yaml, tools)
		}
	}
}

func TestAgentThatMayNotEditCannotPatch(t *testing.T) {
	add := "*** Add File: b.txt\n+new"
	for _, tr := range []*trial{
		{yaml: "agent: explore"},
		{yaml: "agent: code\nagents: {code: {tools: [read, apply_patch]}}", opts: app.Options{ReadOnly: true}},
	} {
		tr.files = fixture.Files{"a.txt": "a\n"}
		tr.parts = s.Parts{"GO": {s.Use(applyPatch(add)), s.Say("done")}}
		tr.run(t).wantFile("b.txt", "<missing>")
		if heard := tr.heard("GO"); !strings.Contains(heard, "not available") {
			t.Error(heard)
		}
	}
}

func TestHooksForFilesJudgePatchesAndEdits(t *testing.T) {
	tr := (&trial{
		yaml: `agent: code
hooks:
  before_tool:
    - {tools: [write, edit], paths: ["gen/**"], command: "echo generated; exit 1"}
    - {tools: [edit], command: '! grep -q ''"path":"a.txt","old_string":"[^"]*","new_string":"[^"]*BAD'''}
  after_tool:
    - {tools: [edit], command: 'echo formatted >> "$MUSTER_FILE"'}
`,
		files: fixture.Files{"a.txt": "a\n", "sub/b.txt": "b\n", "gen/c.txt": "c\n", "old.txt": "o\n"},
		parts: s.Parts{"GO": {
			s.Use(
				applyPatch("*** Add File: first.txt\n+x\n*** Update File: gen/c.txt\n-c\n+x"),
				patchCommand("cd gen && ", "*** Delete File: c.txt"),
				s.Tool("edit", s.Args{"path": "a.txt", "edits": []s.Args{{"old_string": "a", "new_string": "BAD"}}}),
			),
			s.Use(patchCommand("", "*** Update File: a.txt\n-a\n+$A\n*** Update File: sub/b.txt\n-b\n+B\n*** Delete File: old.txt")),
			s.Say("done"),
		}},
	}).run(t)
	tr.wantFile("first.txt", "<missing>")
	tr.wantFile("gen/c.txt", "c\n")
	tr.wantFile("a.txt", "$A\nformatted\n")
	tr.wantFile("sub/b.txt", "B\nformatted\n")
	tr.wantFile("old.txt", "<missing>")
}

func TestCheckerWorksInTheSandbox(t *testing.T) {
	tr := (&trial{yaml: "agent: code", files: fixture.Files{"a.txt": "a\n"}, parts: s.Parts{"GO": writes("a.sh", "echo\nfi\n")}}).run(t)
	if heard := tr.heard("GO"); !strings.Contains(heard, "shell syntax error at or near line 2") {
		t.Error(heard)
	}
}
