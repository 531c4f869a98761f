package app_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

const docsType = "agents: {docs: {extends: code, description: Writes docs., scope: [docs/**, '!docs/api']}}\n"

func inBothModes(t *testing.T, test func(t *testing.T, mode string)) {
	t.Helper()
	for _, mode := range []string{"isolated", "inplace"} {
		t.Run(mode, func(t *testing.T) { test(t, "workspace: {mode: "+mode+"}\n") })
	}
}

func TestAScopeFencesToolsAndCommands(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		tr := (&trial{yaml: mode + docsType, files: fixture.Files{"main.txt": "old\n"}, parts: s.Parts{
			"GO": {s.Use(s.Task("docs", "A")), s.Say("ok")},
			"A": {
				s.Use(s.Write("new.txt", "x"), s.Write("docs/api/a.md", "x"), s.Write("docs/a.md", "a"), s.Bash("echo new > main.txt")), s.Say("done"),
				s.Use(s.Read("main.txt"), s.Edit("main.txt", "new", "old")), s.Say("put back"),
			},
		}}).run(t).want("done none [1:done] [docs/a.md]")
		fixture.Contains(t, tr.heard("A"), "new.txt is out of scope", "docs/api/a.md is out of scope", "it touches main.txt.")
		fixture.Contains(t, tr.server.Of("A")[0].System(), "Only docs/** (but not docs/api) may change")
		fixture.Contains(t, tr.server.Of("GO")[0].System(), "- docs: (May change only docs/** (but not docs/api).) Writes docs.")
		tr.wantFile("main.txt", "old\n")
	})
}

func TestAChangeThatStaysOutOfScopeIsNotDelivered(t *testing.T) {
	tr := (&trial{yaml: docsType, files: fixture.Files{"main.txt": "old\n"}, opts: app.Options{Agent: "docs"}, parts: s.Parts{
		"GO": stubborn(s.Use(s.Bash("mkdir docs; mv main.txt docs/"))),
	}}).run(t).want("incomplete none [] []")
	tr.wantFile("main.txt", "old\n")
}

func TestAScopeHoldsForATypesWorkers(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		for _, top := range []string{"planner", "code"} {
			tr := (&trial{yaml: mode + "agent: boss\nagents: {boss: {extends: " + top + ", delegates: [code], scope: [docs]}}", parts: s.Parts{
				"GO": {s.Use(s.Task("code", "A")), s.Say("ok")},
				"A":  {s.Use(s.Write("a", "x"), s.Write("docs/a", "a"), s.Bash("touch b")), s.Say("done"), s.Use(s.Bash("rm b")), s.Say("removed")},
			}}).run(t).want("done none [1:done] [docs/a]")
			fixture.Contains(t, tr.heard("A"), "Only docs may change. A change elsewhere", "a is out of scope", "it touches b.")
		}
	})
}

func (tr *trial) systemPrompt(t *testing.T, name string) string {
	t.Helper()
	session := tr.setUp(t)
	typ, err := session.Types().Get(name)
	if err != nil {
		t.Fatal(err)
	}
	system, _ := session.Preview(t.Context(), typ)
	return system
}

func TestPromptAppendKeepsThePrompt(t *testing.T) {
	tr := &trial{
		yaml:  "agents: {code: {prompt_append: FIRST}, child: {extends: code, prompt_append: SECOND}, own: {extends: code, prompt: OWN}}",
		files: fixture.Files{".agents/agents/plan.md": "---\nprompt_append: THIRD\n---\n"},
	}
	fixture.Contains(t, tr.systemPrompt(t, "child"), "You make one change", "left undone.\n\nFIRST\n\nSECOND")
	fixture.Lacks(t, tr.systemPrompt(t, "own"), "You make one change", "FIRST")
	fixture.Contains(t, tr.systemPrompt(t, "plan"), "You plan one change", "THIRD")
}

func TestABuiltInTypeObeysExtends(t *testing.T) {
	tr := (&trial{
		yaml:  "agents: {planner: {extends: docwriter}, docwriter: {prompt: YOU WRITE DOCS, tools: [read, write]}}",
		parts: s.Parts{"GO": writes("a.md", "a")},
	}).run(t).want("done none [] [a.md]")
	first := tr.server.Requests()[0]
	fixture.Contains(t, first.System(), "YOU WRITE DOCS")
	if got := strings.Join(first.Tools, " "); got != "read write" {
		t.Errorf("its tools are %s", got)
	}
}

func TestBuiltInSkillsCanBeDropped(t *testing.T) {
	fixture.Lacks(t, (&trial{yaml: "builtin_skills: false"}).systemPrompt(t, "code"), "# Skills")
	own := (&trial{yaml: "builtin_skills: false", files: fixture.Files{"skills/own.md": skill("own", "")}}).systemPrompt(t, "code")
	fixture.Contains(t, own, "- own: ")
	fixture.Lacks(t, own, "debugging", "Built in")
}

