package instructions

import (
	"os"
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
	loaded := Load(filepath.Join(dir, "repo/sub"), nil)
	if want := "top\nstyle\n\n@someone\n\nsub"; loaded.Text != want {
		t.Errorf("got %q, want %q", loaded.Text, want)
	}
	fixture.Contains(t, strings.Join(loaded.Notices, "\n"), "private is outside the project")
}

func TestLongInstructionsAreCutOutLoud(t *testing.T) {
	loaded := Load(fixture.Dir(t, fixture.Files{"AGENTS.md": strings.Repeat("x", 2*maxSize)}), nil)
	if len(loaded.Text) > maxSize+len("…") || len(loaded.Notices) != 1 {
		t.Errorf("%d bytes, %q", len(loaded.Text), loaded.Notices)
	}
}

func TestImportsInListsAndSentences(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{
		".claude/CLAUDE.md": "See @../README.md, and (@../docs/a.md).\n- git: **@../docs/b.md**\nNot `@../c.md`, me@../c.md, @types/node or @../docs.\n" +
			"~~~\n@../c.md\n~~~\nGone: @../missing.md, @~/mine.md and @../.env",
		"README.md": "readme", "docs/a.md": "first", "docs/b.md": "second, after @../README.md", "c.md": "quoted", ".env": "KEY=value",
	})
	loaded := Load(dir, func(rel string, _ bool) bool { return rel == ".env" })
	fixture.Contains(t, loaded.Text, "See @../README.md, and", "## README.md\nreadme", "## docs/a.md\nfirst", "## docs/b.md\nsecond")
	fixture.Lacks(t, loaded.Text, "quoted", "KEY")
	if n := strings.Count(loaded.Text, "readme"); n != 1 || len(loaded.Notices) != 3 {
		t.Errorf("%d copies, and the notices %q", n, loaded.Notices)
	}
	fixture.Contains(t, strings.Join(loaded.Notices, "\n"), "missing.md", "~/mine.md", ".env is private")
}

func TestRules(t *testing.T) {
	repo := fixture.Dir(t, fixture.Files{
		".git/HEAD":                    "",
		".claude/rules/all.md":         "---\ndescription: front\n---\nalways",
		".claude/rules/web/ts.md":      "---\npaths: app/src/**/*.{ts,tsx}, app/*.js\n---\ntyped, as @../../../types.md says",
		".claude/rules/bad.md":         "---\npaths: ['a[']\n---\nunsure",
		"types.md":                     "no any",
		"app/.claude/rules/go.md":      "---\npaths:\n  - \"*.go\"\n---\ngofmt",
		"app/[id]/.claude/rules/py.md": "---\npaths: ['**/*.py']\n---\nruff",
	})
	dir := filepath.Join(repo, "app")
	loaded := Load(dir, nil)
	if loaded.Text != "always\n\nunsure" || len(loaded.Notices) != 1 {
		t.Errorf("every agent gets %q, with the notices %q", loaded.Text, loaded.Notices)
	}
	nested := Nested{Rules: loaded.Rules}
	for _, step := range [][2]string{{"a.py", ""}, {"src/x/a.tsx", "no any"}, {"a.js", ""}, {"cmd/a.go", "gofmt"}, {"[id]/a.txt", ""}, {"[id]/a.py", "ruff"}} {
		got, _ := nested.Enter(dir, step[0])
		if !strings.HasSuffix(got, step[1]) || (got == "") != (step[1] == "") {
			t.Errorf("%s: got %q, want %q", step[0], got, step[1])
		}
	}
}

func TestASectionIsImportedAndAnAliasIsNot(t *testing.T) {
	loaded := Load(fixture.Dir(t, fixture.Files{"CLAUDE.md": "Import from @/components/ui, as @a.md#imports says.", "a.md": "first"}), nil)
	if !strings.Contains(loaded.Text, "## a.md\nfirst") || len(loaded.Notices) > 0 {
		t.Errorf("%q, and the notices %q", loaded.Text, loaded.Notices)
	}
}

func TestImportsAsPeopleWriteThem(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{
		"CLAUDE.md": "See\u00a0@a.md and @with\\ space.md\n見て@j.md。\n<!-- @old.md -->",
		"a.md":      "first", "with space.md": "second", "j.md": "third", "old.md": "outdated", ".claude/rules/keep": "",
	})
	if err := os.Symlink(t.TempDir(), filepath.Join(dir, ".claude/rules/shared")); err != nil {
		t.Fatal(err)
	}
	loaded := Load(dir, nil)
	fixture.Contains(t, loaded.Text, "first", "second", "third")
	fixture.Lacks(t, loaded.Text, "outdated")
	fixture.Contains(t, strings.Join(loaded.Notices, "\n"), "shared is a link")
}
