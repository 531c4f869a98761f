package app_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// skill returns a skill file whose body is BODY-name.
func skill(name, more string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: About %s.\n%s\n---\nBODY-%s\n", name, name, more, name)
}

func load(name string) s.Call { return s.Tool("skill", s.Args{"name": name}) }

// listed returns the path that a request's catalog gives for a built-in skill.
func listed(r *s.Request, name string) string {
	path := regexp.MustCompile(`(?m)^Built in \((.*)\):\n(?:- .*\n)*- ` + name + `: `).FindStringSubmatch(r.System())[1]
	return strings.Replace(path, "NAME", name, 1)
}

// wantActive checks the skills in a conversation's system prompt, in order.
func (tr *trial) wantActive(task string, want ...string) {
	tr.t.Helper()
	var got []string
	for _, m := range regexp.MustCompile(`<skill-loaded name="(.*?)">`).FindAllStringSubmatch(tr.server.Of(task)[0].System(), -1) {
		got = append(got, m[1])
	}
	if !slices.Equal(got, want) {
		tr.t.Errorf("%s starts with the skills %q, want %q", task, got, want)
	}
}

func TestABuiltInSkillOpensLayerByLayer(t *testing.T) {
	tr := (&trial{opts: app.Options{Agent: "code"}, script: func(r *s.Request) s.Reply {
		dir := strings.TrimSuffix(listed(r, "mcp-builder"), "SKILL.md")
		return []s.Reply{
			s.Use(s.Read(dir + "SKILL.md")),
			s.Use(s.Tool("grep", s.Args{"pattern": "go-sdk", "path": dir + "references"}), s.Bash("for f in "+dir+"scripts/*; do test -x $f && echo runnable; done"), s.Write(dir+"SKILL.md", "x")),
			s.Say("UNCHANGED"),
		}[r.Turn()]
	}}).run(t).want("done none [] []")
	requests := tr.server.Requests()
	fixture.Lacks(t, string(requests[0].Body), "references/", `"name":"skill"`)
	fixture.Contains(t, requests[1].Results()[0], "references/")
	for i, want := range []string{"modelcontextprotocol/go-sdk", "runnable", "read-only"} {
		fixture.Contains(t, requests[2].Results()[i], want)
	}
}

func TestLoadingByTool(t *testing.T) {
	for name, yaml := range map[string]string{"chosen": "{skill_mode: tool, tools: [read]}", "for want of read": "{tools: [glob]}"} {
		t.Run(name, func(t *testing.T) {
			tr := (&trial{
				yaml: "agents: {explore: " + yaml + "}",
				files: fixture.Files{
					"skills/ship/SKILL.md": skill("ship", ""), "skills/ship/references/steps.md": "THE STEPS", "outside": "OUTSIDE",
					"skills/sh.md": skill("sh", "required_tools: [Bash]"), "skills/mine.md": skill("mine", "disable-model-invocation: yes"),
				},
				parts: s.Parts{
					"GO": {s.Use(s.Task("explore", "A")), s.Say("ok")},
					"A":  {s.Use(load("ship"), load("ship"), load("ship/references/steps.md"), load("ship/../../outside"), load("sh"), load("mine"), load("shipping")), s.Say("a")},
				},
			}).run(t).want("done none [1:done] []")
			results := tr.server.Of("A")[1].Results()
			fixture.Contains(t, results[0], `<skill-loaded name="ship">`, "BODY-ship", "references/steps.md")
			for i, want := range []string{"already loaded", "THE STEPS", "Error:", "bash", "only the user", "ship"} {
				fixture.Contains(t, results[i+1], want)
			}
			fixture.Lacks(t, results[0]+strings.Join(results[3:], ""), "THE STEPS", "OUTSIDE", "BODY-sh\n", "BODY-mine")
			fixture.Lacks(t, tr.server.Of("A")[1].System()+string(tr.server.Of("GO")[1].Body), "BODY-", "About mine")
		})
	}
}

