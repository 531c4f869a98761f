package app_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/workspace/delivery"
)

const generator = "def one():\n    return 1\n\ndef two():\n    return 2\n"

// runsScript is the part of a run whose one worker runs a script.
func runsScript(script string) s.Parts { return one(s.Use(s.Bash(script)), s.Say("ok")) }

// undo does what muster undo does.
func (tr *trial) undo() {
	t := tr.t
	t.Helper()
	state := runs.State(filepath.Join(tr.home, ".local", "state", "muster"))
	run := runs.Run{ID: tr.result.Run, Dir: filepath.Join(string(state), "runs", tr.result.Run), Project: tr.dir}
	change, err := delivery.Open(t.Context(), state, run, fixture.Env(tr.home))
	if err != nil {
		t.Fatal(err)
	}
	undone, err := change.Undo(t.Context())
	if err != nil || undone.Problem != "" {
		t.Errorf("undo: %v %s", err, undone.Problem)
	}
	if err := change.Close(); err != nil {
		t.Error(err)
	}
}

func TestAMoveOntoAnIgnoredPathIsDelivered(t *testing.T) {
	for name, c := range map[string]struct{ script, files string }{
		"git mv":             {"git mv src/gen.py tools/build/gen.py", "src/gen.py tools/build/gen.py"},
		"renamed":            {"mv src/gen.py tools/build/other.txt", "src/gen.py tools/build/other.txt"},
		"untracked":          {"mv draft tools/build/draft", "draft tools/build/draft"},
		"a folder":           {"mv src tools/build/src", "src/__init__.py src/gen.py tools/build/src/__init__.py tools/build/src/gen.py"},
		"rewritten":          {"rm src/gen.py; echo new >tools/build/gen.py", "src/gen.py tools/build/gen.py"},
		"renamed and edited": {"mv src/gen.py tools/build/g.py; sed -i s/1/3/ tools/build/g.py", "src/gen.py tools/build/g.py"},
		"a link stays":       {"mv src/gen.py tools/build/; ln -s ../tools/build/gen.py src/", "src/gen.py tools/build/gen.py"},
		"among packages":     {"mkdir -p node_modules/g; mv src/gen.py node_modules/g/", "node_modules/g/gen.py src/gen.py"},
		"added by force":     {"echo new >tools/build/new.py; git add -f tools/build/new.py", "tools/build/new.py"},
		"no move":            {"mkdir build; cp lib/* build/; rm lib/a.py", "lib/a.py"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := fixture.Repo(t, fixture.Files{
				".gitignore": "build/\nnode_modules/\n", "src/gen.py": generator, "src/__init__.py": "", "lib/a.py": "a = 1\n", "lib/b.py": "b = 1\n",
			})
			fixture.Write(t, dir, fixture.Files{"draft": "mine\n"})
			tr := (&trial{dir: dir, parts: runsScript("mkdir -p tools/build; " + c.script)}).run(t).want("done none [1:done] [" + c.files + "]")
			tr.undo()
			tr.wantFile("src/gen.py", generator)
			tr.wantFile("draft", "mine\n")
			tr.wantFile("tools/build/gen.py", "<missing>")
		})
	}
}

func TestAMovedFileCanBeEditedAndReachesABranchOrAPatch(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, fixture.Files{".gitignore": "build/\n", "gen.py": generator})
	parts := one(s.Use(s.Bash("mkdir build; mv gen.py build/")), s.Use(s.Read("build/gen.py")), s.Use(s.Edit("build/gen.py", "return 2", "return 22")), s.Say("ok"))
	tr := (&trial{dir: dir, parts: parts, opts: app.Options{Branch: "work"}}).run(t).want("done none [1:done] [build/gen.py gen.py]")
	fixture.Contains(t, fixture.Git(t, dir, "show", "work:build/gen.py"), "return 22")
	fixture.Contains(t, tr.notices(), "git ignores build/gen.py")
	patch := filepath.Join(t.TempDir(), "p")
	(&trial{dir: dir, parts: parts, opts: app.Options{Patch: patch}}).run(t)
	fixture.Contains(t, fixture.Read(patch, ""), "b/build/gen.py", "return 22")
}

