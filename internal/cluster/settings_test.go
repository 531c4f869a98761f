package cluster

import (
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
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