func TestWhoStartsWithWhichSkill(t *testing.T) {
	tr := (&trial{
		yaml: "agents: {explore: {skills: [typed], tools: [read]}}",
		task: "GO and SHIP it, 请审查",
		opts: app.Options{Skills: []orchestrator.Preload{{Name: "flag"}, {Name: "shell"}}},
		files: fixture.Files{
			"skills/typed.md": skill("typed", ""), "skills/tasked.md": skill("tasked", ""),
			"skills/flag.md":  skill("flag", "disable-model-invocation: true") + "Do: $ARGUMENTS",
			"skills/shell.md": skill("shell", "required_tools: [bash]"),
			"skills/ship.md":  skill("ship", "triggers: [ship]"), "skills/zh.md": skill("zh", "triggers: [审查]\npriority: 5"),
			"skills/hip.md": skill("hip", "triggers: [hip]"), "skills/web.md": skill("web", "triggers: [go]\nrequired_tools: [browser]"),
		},
		parts: s.Parts{
			"GO": {s.Use(s.Task("explore", "A", "skills", []string{"tasked", "shell"}), s.Task("explore", "B hip"), s.Task("code", "C"),
				s.Task("explore", "D", "skills", []string{"flag"}), s.Task("explore", "D", "skills", []string{"taskd"})), s.Say("ok")},
			"A": says("a"), "B": says("b"), "C": writes("c", "c"),
		},
	}).run(t).want("done none [1:done 2:done 3:done] [c]")
	tr.wantActive("GO", "flag", "zh", "ship")
	tr.wantActive("A", "typed", "flag", "zh", "ship", "tasked")
	tr.wantActive("B", "typed", "flag", "zh", "ship", "hip")
	tr.wantActive("C", "flag", "shell", "zh", "ship")
	fixture.Contains(t, tr.server.Of("C")[0].System(), "Do: GO and SHIP it")
	fixture.Contains(t, tr.heard("GO"), "shell was not activated: it needs bash", "only the user can load", `did you mean "tasked"`)
	fixture.Contains(t, strings.Join(tr.result.Notices, "\n"), "web was not activated: it needs browser")
	shared, _, _ := strings.Cut(tr.server.Of("A")[0].System(), `<skill-loaded name="tasked">`)
	if !strings.HasPrefix(tr.server.Of("B")[0].System(), shared) {
		t.Error("siblings differ before their own skills")
	}
}

func TestASlashNamesASkillWithArguments(t *testing.T) {
	tr := (&trial{task: "/deploy eu west", files: fixture.Files{"skills/deploy.md": skill("deploy", "") + "To $ARGUMENTS[1] of $ARGUMENTS for $5."}, parts: s.Parts{"/": says("ok")}}).run(t)
	fixture.Contains(t, tr.server.Requests()[0].System(), "To west of eu west for $5.")
}

func TestAPersonaEndsWithItsMessage(t *testing.T) {
	again := func(prompt string) s.Reply { return s.Use(s.Task("explore", prompt, "resume", "explore-1-1")) }
	tr := (&trial{
		files: fixture.Files{"skills/poet.md": skill("poet", "triggers: [in verse]"), "skills/critic.md": skill("critic", "triggers: [judge]")},
		parts: s.Parts{"GO": {s.Use(s.Task("explore", "A in verse")), again("more in verse"), again("judge it"), s.Say("ok")}, "A": says("1", "2", "3")},
	}).run(t).want("done none [1:done] []")
	tr.wantActive("A", "poet")
	requests := tr.server.Of("A")
	if got := requests[1].Last().Text; got != "more in verse" {
		t.Errorf("a persona that goes on was mentioned: %q", got)
	}
	fixture.Contains(t, requests[2].Last().Text, "poet was for an earlier message, and no longer applies", "BODY-critic")
}

