package configs

import (
	"slices"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestHiddenFilesAddUpAndOnlyTrustShowsOne(t *testing.T) {
	home := fixture.Dir(t, fixture.Files{".config/muster/config.yaml": "sandbox: {hide: [mine/]}"})
	dir := fixture.Dir(t, fixture.Files{ProjectFile: "sandbox: {hide: [theirs/, '!.env']}"})
	for trust, want := range map[bool][]string{false: {"mine/", "theirs/"}, true: {"mine/", "theirs/", "!.env"}} {
		c, err := Load(Sources{Dir: dir, Env: fixture.Env(home), Trust: trust})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(c.Sandbox.Hide, want) || (len(c.Ignored()) == 0) != trust {
			t.Errorf("with trust %v: %q, ignoring %v", trust, c.Sandbox.Hide, c.Ignored())
		}
	}
}

func TestAPatternThatHidesNothingIsAnError(t *testing.T) {
	for _, pattern := range []string{"''", "'~/.ssh'", "../keys", "./keys", "'[[:nope:]]'", `"a\n!.env"`} {
		err := Default().Merge("a.yaml", "sandbox: {hide: ["+pattern+"]}")
		if err == nil {
			t.Fatalf("%s was accepted", pattern)
		}
		fixture.Contains(t, err.Error(), "a.yaml:1: sandbox.hide")
	}
}
