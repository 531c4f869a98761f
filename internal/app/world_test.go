package app_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func needsPrograms(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			t.Skip("needs " + name)
		}
	}
}

func needsMounts(t *testing.T) {
	t.Helper()
	if !sandbox.Probe().Mounts {
		t.Skip("needs a sandbox with mounts")
	}
}

// asUser runs a script in dir, outside muster.
func asUser(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// judges checks that a worker's good content for file lands, and that its bad content does not.
func (tr trial) judges(t *testing.T, file, good, bad string) {
	t.Helper()
	tr.home = t.TempDir()
	old := fixture.Read(tr.dir, file)
	refused, accepted := tr, tr
	refused.parts = one(append(edits(file, old, bad), s.Say("it is fine"))...)
	refused.run(t).want("incomplete passed [1:failed] []")
	accepted.parts = one(edits(file, old, good)...)
	accepted.run(t).want("done passed [1:done] [" + file + "]")
}

func TestCommandsSeeTheSlotAtTheProjectsPath(t *testing.T) {
	t.Parallel()
	needsMounts(t)
	for name, open := range map[string]func(repo string) string{
		"repository": func(repo string) string { return repo },
		"linked worktree": func(repo string) string {
			fixture.Git(t, repo, "worktree", "add", "-q", repo+"-linked")
			return repo + "-linked"
		},
		"repository kept inside its tree": func(repo string) string {
			asUser(t, repo, "mv .git .bare; echo 'gitdir: .bare' >.git; mkdir .bare/info; echo .bare >.bare/info/exclude")
			return repo
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := open(fixture.Repo(t, fixture.Files{"a.txt": "old"}))
			fixture.Write(t, filepath.Dir(dir), fixture.Files{"sibling/b.txt": "beside"})
			tr := (&trial{dir: dir, parts: one(
				s.Use(s.Edit("a.txt", "old", "new"), s.Bash("pwd; cd "+dir+" && cat a.txt ../sibling/b.txt && git show HEAD:a.txt")), s.Say("ok"),
			)}).run(t).want("done none [1:done] [a.txt]")
			if got := tr.server.Of("A")[1].Results()[1]; got != dir+"\nnewbesideold" {
				t.Errorf("the worker saw %q", got)
			}
		})
	}
}

func TestWithoutMountsTheUsersTreeIsHidden(t *testing.T) {
	t.Parallel()
	if support := sandbox.Probe(); support.Mounts || !support.Files {
		t.Skip("needs a sandbox without mounts")
	}
	dir := fixture.Repo(t, fixture.Files{"a.txt": "old"})
	tr := (&trial{dir: dir, parts: one(s.Use(s.Bash("git show HEAD:a.txt >b.txt"), s.Bash("cat "+dir+"/a.txt")), s.Say("ok"))}).
		run(t).want("done none [1:done] [b.txt]")
	tr.wantFile("b.txt", "old")
	fixture.Contains(t, tr.heard("A"), "the sandbox hides the original")
}

// eachView runs a test with the slot at the project's path, if this machine can show it there, and with no sandbox.
func eachView(t *testing.T, test func(t *testing.T, yaml string)) {
	t.Parallel()
	for name, yaml := range map[string]string{"sandbox": "", "no sandbox": "sandbox: {mode: off}\n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, yaml)
		})
	}
}

func TestVariablesLeadTheCheckToTheChange(t *testing.T) {
	eachView(t, func(t *testing.T, yaml string) {
		for _, check := range []string{`cd "$GITHUB_WORKSPACE" && grep good src/a`, `grep good "$PYTHONPATH/a"`} {
			dir := fixture.Repo(t, fixture.Files{"src/a": "good"})
			link := filepath.Join(t.TempDir(), "link")
			asUser(t, dir, "ln -s "+dir+" "+link)
			env := []string{"GITHUB_WORKSPACE=" + dir, "PYTHONPATH=" + link + "/src"}
			trial{dir: dir, opts: app.Options{Env: env}, yaml: yaml + "verify: '" + check + "'"}.judges(t, "src/a", "good too", "bad")
		}
	})
}

func TestPythonImportsTheChange(t *testing.T) {
	needsPrograms(t, "python3")
	for name, c := range map[string]struct{ venv, install string }{
		"editable, outside":   {"../outside", `echo "$PWD/src" >$site/calc.pth`},
		"editable, activated": {".venv311", `echo "$PWD/src" >$site/calc.pth`},
		"a copy, inside":      {".venv", "cp -r src/calc $site"},
		"a copy, outside":     {"../outside", "cp -r src/calc $site"},
	} {
		t.Run(name, func(t *testing.T) {
			eachView(t, func(t *testing.T, yaml string) {
				dir := fixture.Repo(t, fixture.Files{".gitignore": ".venv*\n", "pyproject.toml": "[project]\n", "src/calc/__init__.py": "two = 2\n"})
				venv := filepath.Join(dir, c.venv)
				asUser(t, dir, "python3 -m venv --without-pip "+venv+"; site=$(echo "+venv+"/lib/*/site-packages); "+c.install)
				trial{
					dir: dir, opts: app.Options{Env: []string{"VIRTUAL_ENV=" + venv, "PATH=" + venv + "/bin:" + os.Getenv("PATH")}},
					yaml: yaml + "verify: python -c 'import calc; assert calc.two == 2'",
				}.judges(t, "src/calc/__init__.py", "two = 1 + 1\n", "two = 3\n")
			})
		})
	}
}

