package app_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestAnotherToolsAgentFileRunsWithinItsLimits(t *testing.T) {
	tr := (&trial{
		files: fixture.Files{
			".claude/agents/qa.md":     "---\nname: \"QA: Web\"\ndescription: Use when: bug #12 is back\ntools: Read, WebSearch, Bash(echo:*)\nmodel: sonnet\n---\nYou test.",
			".claude/agents/broken.md": "\x00\x01\x02\x03\xff",
		},
		parts: s.Parts{
			"GO": {s.Use(s.Task("QA: Web", "A")), s.Say("ok")},
			"A":  {s.Use(s.Bash("echo fine"), s.Bash("echo $(touch a)"), s.Bash("echo x > a"), s.Bash("echo; touch a")), s.Say("a")},
		},
	}).run(t).want("done none [1:done] []")
	fixture.Contains(t, tr.server.Of("GO")[0].System(), "Use when: bug #12 is back")
	r := tr.server.Of("A")[1]
	if got := strings.Join(r.Tools, " ") + " " + r.Model + " " + r.Results()[0]; got != "read bash m fine" || !strings.HasPrefix(r.System(), "You test.") {
		t.Errorf("%s; %s", got, r.System())
	}
	for _, result := range r.Results()[1:] {
		fixture.Contains(t, result, "not among the commands that you may run")
	}
	fixture.Contains(t, strings.Join(tr.result.Notices, "\n"), "WebSearch", `"sonnet"`, "broken.md")
}

func TestNestedInstructionsArriveOnFirstTouch(t *testing.T) {
	tr := (&trial{
		opts:  app.Options{Agent: "code"},
		files: fixture.Files{"AGENTS.md": "TOP", "web/AGENTS.md": "WEB RULE", "web/ui/CLAUDE.md": "UI RULE", "web/ui/a": "a", "db/AGENTS.md": "DB RULE", "b": "b"},
		parts: s.Parts{"GO": {s.Use(s.Read("b")), s.Use(s.Read("web/ui/a")), s.Use(s.Edit("web/ui/a", "a", "b"), s.Write("db/new/c", "c")), s.Say("ok")}},
	}).run(t)
	requests := tr.server.Requests()
	fixture.Lacks(t, string(requests[1].Body), "RULE")
	fixture.Contains(t, requests[2].Results()[0], "folder web (", "WEB RULE", "folder web/ui (", "UI RULE")
	fixture.Lacks(t, requests[3].Results()[0], "RULE")
	fixture.Contains(t, requests[3].Results()[1], "DB RULE")
	fixture.Lacks(t, tr.heard("GO"), "TOP")
}

func TestAFileNeverGainsToolsByBeingHardToRead(t *testing.T) {
	for name, front := range map[string]string{
		"a": "tools: All tools except Bash, Write", "b": "tools: Read, Grep, not Bash", "c": "disallowedTools: Write; Edit; Bash",
		"d": "disallowedTools: Wirte, Edit", "e": "deny: [echo *]", "f": "toosl: Read", "g": "disalowedTools: Write, Edit", "plan": "model: haiku",
	} {
		dir := fixture.Dir(t, fixture.Files{".claude/agents/" + name + ".md": "<!-- licence -->\n---\ndescription: x\n" + front + "\n---\nprompt"})
		project, err := app.Open(app.Options{Dir: dir, Env: fixture.Env(t.TempDir())})
		if err != nil {
			t.Fatal(err)
		}
		if typ, err := project.Types().Get(name); err != nil || typ.Writer() || typ.Has("bash") || len(typ.Warnings) == 0 {
			t.Errorf("%s: tools %q, warnings %q, %v", front, typ.Tools, typ.Warnings, err)
		}
	}
}

func TestABrokenFileStopsNoRunAndIsNamed(t *testing.T) {
	tr := (&trial{
		yaml:  "agents: {x: {max_turns: 3}, planner: {skills: [y]}}",
		files: fixture.Files{".claude/agents/x.md": "---\nname: x\n", "skills/y/SKILL.md": "---\nname: y\n", "skills/z.md": "name: z\ndescription: z\n---\nbody"},
		parts: s.Parts{"GO": says("ok")},
	}).run(t).want("done none [] []")
	fixture.Contains(t, strings.Join(tr.result.Notices, "\n"), "x.md: the front matter", "y/SKILL.md: the front matter", "z.md: the front matter")
}
