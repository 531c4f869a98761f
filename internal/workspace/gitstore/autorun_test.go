package gitstore

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAutorun(t *testing.T) {
	t.Parallel()
	change := files{
		"hooks/pre-commit": "x", "hooks/README.md": "x", ".husky/pre-push": "x", "tools/lint.sh": "x", "shared.gitconfig": "x",
		"lefthook.yml": "x", "package.json": "x", "src/main.py": "x",
	}
	for name, c := range map[string]struct {
		config, hook, link, command, want string
	}{
		"no hooks":                  {},
		"a folder of hooks":         {config: "core.hooksPath hooks", want: "hooks/pre-commit"},
		"husky":                     {config: "core.hooksPath .husky/_", want: ".husky/pre-push"},
		"a configured hook":         {config: "hook.lint.command ./tools/lint.sh", want: "tools/lint.sh"},
		"a filter":                  {config: "filter.f.clean tools/lint.sh", want: "tools/lint.sh"},
		"included settings":         {config: "include.path ../shared.gitconfig", want: "shared.gitconfig"},
		"a linked hook":             {link: "../../tools/lint.sh", want: "tools/lint.sh"},
		"a hook's script":           {hook: "grep -q x package.json src && \"$(git rev-parse --show-toplevel)/tools/lint.sh\"", want: "tools/lint.sh"},
		"a script's script":         {hook: "sh tools/all.sh", want: "tools/lint.sh"},
		"hooks that are turned off": {config: "core.hooksPath /dev/null"},
		"a manager's settings":      {hook: "lefthook run pre-commit", want: "lefthook.yml"},
		"a command of the user's":   {command: "sh $MUSTER_PROJECT/tools/lint.sh src", want: "tools/lint.sh"},
	} {
		dir := fixture.Repo(t, files{"src/old": "x", "tools/all.sh": `. "$(dirname "$0")/lint.sh" # all.sh`})
		if c.config != "" {
			run(t, dir, "config "+c.config)
		}
		fixture.Write(t, dir, files{".git/hooks/post-merge": c.hook})
		if c.link != "" {
			check(t, os.Symlink(c.link, filepath.Join(dir, ".git/hooks/pre-push")))
		}
		r := newRig(t, dir)
		got, err := r.Autorun(t.Context(), r.start.Commit, r.change(r.start.Commit, change), []string{c.command})
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestConfiguredHooksStayOff(t *testing.T) {
	t.Parallel()
	dir, log := basic(t), t.TempDir()
	fixture.Git(t, dir, "config", "hook.a=b.c.command", "echo >>"+filepath.Join(log, "fired")+" #")
	run(t, dir, "config hook.a=b.c.event reference-transaction", "config --add hook.a=b.c.event post-index-change", "branch probe")
	if os.Remove(filepath.Join(log, "fired")) != nil {
		t.Skip("this git has no hooks in its configuration")
	}
	r := newRig(t, dir)
	_, err := r.branch("work", r.change(r.start.Commit, files{"new": "n\n"}))
	check(t, err)
	equal(t, fixture.Read(log, "fired"), "<missing>")
}
