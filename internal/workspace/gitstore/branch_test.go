package gitstore

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestCheckBranch(t *testing.T) {
	t.Parallel()
	r := newRig(t, run(t, basic(t), "branch x/y"))
	check(t, r.CheckBranch(t.Context(), "x/z"))
	for name, want := range map[string]string{
		"": "not a valid", "a b": "not a valid", "-f": "not a valid", "HEAD": "not a valid", "@{-1}": "not a valid",
		"main": "exists already", "x": `while "x/y" exists`, "main/z": `while "main" exists`,
	} {
		fails(t, r.CheckBranch(t.Context(), name), want)
	}
	unborn := newRig(t, run(t, fixture.Dir(t, nil), "init -q -b main"))
	fails(t, unborn.CheckBranch(t.Context(), "main"), "exists already")
}

func TestBranchLeavesUncommittedWorkOut(t *testing.T) {
	t.Parallel()
	dir := basic(t)
	edit(t, dir, files{"a": edited("1"), "notes": "private\n", "draft": "d\n"})
	r := newRig(t, run(t, dir, "add a"))
	index, status := fixture.Read(dir, ".git/index"), fixture.Git(t, dir, "status", "--porcelain", "--branch")
	first := r.change(r.start.Commit, files{"a": edited("1", "9")})
	second := r.change(first, files{"new": "n\n"})

	note, err := r.branch("clean", second)
	check(t, err)
	equal(t, note, "The branch differs from the verified tree: it lacks your uncommitted changes to a, draft, notes.")
	equal(t, fixture.Git(t, dir, "log", "--format=%an: %s %b", "--name-only", "main..clean"),
		"muster: Change things For a reason.\n\n\nnew\nmuster: Change things For a reason.\n\n\na")
	equal(t, fixture.Git(t, dir, "show", "clean:a")+"\n", edited("9"))

	note, err = r.branch("dependent", r.change(second, files{"draft": "d\nmore\n"}))
	check(t, err)
	fixture.Contains(t, note, "begins with a commit of your uncommitted changes to draft,", "changes to a, notes.")
	equal(t, fixture.Git(t, dir, "show", "--format=%s %P", "--name-only", "dependent~3"),
		"Include uncommitted changes "+r.start.Head+"\n\ndraft")

	equal(t, fixture.Read(dir, ".git/index"), index)
	equal(t, fixture.Git(t, dir, "status", "--porcelain", "--branch"), status)
	fixture.Git(t, dir, "fsck", "--strict")
	if private := fixture.Git(t, dir, "hash-object", "notes"); r.user.run(t.Context(), "cat-file", "-e", private) == nil {
		t.Error("an untracked file was copied into the repository")
	}
}

func TestBranchFollowsARenameToTheFileItNeeds(t *testing.T) {
	t.Parallel()
	dir := basic(t)
	edit(t, dir, files{"a": edited("1"), "out/c": "private\n"})
	r := newRig(t, dir)
	tip := r.change(r.start.Commit, files{"a": gone, "moved": edited("1"), "out/c": "private\n"})
	tip = r.change(tip, files{"moved": edited("1", "2")})
	note, err := r.branch("work", tip)
	check(t, err)
	fixture.Contains(t, note, "uncommitted changes to a, which", "changes to out/c.")
	equal(t, fixture.Git(t, dir, "show", "work:moved")+"\n", edited("1", "2"))
}