func TestSkillsChangeDuringARun(t *testing.T) {
	parts := s.Parts{
		"GO": {s.Use(s.Task("explore", "A", "skills", []string{"old"})), s.Use(s.Task("explore", "B", "skills", []string{"old"}), s.Task("explore", "more", "resume", "explore-1-1", "skills", []string{"old"})), s.Say("ok")},
		"A":  says("1", "2"), "B": says("b"),
	}
	tr := &trial{files: fixture.Files{"skills/old.md": skill("old", "")}}
	tr.script = func(r *s.Request) s.Reply {
		if r.Task() == "GO" && r.Turn() == 1 {
			fixture.Write(t, tr.dir, fixture.Files{"skills/old.md": skill("old", "") + "EDITED", ".agents/skills/new/SKILL.md": skill("new", "")})
		}
		return parts.Play(r)
	}
	tr.run(t)
	fixture.Contains(t, tr.server.Of("B")[0].System(), "About new.", "EDITED")
	fixture.Contains(t, tr.server.Of("A")[1].Last().Text, "About new.", "EDITED")
	fixture.Lacks(t, tr.server.Of("A")[1].System(), "About new.")
}

func TestLargeCollectionsStayInBudgetAndInReach(t *testing.T) {
	files := fixture.Files{}
	for i := range 300 {
		padding := strings.Repeat(" Some more words.", 10)
		files[fmt.Sprintf("skills/s%d.md", i)] = fmt.Sprintf("---\ndescription: Knows topic%d.%s\n---\nbody", i, padding)
		files[fmt.Sprintf(".claude/agents/a%d.md", i)] = fmt.Sprintf("---\nname: a%d\ndescription: Works on topic%d.%s\n---\nprompt", i, i, padding)
	}
	tr := (&trial{files: files, task: "GO topic299", script: func(r *s.Request) s.Reply {
		if r.Task() != "GO topic299" || r.Turn() > 0 {
			return s.Say("ok")
		}
		var calls []s.Call
		for _, m := range regexp.MustCompile(`(?m)^[^-].*grep.* (/\S+?)\.?(?:$| )`).FindAllStringSubmatch(r.System(), -1) {
			calls = append(calls, s.Tool("grep", s.Args{"pattern": "topic298", "path": m[1]}))
		}
		return s.Use(append(calls, s.Task("explore", "A topic1"), s.Task("explore", "B topic2"))...)
	}}).run(t).want("done none [1:done 2:done] []")
	system := tr.server.Of("GO")[0].System()
	fixture.Contains(t, system, "Knows topic299.", "Works on topic299.", "- code: ")
	fixture.Lacks(t, system, "topic298")
	fixture.Contains(t, tr.heard("GO"), "Knows topic298.", "Works on topic298.")
	if len(system) > 15000 || tr.server.Of("A")[0].System() != tr.server.Of("B")[0].System() {
		t.Errorf("the planner's prompt has %d bytes, or siblings' differ", len(system))
	}
}

func TestPlaceholdersOnEveryRoute(t *testing.T) {
	tr := (&trial{
		yaml:  "agents: {plan: {skill_mode: tool}}",
		files: fixture.Files{"skills/fix/SKILL.md": skill("fix", "triggers: [mend]") + "Run ${CLAUDE_SKILL_DIR}/x on [$ARGUMENTS]"},
		parts: s.Parts{
			"GO": {s.Use(s.Task("explore", "A mend"), s.Task("plan", "B"), s.Task("explore", "C")), s.Say("ok")},
			"A":  says("a"), "B": {s.Use(load("fix")), s.Say("b")}, "C": {s.Use(s.Read("skills/fix/SKILL.md")), s.Say("c")},
		},
	}).run(t)
	dir := tr.dir + "/skills/fix"
	fixture.Contains(t, tr.server.Of("A")[0].System(), dir+"/x on [A mend]")
	fixture.Contains(t, tr.heard("B"), dir+"/x on [B]")
	fixture.Contains(t, tr.heard("C"), "${CLAUDE_SKILL_DIR} for "+dir)
}

func TestASkillThatCannotBeReadIsNotJustUnknown(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{"skills/s/SKILL.md": "---\ndescription: caf\xe9\n---\nBody.\n"})
	_, err := app.New(app.Options{Dir: dir, Env: fixture.Env(t.TempDir()), Skills: []orchestrator.Preload{{Name: "s"}}})
	fixture.Contains(t, fmt.Sprint(err), "SKILL.md", "save it as UTF-8")
}
