package instructions

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestLoad(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{
		"AGENTS.md": "above the repository", "private": "secret", "repo/.git/HEAD": "",
		"repo/AGENTS.md":       "\ufefftop\r\n@docs/style.md\r\n@../private\r\n@someone\r\n",
		"repo/CLAUDE.md":       "@AGENTS.md",
		"repo/docs/style.md":   "style\n@../AGENTS.md",
		"repo/sub/CLAUDE.md":   "sub",
		"repo/sub/x/AGENTS.md": "deeper",
	})
	got, notices := Load(filepath.Join(dir, "repo/sub"), nil)
	if want := "top\nstyle\n\n@someone\n\nsub"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	fixture.Contains(t, strings.Join(notices, "\n"), "private is outside the project")
}

func TestLongInstructionsAreCutOutLoud(t *testing.T) {
	got, notices := Load(fixture.Dir(t, fixture.Files{"AGENTS.md": strings.Repeat("x", 2*maxSize)}), nil)
	if len(got) > maxSize+len("…") || len(notices) != 1 {
		t.Errorf("%d bytes, %q", len(got), notices)
	}
}
