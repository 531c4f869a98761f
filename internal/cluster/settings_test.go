package cluster

import (
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestATeamsShapeReachesAWorker(t *testing.T) {
	open := func(dir string) (*app.Project, string) {
		p, err := app.Open(app.Options{Dir: dir, Env: fixture.Env(t.TempDir())})
		if err != nil {
			t.Fatal(err)
		}
		top, _ := p.Types().Get("planner")
		system, _ := p.Preview(t.Context(), top)
		return p, system
	}
	here, want := open(fixture.Dir(t, fixture.Files{
		configs.ProjectFile:      "builtin_skills: false\nagents: {planner: {extends: docs, prompt_append: THIRD}, code: {prompt_append: FIRST}}",
		".agents/agents/docs.md": "---\ndescription: D.\nextends: code\nscope: [docs, '!docs/api']\nprompt_append: SECOND\n---\n",
	}))
	top, _ := here.Types().Get("planner")
	sent, _, err := gather(here, here.Commands(), top)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if _, err := sent.unpack(dir); err != nil {
		t.Fatal(err)
	}
	_, got := open(dir)
	fixture.Contains(t, got, want, "FIRST\n\nSECOND\n\nTHIRD", "Only docs (but not docs/api) may change")
	fixture.Lacks(t, got, "# Skills")
}

func TestAProjectsProgramInheritsNoSignInOnAWorker(t *testing.T) {
	env := configs.Env(fixture.Env(t.TempDir()))
	fixture.Write(t, env.ConfigDir(), fixture.Files{
		"config.yaml": "agents: {mine: {command: [x], env: [MY_KEY], sign_in: [~/auth], hosts: [a.test], network: true}}",
	})
	open := func(dir string, env configs.Env) *app.Project {
		config, err := configs.Load(configs.Sources{Dir: dir, Env: env, Trust: true})
		if err != nil {
			t.Fatal(err)
		}
		p, err := app.Open(app.Options{Dir: dir, Env: env, Config: config})
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	dir := fixture.Dir(t, fixture.Files{configs.ProjectFile: "agents: {theirs: {extends: mine, command: [y]}}"})
	here := open(dir, env)
	top, _ := here.Types().Get("theirs")
	sent, _, err := gather(here, here.Commands(), top)
	if err != nil {
		t.Fatal(err)
	}
	dir = t.TempDir()
	if _, err := sent.unpack(dir); err != nil {
		t.Fatal(err)
	}
	there := open(dir, fixture.Env(t.TempDir()))
	got, _ := there.Types().Get("theirs")
	if !got.Outside() || len(got.Env)+len(got.SignIn)+len(got.Hosts) > 0 || commands.HasNetwork(got) {
		t.Errorf("on a worker it is %+v", got)
	}
}
