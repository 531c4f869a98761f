package gitstore

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

var fullGC = []string{"reflog expire --expire=now --all", "gc -q --prune=now"}

func TestWhatIsRetainedOutlivesAGCUntilNothingNeedsIt(t *testing.T) {
	t.Parallel()
	for _, cannotLink := range []bool{false, true} {
		t.Run(fmt.Sprint("cannot link: ", cannotLink), func(t *testing.T) {
			t.Parallel()
			dir := fixture.Repo(t, files{"a": "first\n"})
			edit(t, dir, files{"a": "amended away\n"})
			r := newRig(t, run(t, dir, "commit -qam Second"))
			r.retention.cannotLink = cannotLink
			check(t, r.Retain(t.Context(), []string{r.start.Commit}, nil))

			// Git does not write an object that it can borrow.
			edit(t, dir, files{"staged": "same\n"})
			run(t, dir, "add staged")
			tip := r.change(r.start.Commit, files{"b": "same\n"})
			check(t, r.Retain(t.Context(), []string{tip}, []string{r.start.Commit}))

			run(t, dir, "reset -q --hard HEAD~")
			run(t, dir, fullGC...)
			for range 2 {
				check(t, r.Prune(t.Context(), []string{tip}))
				check(t, r.own.run(t.Context(), "log", "-p", tip))
			}
			equal(t, r.files(tip), files{"a": "amended away\n", "b": "same\n"})

			age(t, r.gitDir)
			check(t, r.Prune(t.Context(), nil))
			if _, err := r.Tree(t.Context(), r.start.Commit); err == nil {
				t.Error("a commit that nobody needs is still there")
			}
		})
	}
}

func TestARetainedCommitStaysTheEdgeOfAShallowHistory(t *testing.T) {
	t.Parallel()
	origin := run(t, fixture.Repo(t, files{"a": "a\n"}), "commit -q --allow-empty -m Second")
	dir := filepath.Join(fixture.Dir(t, nil), "clone")
	fixture.Git(t, origin, "clone", "-q", "--depth=1", "file://"+origin, dir)
	r := newRig(t, dir)
	check(t, r.Retain(t.Context(), []string{r.start.Commit}, nil))

	run(t, origin, "commit -q --allow-empty -m Third")
	run(t, dir, "fetch -q --depth=1", "reset -q --hard origin/main")
	run(t, dir, fullGC...)
	r.snap()
	check(t, r.own.run(t.Context(), "log", r.start.Commit))
}

func TestAStoppedOperationIsFoundWhereTheChangeIs(t *testing.T) {
	t.Parallel()
	main := fixture.Repo(t, files{"a": "a\n"})
	dir := filepath.Join(fixture.Dir(t, nil), "linked")
	fixture.Git(t, main, "worktree", "add", "-q", dir)
	fixture.Git(t, dir, "-c", "protocol.file.allow=always", "submodule", "add", "-q", fixture.Repo(t, files{"s": "s\n"}), "sub")
	r := newRig(t, dir)
	outer := r.change(r.start.Commit, files{"a": "new\n"})
	inner := r.change(r.start.Commit, files{"sub/s": "new\n"})
	count := func(commit string) int {
		found, err := r.StoppedOperations(t.Context(), r.start.Commit, commit)
		check(t, err)
		return len(found)
	}
	run(t, main, "bisect start")
	run(t, filepath.Join(dir, "sub"), "bisect start")
	equal(t, []int{count(outer), count(inner)}, []int{0, 1})
	run(t, dir, "bisect start")
	equal(t, []int{count(outer), count(inner)}, []int{1, 2})
}