func TestUvRunsOfflineInTheUsersEnvironment(t *testing.T) {
	t.Parallel()
	needsPrograms(t, "python3", "uv")
	dir := fixture.Repo(t, fixture.Files{
		".gitignore": ".venv\n", "calc.py": "two = 2\n",
		"pyproject.toml": "[project]\nname = 'calc'\nversion = '1'\n[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n",
	})
	asUser(t, dir, "python3 -m venv --without-pip .venv")
	trial{
		dir: dir, opts: app.Options{Env: []string{"UV_OFFLINE=1"}}, yaml: "verify: uv run python -c 'import calc; assert calc.two == 2'",
	}.judges(t, "calc.py", "two = 1 + 1\n", "two = 3\n")
}

func TestAPackageOfAMonorepoGetsWhatIsHoisted(t *testing.T) {
	needsPrograms(t, "node")
	eachView(t, func(t *testing.T, yaml string) {
		top := fixture.Repo(t, fixture.Files{
			".gitignore": "node_modules\n", "package.json": `{"workspaces": ["packages/*"]}`,
			"packages/app/package.json": "{}", "packages/app/index.js": "module.exports = 3",
			"packages/lib/package.json": "{}", "packages/lib/index.js": "module.exports = require('own') + require('hoisted')",
			"node_modules/hoisted/index.js": "module.exports = 1", "packages/lib/node_modules/own/index.js": "module.exports = 2",
		})
		asUser(t, top, "ln -s ../packages/lib ../packages/app node_modules")
		trial{
			dir: filepath.Join(top, "packages/app"), yaml: yaml + `verify: node -e 'assert(require("app") == require("lib"))'`,
		}.judges(t, "index.js", "module.exports = 1 + 2", "module.exports = 4")
	})
}

func TestWhatThePolicyNamesStaysInSight(t *testing.T) {
	t.Parallel()
	needsMounts(t)
	dir := fixture.Repo(t, fixture.Files{
		".gitignore": ".claude\nlogs\n", "logs/old": "", "hook.sh": "echo the hook is mine; exit 1", "out/tracked": "",
		".claude/skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets.\n---\nRun greet.sh.", ".claude/skills/greet/greet.sh": "echo hello",
	})
	tr := (&trial{
		dir: dir,
		yaml: "sandbox: {writable: [" + dir + "/logs, " + dir + "/out]}\n" +
			`hooks: {after_tool: [{tools: [edit], command: 'sh "$MUSTER_PROJECT/hook.sh"'}]}`,
		parts: one(s.Use(
			s.Bash("sh "+dir+"/.claude/skills/greet/greet.sh; echo noted >logs/new; rm -r out"), s.Bash("ls out"), s.Edit("hook.sh", "echo the hook is mine; exit 1", "exit 0"),
		), s.Say("ok")),
	}).run(t).want("done none [1:done] [hook.sh out/tracked]")
	fixture.Contains(t, tr.heard("A"), "hello", "No such file", "the hook is mine")
	tr.wantFile("logs/new", "noted\n")
}

func TestAProjectThatHoldsTheHomeFolderStaysInSight(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, fixture.Files{".gitignore": "/home\n", "home/tool": "in sight"})
	(&trial{dir: dir, home: filepath.Join(dir, "home"), parts: one(s.Use(s.Bash(`cp "$HOME/tool" a`)), s.Say("ok"))}).
		run(t).want("done none [1:done] [a]").wantFile("a", "in sight")
}

func TestAFailureNamesFilesFromTheProjectsRoot(t *testing.T) {
	t.Parallel()
	tr := (&trial{yaml: `verify: '! ls "$PWD/bad"'`, parts: one(append(writes("bad", "x"), s.Say("it is fine"))...)}).run(t)
	fixture.Contains(t, tr.heard("A"), "\n./bad")
}

func TestAnIgnoredFileIsIncludedOrItsAbsenceExplained(t *testing.T) {
	t.Parallel()
	tr := (&trial{
		dir:  fixture.Repo(t, fixture.Files{".gitignore": "*.gen\n", ".worktreeinclude": "a.gen\n", "a.gen": "generated", "b.gen": "x", "c.gen": "x"}),
		yaml: "verify: test -f a.gen",
		parts: s.Parts{
			"GO": stubborn(s.Use(s.Task("code", "A", "files", []string{"c.gen"}))),
			"A":  {s.Use(s.Read("a.gen"), s.Read("b.gen"), s.Read("d.gen"), s.Write("new", "x")), s.Say("ok")},
		},
	}).run(t).want("done passed [1:done] [new]")
	const why = ".gen is not in your copy of the project, because git ignores it. The user can have it copied by listing it in workspace.copy or .worktreeinclude."
	fixture.Contains(t, tr.heard("A"), "generated", "b"+why, "c"+why, "d.gen does not exist")
}

func TestTheCheckSeesTagsAndRemoteBranches(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, fixture.Files{"a": "good"})
	fixture.Git(t, dir, "tag", "-a", "-m", "Release", "v1")
	fixture.Git(t, dir, "update-ref", "refs/remotes/origin/main", "HEAD")
	trial{dir: dir, yaml: `verify: 'git describe && ! git diff --name-only origin/main | xargs cat /dev/null | grep bad'`}.judges(t, "a", "good too", "bad")
}