func TestWorkOnAnIgnoredPathIsKeptAndNamed(t *testing.T) {
	t.Parallel()
	tr := (&trial{
		files: fixture.Files{".gitignore": "build/\ndist/\n*.log\n", "a.ts": "a\n"},
		parts: runsScript("mkdir build dist; echo work >build/new.py; echo b >a.ts; echo b >dist/a.js; echo ran >test.log"),
	}).run(t).want("done none [1:done] [a.ts]")
	fixture.Contains(t, tr.heard("GO"), "build/new.py")
	fixture.Lacks(t, tr.notices(), "dist", "test.log")
	if len(tr.result.Patches) != 1 || fixture.Read(tr.result.Patches[0], "build/new.py") != "work\n" {
		t.Errorf("kept: %q", tr.result.Patches)
	}
}

func TestDependenciesThatGitDoesNotIgnoreReachNoBranch(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, fixture.Files{"a": "a\n", "testdata/node_modules/kept.js": "1"})
	fixture.Write(t, dir, fixture.Files{"py3/pyvenv.cfg": "home = /usr\n", "py3/lib/x.py": "x", "web/node_modules/m/i.js": "m", "web/app.js": "1"})
	tr := (&trial{
		dir: dir, opts: app.Options{Branch: "work"}, yaml: "verify: test -f py3/lib/x.py -a -f web/node_modules/m/i.js && grep -q . a",
		parts: runsScript("cat py3/lib/x.py >a; echo y >py3/lib/y.py; mkdir -p .venv/lib node_modules/n cache src; " +
			"touch .venv/pyvenv.cfg .venv/lib/z.py node_modules/n/i.js cache/CACHEDIR.TAG cache/c; echo 1 >src/index; " +
			"echo 2 >testdata/node_modules/new; git add -A -f"),
	}).run(t).want("done passed [1:done] [a src/index testdata/node_modules/new]")
	if got := fixture.Git(t, dir, "diff", "--name-only", "main", "work"); got != "a\nsrc/index\ntestdata/node_modules/new" {
		t.Errorf("the branch adds:\n%s", got)
	}
	fixture.Contains(t, tr.notices(), ".venv")
}

func TestAnEnvironmentThatSetupMakesIsNoPartOfTheChange(t *testing.T) {
	t.Parallel()
	(&trial{
		files: fixture.Files{"a": "a\n"}, parts: runsScript("cat env3/tool >a"),
		yaml: "verify: test -f env3/tool && grep -q . a\nworkspace: {setup: 'mkdir -p env3 && touch env3/pyvenv.cfg && echo t >env3/tool'}",
	}).run(t).want("done passed [1:done] [a]")
}

func TestNewIgnoreRulesUncoverNothing(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, fixture.Files{".gitignore": ".env\nlocal.yml\ndist/\nwanted/\n", "sub/.gitignore": "*.o\n"})
	fixture.Write(t, dir, fixture.Files{".env": "KEY=made-up-1\n", "local.yml": "made-up-2\n"})
	build := "mkdir -p dist sub/deep; echo $$ >dist/x.js; echo $$ >sub/deep/x.o; "
	(&trial{
		dir: dir, yaml: "verify: test -f .env -a -f local.yml\nworkspace: {copy: [.env, local.yml]}",
		parts: s.Parts{
			"GO": {s.Use(s.Task("code", "A")), s.Use(s.Task("code", "B")), s.Say("ok")},
			"A":  {s.Use(s.Bash(build + "printf '!local.yml\\n!wanted/\\n' >.gitignore; rm sub/.gitignore; mkdir wanted; echo w >wanted/w; git add -A")), s.Say("a")},
			"B":  {s.Use(s.Bash(build + "echo b >b")), s.Say("b")},
		},
	}).run(t).want("done passed [1:done 2:done] [.gitignore b sub/.gitignore wanted/w]")
}

