//go:build unix

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestChecksAndDoctorFindMistakes(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, nil)
	for _, c := range []struct {
		file, content, check string
		exit                 int
		want                 string
	}{
		{"skills/a.md", "---\ndescription: A.\ntrigger: a\n---\nA.", "skills", 1, "did you mean triggers?"},
		{"skills/a.md", "---\ndescription: A.\ndisable_model_invocation: true\n---\nA.", "skills", 1, "did you mean disable-model-invocation?"},
		{"skills/a/SKILL.md", "---\ndescription: A.\n---\n[a](references/a.md)", "skills", 1, "references/a.md, which does not exist"},
		{"skills/a/SKILL.md", "---\ndescription: caf\xe9\n---\nA.", "skills", 1, "save it as UTF-8"},
		{".agents/agents/a.md", "---\ndescription: A.\nmax-turns: 3\n---\nA.", "agents", 1, "did you mean maxTurns?"},
		{"muster.yaml", "agents: {lead: {model: sonnet}}", "agents", 2, `muster.yaml:1: the model "sonnet"`},
		{"muster.yaml", "agent: leed", "agents", 2, `did you mean "lead"?`},
	} {
		p := command(t, server, fixture.Files{c.file: c.content}, c.check, "check").exits(c.exit)
		fixture.Contains(t, p.stdout.String(), c.want)
		fixture.Contains(t, p.then("doctor", "--offline").exits(1).stdout.String(), "error    "+c.check, c.want)
	}
	p := command(t, server, fixture.Files{"muster.yaml": "agents: {code: {scope: ['a/[']}}"}, "agents", "check").exits(2)
	fixture.Contains(t, p.stderr.String(), "muster.yaml:1", "not a valid pattern")
	fixture.Contains(t, command(t, server, nil, "doctor", "--offline").exits(0).stdout.String(), "ok       agents", "ok       skills")
}

func TestEvalRefusesABadVariantBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, solver)
	files := evalFiles(1)
	files["skills/house.md"] = "---\ndescription: House style.\nrequired_tools: [bash]\n---\nBody."
	p := command(t, server, files, "eval", "suite", "--validate").exits(0)
	for variant, want := range map[string]string{
		"agents: {code: {skills: [nope]}}":                        `unknown skill "nope"`,
		"agents: {code: {skills: [house]}}":                       "lacks the project's skills",
		"skill_dirs: [skills]\nagents: {plan: {skills: [house]}}": "preloads house but lacks bash",
		"agent: leed":                                               `unknown agent type "leed"`,
		"review: {agent: nobody}":                                   `unknown agent type "nobody"`,
		"agents: {code: {model: anthropic/opus}}":                   "is a short name",
		"agents: {code: {tools: [read, edit, mcp__docs__*]}}":       `no MCP server "docs"`,
		"model: corp/m\nproviders: {corp: {base_url: example.com}}": "must be an http or https address",
		"limits: {cost: 1}":                                         "needs the price",
		"verify: no-such-program -q":                                "is not on the PATH",
	} {
		fixture.Write(t, p.Dir, fixture.Files{"bad.yaml": variant})
		for _, flag := range []string{"--validate", "--repeat=1"} {
			stderr := p.then("eval", "suite", flag, "--variant", "good.yaml", "--variant", "bad.yaml").exits(2).stderr.String()
			fixture.Contains(t, stderr, "the variant bad: ", want)
		}
	}
	fixture.Write(t, p.Dir, fixture.Files{"bad.yaml": "agents: {code: {model: sonnet}}"})
	fixture.Contains(t, p.then("eval", "suite", "--validate", "--variant", "bad.yaml").exits(2).stderr.String(), "is a short name")
	// Validating needs no key.
	fixture.Write(t, p.Dir, fixture.Files{"fine.yaml": "model: groq/x\nskill_dirs: [skills]\nagents: {code: {skills: [house]}}"})
	fixture.Contains(t, p.then("eval", "suite", "--validate", "--variant", "fine.yaml").exits(0).stderr.String(), "set GROQ_API_KEY")
	p.withOnly()
	fixture.Contains(t, p.then("eval", "suite", "--validate").exits(0).stderr.String(), "no model is configured")
	if n := len(server.Requests()); n > 0 {
		t.Errorf("%d requests", n)
	}
}

func TestEvalComparesTopAgents(t *testing.T) {
	t.Parallel()
	files := evalFiles(1)
	files["solo.yaml"] = "agent: code\nfallback: [sonnet]" // a name that the server may have is only a notice
	args := strings.Fields("eval suite --no-baseline --agent planner --variant good.yaml --variant solo.yaml --output json")
	p := command(t, fixture.LaxServer(t, solver), files, args...).exits(0)
	report, outcomes := p.evalReport()
	if got := report.Variants[0].Agent + " " + report.Variants[1].Agent + " " + outcomes; got != "planner code passed passed" {
		t.Errorf("got %s", got)
	}
}

func TestOtherToolsFilesAtHomeFailNoCheck(t *testing.T) {
	t.Parallel()
	p := command(t, fixture.LaxServer(t, s.Parts{"GO": {s.Say("ok")}}.Play), nil, "doctor", "--offline")
	fixture.Write(t, p.home(), fixture.Files{
		".claude/skills/a/SKILL.md":    "---\ndescription: A.\ntrigger: /a\n---\nFollow [the project's guide](docs/guide.md).",
		".agents/skills/b/SKILL.md":    "---\ndescription: caf\xe9\n---\nB.",
		".config/opencode/agents/c.md": "---\ndescription: C.\nmodels: [x]\n---\nC.",
	})
	fixture.Contains(t, p.exits(0).stdout.String(), "warning  agents", "warning  skills")
	fixture.Contains(t, p.says("skills", "check"), "docs/guide.md", "did you mean triggers?", "save it as UTF-8")
	fixture.Contains(t, p.says("agents", "check"), "did you mean model?")
	fixture.Lacks(t, p.then("run", "GO").exits(0).stderr.String(), "docs/guide.md", "did you mean")
	fixture.Contains(t, p.then("run", "GO", "--skill", "a").exits(0).stderr.String(), "docs/guide.md", "did you mean triggers?")

	fixture.Write(t, p.home(), fixture.Files{"skills/d.md": "---\ndescription: D.\ntrigger: d\n---\nD."})
	p.then("skills", "check").exits(1)
}

func TestShowingAPromptSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	p := command(t, fixture.Server(t, nil), fixture.Files{".claude/CLAUDE.md": "caf\xe9"}, "agents", "show", "code").exits(0)
	fixture.Contains(t, p.stderr.String(), "CLAUDE.md is not valid UTF-8")
}

func TestAnyNameReachesTheUsersOwnServerAlsoOnResume(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"sonnet", "qwen3:14b-big", "grok/big", "meta-llama/big"} {
		for _, byFlag := range []bool{false, true} {
			server := fixture.LaxServer(t, func(*s.Request) s.Reply { return s.Say("ok") })
			files := fixture.Files{"muster.yaml": "agents: {explore: {model: '" + name + "'}}"}
			p := command(t, server, files, "run", "GO", "--agent", "explore", "--model", name)
			if byFlag {
				p.withOnly()
				p.Args = append(p.Args, "--base-url", server.URL())
			}
			p.exits(0)
			p.then("resume", filepath.Base(p.runDir()), "AGAIN").exits(0)
			if requests := server.Requests(); len(requests) != 2 || requests[1].Model != name {
				t.Errorf("%s: %d requests", name, len(requests))
			}
		}
	}
}
