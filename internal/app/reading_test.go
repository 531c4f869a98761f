//go:build unix

package app_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestPDFsAreParsedInAReadOnlySandbox(t *testing.T) {
	poppler, err := exec.LookPath("pdftotext")
	if err != nil || !sandbox.Probe().Mounts {
		t.Skip("it needs pdftotext and a whole sandbox")
	}
	bin := t.TempDir()
	script := "#!/bin/sh\n{ touch made; cat .env; } 2>/dev/null\nexec " + poppler + ` "$@"`
	if err := os.WriteFile(filepath.Join(bin, "pdftotext"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	for _, mode := range []string{"isolated", "inplace"} {
		tr := (&trial{
			yaml:  "workspace: {mode: " + mode + "}",
			files: fixture.Files{"a.pdf": fixture.PDF("hello"), ".env": "a walrus at noon"},
			parts: one(s.Use(s.Tool("read", s.Args{"path": "a.pdf", "limit": 9}), s.Bash("test -e made || echo intact")), s.Say("UNCHANGED")),
		}).run(t)
		tr.wantHeard("A", "2\thello", "intact")
		fixture.Lacks(t, tr.heard("A"), "walrus")
	}
}

func TestAFallbackGetsTheMediaThatItCanSee(t *testing.T) {
	for yaml, want := range map[string]int{"": 1, "models: {other/spare: {vision: false}}": 0} {
		spare := fixture.LaxServer(t, func(*s.Request) s.Reply { return s.Say("seen") })
		tr := looking("fallback: [other/spare]\nproviders: {other: {base_url: '"+spare.URL()+"'}}\n"+yaml, nil)
		tr.script = inOrder(s.Use(s.Read("a.png")), s.Reply{Status: 503, Header: http.Header{"Retry-After": {"3600"}}})
		fixture.Contains(t, tr.run(t).toldUser(), "spare takes over")
		if got := spare.Requests()[0].Media; len(got) != want {
			t.Errorf("with %q, the fallback got %d files, want %d", yaml, len(got), want)
		}
	}
}

func TestCwdLeavesRulesAsTheyAre(t *testing.T) {
	in := func(cwd, command string) s.Call { return s.Tool("bash", s.Args{"command": command, "cwd": cwd}) }
	tr := (&trial{
		files: fixture.Files{"app/[id] é/a": "FIRST", "-x/a": "SECOND"},
		yaml:  "agent: code\nsandbox: {mode: off}\npermissions: {allow: ['bash(cat *)', 'bash(ls *)'], deny: ['bash(ls -a)']}",
		opts:  app.Options{Approve: func(context.Context, app.Approval) bool { return false }},
		parts: s.Parts{"GO": {s.Use(in("app/[id] é", "cat a"), in("-x", "cat a"), in("app", "ls -a"), in("app", "pwd")), s.Say("UNCHANGED")}},
	}).run(t)
	tr.wantHeard("GO", "FIRST", "SECOND", "denied to you", "did not approve")
}

const textRule = "---\npaths: ['*.txt']\n---\nTEXT RULE"

func TestRulesSurviveCompaction(t *testing.T) {
	for kind, note := range map[string]string{"trim": "", "summary": strings.Repeat("I have a long thought. ", 200)} {
		t.Run(kind, func(t *testing.T) {
			files := fixture.Files{".claude/rules/text.md": textRule}
			for i := range 12 {
				files[fmt.Sprint(i, ".txt")] = strings.Repeat("a line of the file\n", 200)
			}
			read := 0
			tr := (&trial{yaml: "agent: explore\nmodels: {m: {context: 12000}}", files: files, rewrites: true, script: func(r *s.Request) s.Reply {
				if read == 12 || len(r.Tools) == 0 || r.ToolChoice == "none" {
					return s.Say("notes")
				}
				reply := s.Use(s.Read(fmt.Sprint(read, ".txt")))
				reply.Text = note
				read++
				return reply
			}}).run(t)
			fixture.Contains(t, tr.recorded(), `"kind":"`+kind)
			for i, r := range tr.server.Requests()[1:] {
				if n := strings.Count(string(r.Body), "TEXT RULE"); n != 1 {
					t.Errorf("request %d has the rule %d times", i+2, n)
				}
			}
		})
	}
}

func TestRulesOutliveAFileThatCannotBeAttached(t *testing.T) {
	task := s.Tool("task", s.Args{"agent": "explore", "prompt": "A", "files": []string{"big.txt"}})
	tr := (&trial{
		files: fixture.Files{".claude/rules/text.md": textRule, "big.txt": strings.Repeat("a line of the file\n", 50000)},
		parts: s.Parts{"GO": {s.Use(task), s.Say("ok")}, "A": {s.Use(s.Tool("read", s.Args{"path": "big.txt", "limit": 1})), s.Say("ok")}},
	}).run(t)
	fixture.Contains(t, tr.server.Of("A")[1].Results()[0], "TEXT RULE")
}

func TestRulesReachALaterRung(t *testing.T) {
	tr := (&trial{
		yaml:     "agent: explore\nagents: {explore: {escalate: [{model: strong}], max_turns: 1}}",
		files:    fixture.Files{".claude/rules/text.md": textRule, "a.txt": "a"},
		rewrites: true,
		script: func(r *s.Request) s.Reply {
			if r.Turn() == 0 {
				return s.Use(s.Read("a.txt"))
			}
			return s.Say("not done")
		},
	}).run(t)
	requests := tr.server.Requests()
	fixture.Contains(t, string(requests[len(requests)-1].Body), `"model":"strong"`, "TEXT RULE")
}

func TestRulesComeWithABatchItemsFiles(t *testing.T) {
	tr := &trial{files: fixture.Files{".claude/rules/text.md": textRule, "a.txt": "a"}, opts: app.Options{Agent: "explore"}}
	tr.script = func(*s.Request) s.Reply { return s.Say("ok") }
	spec := batch.Spec{Prompt: "Explain {item}", Items: []batch.Item{{Name: "a.txt", Paths: []string{"a.txt"}}}}
	tr.setUp(t).Batch(t.Context(), app.Batch{Spec: spec})
	fixture.Contains(t, tr.server.Requests()[0].Last().Text, "TEXT RULE")
}