// twoRepositories makes the repositories one and two in dir.
func twoRepositories(t *testing.T, dir string) string {
	for _, name := range []string{"one", "two"} {
		if err := os.Rename(fixture.Repo(t, fixture.Files{"f": "old\n"}), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAFolderOfRepositories(t *testing.T) {
	for name, outer := range map[string]func(testing.TB, fixture.Files) string{"alone": fixture.Dir, "inside a third": fixture.Repo} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := twoRepositories(t, outer(t, fixture.Files{"top": "old\n"}))
			parts := one(s.Use(s.Edit("one/f", "old", "new"), s.Bash("echo more >>two/f; echo g >two/g")), s.Say("ok"))
			patch := filepath.Join(t.TempDir(), "p")
			(&trial{dir: dir, parts: parts, opts: app.Options{Patch: patch}}).run(t)
			fixture.Git(t, dir, "apply", "--check", patch)
			tr := (&trial{dir: dir, parts: parts}).run(t).want("done none [1:done] [one/f two/f two/g]")
			tr.wantFile("one/f", "new\n")
			tr.wantFile("two/f", "old\nmore\n")
			tr.undo()
			tr.wantFile("two/f", "old\n")
		})
	}
}

func TestABranchTakesWhatItCanHold(t *testing.T) {
	t.Parallel()
	dir := twoRepositories(t, fixture.Repo(t, fixture.Files{"top": "old\n", "gen.py": generator}))
	tr := (&trial{dir: dir, parts: runsScript("echo new >top; echo inner >one/f; mv gen.py two/"), opts: app.Options{Branch: "work"}}).
		run(t).want("incomplete none [1:done] [top]")
	if got := fixture.Git(t, dir, "diff", "--name-only", "main", "work"); got != "top" {
		t.Errorf("the branch changes %q", got)
	}
	tr.wantPatch("+inner")
	fixture.Contains(t, tr.problem(), "one/f", "two/gen.py")
}

func TestAnIgnoredRepositoryIsNoPartOfTheProject(t *testing.T) {
	t.Parallel()
	dir := twoRepositories(t, fixture.Repo(t, fixture.Files{".gitignore": "/one/\n/two/\n"}))
	tr := (&trial{dir: dir, parts: one(s.Use(s.Write("one/f", "new\n"), s.Write("top", "t\n")), s.Say("ok"))}).run(t).want("done none [1:done] [top]")
	fixture.Contains(t, tr.notices(), "start muster in one")
}

// everything returns all that a run has sent to its model, and all that its store and its patches hold.
func (tr *trial) everything() string {
	var all []string
	for _, r := range tr.server.Requests() {
		for _, m := range r.Messages {
			all = append(all, m.Text)
		}
	}
	stores, _ := filepath.Glob(filepath.Join(tr.home, ".local/state/muster/*/*/*/sha1.git"))
	if len(stores) != 1 {
		tr.t.Fatalf("stores: %q", stores)
	}
	all = append(all, fixture.Git(tr.t, stores[0], "cat-file", "--batch-all-objects", "--batch"))
	for _, patch := range tr.result.Patches {
		all = append(all, fixture.Read(patch, ""))
	}
	return strings.Join(all, "\n")
}

func TestOnlyTheCheckGetsUntrackedPrivateFiles(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, fixture.Files{"a": "a\n"})
	fixture.Write(t, dir, fixture.Files{".env": "KEY=made-up-1\n", "keys/k": "made-up-2\n", "staged.env": "in the user's objects\n"})
	fixture.Git(t, dir, "add", "staged.env")
	tr := (&trial{
		dir: dir, opts: app.Options{Branch: "work"},
		yaml:  "verify: grep -q KEY .env && test -s keys/k -a -s staged.env\nsandbox: {hide: [keys/]}",
		parts: one(s.Use(s.Bash("cat .env keys/k staged.env; echo .env >.gitignore; echo mine >staged.env"), s.Write(".env", "x")), s.Say("ok")),
	}).run(t).want("done passed [1:done] [.gitignore]")
	fixture.Lacks(t, tr.everything(), "made-up")
	fixture.Contains(t, tr.heard("A"), "staged.env: No such file", ".env is private")
	fixture.Contains(t, tr.notices(), "replace the user's private ones are left out: staged.env")
}

