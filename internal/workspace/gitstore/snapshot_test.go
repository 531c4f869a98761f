package gitstore

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestCheck(t *testing.T) {
	check(t, Check(t.Context()))
	check(t, checkVersion("git version 2.38.0.windows.1"))
	check(t, checkVersion("git version 3.0.0"))
	check(t, checkVersion("git version 2.34.1"))
	fails(t, checkVersion("git version 2.25.1"), `2.34 or later is needed, and "git version 2.25.1" was found`)
	t.Setenv("PATH", t.TempDir())
	fails(t, Check(t.Context()), "no working git")
}

func TestSnapshotTakesTheTreeAsItIs(t *testing.T) {
	t.Parallel()
	dir := basic(t)
	r := newRig(t, dir)
	head := fixture.Git(t, dir, "rev-parse", "HEAD")
	equal(t, r.start, Snapshot{Commit: head, Head: head, Branch: "main"})

	edit(t, dir, files{"a": "staged\n"})
	run(t, dir, "add a", "checkout -b feature/x")
	edit(t, dir, files{"a": "unstaged\n", "new": "n\n", "in": link + "out", ".gitignore": "*.log\n", "x.log": "x"})
	snap := r.snap()
	equal(t, r.files(snap.Commit), files{"a": "unstaged\n", "new": "n\n", "in": link + "out", ".gitignore": "*.log\n", "out/c": "c\n"})
	equal(t, fixture.Git(t, r.work, "rev-parse", "HEAD~"), head)
	equal(t, fixture.Git(t, r.work, "branch", "--show-current"), "feature/x")
}

func TestSnapshotSaysWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	big := strings.Repeat("x", 1<<20+1)
	dir := fixture.Repo(t, files{"tracked": big})
	edit(t, dir, files{"big": big, "nested/n": "n", "u": "u", "v": "v", "deep/w": "w", "state [1]/s": "s"})
	run(t, filepath.Join(dir, "nested"), "init -q")
	run(t, dir, "worktree add -q side")
	r := newRig(t, dir, func(o *Options) {
		o.Dir, o.Exclude = filepath.Join(dir, "store"), []string{filepath.Join(dir, "state [1]")}
	})
	r.untracked.fileSize, r.untracked.files = 1<<20, 2
	snap := r.snap()
	equal(t, snap.LeftOut, []string{
		"New files larger than 1 MiB are left out: big.",
		"Other working trees of the repository are left out: side.",
		"The largest groups of new files, past 2 files or 1024 MiB in all, are left out: u, v.",
	})
	equal(t, setOf(fields(fixture.Git(t, r.gitDir, "ls-tree", "-rz", "--name-only", snap.Commit))).sorted(), []string{"deep/w", "nested/n", "tracked"})
}

func needsPermissions(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("permissions do not bind this user")
	}
}

func TestUnreadableFilesAreLeftAlone(t *testing.T) {
	t.Parallel()
	needsPermissions(t)
	dir := basic(t)
	r := newRig(t, dir)
	tip := r.change(r.start.Commit, files{"a": gone, "in/b": "b\n", "out/c": "new\n"})
	edit(t, dir, files{"a": "secret\n"})
	check(t, os.Chmod(filepath.Join(dir, "a"), 0))
	check(t, os.Chmod(filepath.Join(dir, "in"), 0))
	defer ondisk.Unprotect(dir)
	equal(t, r.snap().LeftOut, []string{"Files and folders that cannot be read are left out: a, in, in/b."})
	equal(t, r.apply(r.start.Commit, tip).Conflicts, []string{"a", "in/b"})
	equal(t, fixture.Read(dir, "out/c"), "new\n")
}