func TestAWrongPathToASkillIsCorrected(t *testing.T) {
	tr := (&trial{parts: s.Parts{"GO": {s.Use(s.Read("debugging/SKILL.md")), s.Say("ok")}}}).run(t)
	fixture.Contains(t, tr.heard("GO"), "The skill debugging is at "+listed(tr.server.Requests()[0], "debugging"))
}

func TestWrongModelNamesAreFoundBeforeARun(t *testing.T) {
	const ownServer, openAI = "OPENAI_BASE_URL=http://127.0.0.1:1/v1", "OPENAI_API_KEY=key-12345678"
	for _, c := range []struct{ env, yaml, want string }{
		{openAI, "agents: {code: {model: sonnet}}", `refused: f.yaml:2: the model "sonnet" is a short name`},
		{openAI, "agents: {code: {escalate: [{model: anthropic/opus}]}}", `refused: f.yaml:2: the model "anthropic/opus" is a short name`},
		{openAI, "review: {agent: review}\nagents: {review: {model: inherit}}", "refused: f.yaml:3"},
		{openAI, "agents: {lead: {model: sonnet}}", ""}, // no run of the planner uses it
		{openAI, "agents: {code: {model: opneai/gpt-9}}", "did you mean openai/gpt-9?"},
		{openAI, "agents: {code: {fallback: [nowhere/big]}}", `no provider is named "nowhere"`},
		{openAI, "agents: {code: {model: claude-sonet}}", "refused: f.yaml:2: there is no server"},
		{openAI, "agents: {code: {model: o9-mini}}", ""},

		// The user's own server may have any name.
		{ownServer, "agents: {code: {model: sonnet}}", `doubted: f.yaml:2: the model "sonnet" is a short name`},
		{ownServer, "fallback: [antropic/claude-haiku-4-5]", `doubted: f.yaml:2: the model "antropic/claude-haiku-4-5" looks like a slip`},
		{ownServer, "fallback: [sonnet, grok/x]\nmodels: {sonnet: {}, grok/x: {}}", ""},
		{ownServer, "fallback: [mistralai/Devstral, Qwen/Qwen3, z-ai/glm, meta-llama/x, mine, 'qwen3:8b', ai/smollm2, lm_studio/x, vertex_ai/claude-x]", ""},
		{openAI, "fallback: ['qwen3:8b', meta-llama/x]\nproviders: {openai: {base_url: 'http://127.0.0.1:1/v1'}}", ""},
	} {
		config := configs.Default()
		if err := config.Merge("f.yaml", "model: gpt-9\n"+c.yaml); err != nil {
			t.Fatal(err)
		}
		session, err := app.Validate(app.Options{Dir: t.TempDir(), Config: config, Env: fixture.Env(t.TempDir(), c.env)})
		got := fmt.Sprint("refused: ", err)
		if err == nil {
			got = ""
			flaws, _ := session.Doubts()
			for _, flaw := range flaws {
				got += "doubted: " + flaw.String()
			}
			_ = session.Close()
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.yaml, got, c.want)
		}
	}
}

func TestARunNamesMistakesInFilesBeforeItsFirstRequest(t *testing.T) {
	tr := (&trial{parts: s.Parts{"GO": says("ok")}, files: fixture.Files{
		"skills/a/SKILL.md":   skill("a", "trigger: [go]") + "See [it](references/gone.md).",
		"skills/b.md":         skill("b", "disable_model_invocation: true"),
		".claude/agents/c.md": "---\ndescription: C.\nmodell: x\n---\nC.",
	}}).run(t).want("done none [] []")
	var before strings.Builder
	for _, e := range tr.events {
		if e.Message != nil {
			break
		}
		before.WriteString(e.Text)
	}
	fixture.Contains(t, before.String(), "did you mean triggers?", "references/gone.md", "did you mean disable-model-invocation?", "did you mean model?")
	fixture.Lacks(t, tr.server.Requests()[0].System(), "About b")
}

func TestAScopeCountsOnlyTheWorkersOwnChange(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		tr := (&trial{yaml: mode + docsType, parts: s.Parts{
			"GO": {s.Use(s.Task("code", "A")), s.Use(s.Task("docs", "B")), s.Say("ok"), s.Use(s.Task("docs", "C")), s.Say("ok")},
			"A":  writes("main.txt", "a"),
			"B":  writes("docs/b.md", "b"),
			"C":  {s.Use(s.Write("c.txt", "c"), s.Write("docs/c.md", "c")), s.Say("done")},
		}}).run(t).want("done none [1:done 2:done] [docs/b.md main.txt]")
		tr.resume("", "more")
		fixture.Contains(t, tr.heard("C"), "c.txt is out of scope")
		fixture.Lacks(t, tr.heard("C"), "it touches")
		tr.wantFile("docs/c.md", "c")
	})
}