func TestAWorkerCanCreateAPrivateFileThatTheUserLacks(t *testing.T) {
	t.Parallel()
	tr := (&trial{files: fixture.Files{"a": "a\n"}, parts: runsScript("echo PORT=1 >.env")}).run(t).want("done none [1:done] [.env]")
	tr.wantFile(".env", "PORT=1\n")
	tr.undo()
	tr.wantFile(".env", "<missing>")
}

func TestLocalEditsStayWithTheUser(t *testing.T) {
	const committed = "password=none\n\n\nport=1\n"
	const local = "password=made-up\n\n\nport=1\n"
	project := func(t *testing.T, flag string) string {
		dir := fixture.Repo(t, fixture.Files{"app.ini": committed, "a": "a\n"})
		fixture.Git(t, dir, "update-index", flag, "app.ini")
		fixture.Write(t, dir, fixture.Files{"app.ini": local})
		return dir
	}
	for _, flag := range []string{"--skip-worktree", "--assume-unchanged"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			tr := (&trial{dir: project(t, flag), yaml: "verify: grep -q 'made.up' app.ini && grep -q port app.ini", parts: s.Parts{
				"GO": {s.Use(s.Read("app.ini")), s.Use(s.Task("code", "A")), s.Say("ok")},
				"A":  {s.Use(s.Read("app.ini")), s.Use(s.Edit("app.ini", "port=1", "port=2")), s.Say("a")},
			}}).run(t).want("done passed [1:done] [app.ini]")
			tr.wantFile("app.ini", "password=made-up\n\n\nport=2\n")
			tr.undo()
			tr.wantFile("app.ini", local)
			fixture.Lacks(t, tr.everything(), "made-up")
		})
	}
	for name, script := range map[string]string{"conflict": "sed -i s/none/other/ app.ini", "deletion": "rm app.ini"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := (&trial{dir: project(t, "--skip-worktree"), parts: runsScript("echo b >a; " + script)}).run(t).want("incomplete none [1:done] [a]")
			tr.wantFile("app.ini", local)
			tr.wantPatch("-password=none")
			fixture.Lacks(t, tr.everything(), "made-up")
		})
	}
	t.Run("a tracked private file", func(t *testing.T) {
		t.Parallel()
		dir := fixture.Repo(t, fixture.Files{".env": committed, "a": "a\n"})
		fixture.Write(t, dir, fixture.Files{".env": local})
		tr := (&trial{dir: dir, opts: app.Options{Branch: "work"}, yaml: "verify: grep -q 'made.up' .env", parts: runsScript("echo b >a")}).
			run(t).want("done passed [1:done] [a]")
		fixture.Lacks(t, tr.everything(), "made-up")
	})
}

func TestAFileThatMovesIntoACopiedFolderStaysThere(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, fixture.Files{".gitignore": "data/\n", "table": "1\n"})
	fixture.Write(t, dir, fixture.Files{"data/mine": "1\n"})
	(&trial{dir: dir, yaml: "verify: test -f data/mine && cat table data/table | grep -q 1\nworkspace: {copy: [data]}", parts: s.Parts{
		"GO": {s.Use(s.Task("code", "A")), s.Use(s.Task("code", "B")), s.Say("ok")},
		"A":  {s.Use(s.Bash("cp table data/table; rm table")), s.Say("a")},
		"B":  {s.Use(s.Bash("cat data/mine data/table >b")), s.Say("b")},
	}}).run(t).want("done passed [1:done 2:done] [b data/table table]").wantFile("b", "1\n1\n")
}