func TestOpenFindsTheProject(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, files{".gitignore": "scratch/\nforced/\n", "scratch/s": "s", "forced/f": "f"})
	run(t, dir, "add -f forced")
	check(t, os.MkdirAll(filepath.Join(dir, "a", "empty"), 0o755))
	for project, want := range map[string][]any{
		"a/empty": {dir, "a/empty", true},
		"forced":  {dir, "forced", true},
		"scratch": {filepath.Join(dir, "scratch"), "", false},
	} {
		r := newRig(t, filepath.Join(dir, project))
		equal(t, []any{r.Top(), r.Prefix(), r.IsRepository()}, want)
		r.checkout(r.start.Commit)
		equal(t, exists(filepath.Join(r.work, r.Prefix())), true)
	}
	_, err := Open(t.Context(), Options{Project: filepath.Join(dir, "missing"), Dir: t.TempDir()})
	fails(t, err, "missing")
}

func TestTheUsersSettings(t *testing.T) {
	t.Parallel()
	dir, other := basic(t), basic(t)
	home := fixture.Dir(t, nil)
	hook := executable + "#!/bin/sh\ntouch " + filepath.Join(home, "ran") + "\n"
	edit(t, home, files{
		".gitconfig": "[core]\nhooksPath=" + home + "\nfsmonitor=" + home + "/monitor\nautocrlf=true\nsplitIndex=true\n" +
			"[user]\nname=Ada\nemail=ada@example.com\n",
		".config/git/ignore": "*.global\n", "monitor": hook, "post-index-change": hook, "reference-transaction": hook,
	})
	edit(t, dir, files{".git/info/exclude": "*.local\n!keep.global", "u.global": "u"})
	untouched := fingerprint(t, other)
	r := newRig(t, dir, func(o *Options) {
		o.Env = fixture.Env(home, "GIT_DIR="+other+"/.git", "GIT_INDEX_FILE="+other+"/.git/index", "GIT_WORK_TREE="+other)
	})
	equal(t, r.start.Commit, r.start.Head)
	tip := r.change(r.start.Commit, files{"w.global": "w", "w.local": "w", "keep.global": "k\n"})
	equal(t, fixture.Git(t, r.work, "status", "--porcelain"), "?? keep.global")
	_, err := r.branch("work", tip)
	check(t, err)
	equal(t, fixture.Git(t, dir, "show", "--format=%an %ce", "--name-only", "work"), "Ada ada@example.com\n\nkeep.global")
	equal(t, exists(filepath.Join(home, "ran")), false)
	equal(t, fingerprint(t, other), untouched)
}

// age makes everything below dir look old.
func age(t *testing.T, dir string) time.Time {
	t.Helper()
	old := time.Now().Add(-2 * grace).Truncate(time.Second)
	for file := range fingerprint(t, dir) {
		check(t, os.Chtimes(file, old, old))
	}
	return old
}

func TestSnapshotSurvivesTheUsersGC(t *testing.T) {
	t.Parallel()
	dir := basic(t)
	edit(t, dir, files{"in/b": "once staged\n"})
	age(t, dir)
	r := newRig(t, run(t, dir, "add -A"))
	run(t, dir, "reset -q", "prune --expire=now")
	equal(t, r.files(r.snap().Commit), onDisk(t, dir))
}

func TestPrune(t *testing.T) {
	t.Parallel()
	dir := basic(t)
	edit(t, dir, files{"untracked": "u\n"})
	r := newRig(t, dir)
	parent := r.change(r.start.Commit, files{"a": "parent\n"})
	kept := r.change(parent, files{"a": "kept\n"})
	running := r.change(r.start.Commit, files{"in/b": "running\n"})
	dropped := r.change(r.start.Commit, files{"a": "dropped\n"})
	age(t, r.gitDir)
	young, err := r.commitTree(t.Context(), r.own, running+"^{tree}", running, "Young")
	check(t, err)

	check(t, r.Prune(t.Context(), []string{kept, strings.Repeat("1", 40), "", r.start.Head}))
	if _, err := r.Tree(t.Context(), dropped); err == nil {
		t.Error("an old commit that nothing leads to is still there")
	}
	equal(t, r.files(parent)["a"], "parent\n")
	equal(t, r.files(kept)["a"], "kept\n")
	equal(t, r.files(young)["in/b"], "running\n")

	age(t, r.gitDir)
	check(t, r.Prune(t.Context(), nil))
	equal(t, r.files(r.snap().Commit), onDisk(t, dir))
}
