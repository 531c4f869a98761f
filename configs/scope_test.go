package configs

import (
	"fmt"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAProjectNeedsTrustToChangeTheUsersScope(t *testing.T) {
	home := fixture.Dir(t, fixture.Files{".config/muster/config.yaml": "agents: {code: {scope: [src]}}"})
	dir := fixture.Dir(t, fixture.Files{ProjectFile: "agents: {code: {scope: ['**']}, lead: {scope: [docs]}}"})
	for trust, want := range map[bool]string{false: "[src] [docs]", true: "[**] [docs]"} {
		c, err := Load(Sources{Dir: dir, Env: fixture.Env(home), Trust: trust})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(c.Agents["code"].Scope, c.Agents["lead"].Scope); got != want {
			t.Errorf("with trust %t: got %s, want %s", trust, got, want)
		}
	}
}

func TestScopesInAgentFiles(t *testing.T) {
	for _, c := range []struct{ folder, line, want string }{
		{".agents", "scope: docs", "[docs]"},
		{".agents", "scope: [docs/**, *.md]", "[docs/** *.md]"},
		{".agents", "scope: docs/*.{md,txt}", "[docs/*.{md,txt}]"},
		{".agents", "scope: docs/*.{md,txt}, README.md", "[docs/*.{md,txt} README.md]"},
		{".agents", "scope: [docs/*.{md,txt}, README.md]", "[docs/*.{md,txt} README.md]"},
		{".agents", "scope: [../x]", "skipped"},
		{".agents", "scope: {a: b}", "skipped"},
		{".agents", "scopes: [docs]", "skipped"},
		{".claude", "scope: [docs/]", "[docs/]"},
		{".claude", "scope: project", "[]"},
	} {
		dir := fixture.Dir(t, fixture.Files{c.folder + "/agents/a.md": "---\ndescription: A.\n" + c.line + "\n---\nA."})
		config, err := Load(Sources{Dir: dir, Env: fixture.Env(t.TempDir())})
		if err != nil {
			t.Fatal(err)
		}
		got := "skipped"
		if a, ok := config.Agents["a"]; ok {
			got = fmt.Sprint(a.Scope)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.line, got, c.want)
		}
	}
}
