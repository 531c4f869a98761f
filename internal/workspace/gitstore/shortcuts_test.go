package gitstore

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

// TestShortcutsAgreeWithGit makes the same random changes in two stores, one of which has git do everything.
func TestShortcutsAgreeWithGit(t *testing.T) {
	t.Parallel()
	// The names sort differently as files and as folders, and clash as both.
	names := []string{"a", "a.b", "a0", "a/b", "a/c/d", "a-/x", "z/y/x", "z/é f", "keep"}
	contents := []string{gone, gone, "", lines, edited("1"), edited("9"), edited("2", "8"), "no end", "\x00binary", executable + lines, "=======\n"}
	project := fixture.Repo(t, files{"a/b": lines, "a.b": lines, "keep": lines, "z/y/x": lines})
	fast, slow := newRig(t, project), newRig(t, project)
	slow.noShortcuts = true
	random := rand.New(rand.NewPCG(1, 2))
	tips := map[*rig][]string{fast: {fast.start.Commit}, slow: {slow.start.Commit}}
	for round := range 40 {
		p, content := names[random.IntN(len(names))], contents[random.IntN(len(contents))]
		from, scansAll := max(0, round-random.IntN(4)), random.IntN(3) == 0
		var seen []string
		for _, r := range []*rig{fast, slow} {
			ctx, base, tip := t.Context(), tips[r][from], tips[r][round]
			r.checkout(base)
			equal(t, strings.TrimSpace(fixture.Git(t, r.work, "status", "--porcelain")), "")
			before, written := onDisk(t, r.work), []string{p}
			if _, blocked := before["a"]; blocked && strings.HasPrefix(p, "a/") {
				edit(t, r.work, files{"a": gone})
				written = append(written, "a")
			}
			edit(t, r.work, files{p: content})
			collect := r.CollectOnly
			if scansAll {
				collect, written = r.Collect, nil
			}
			c, err := collect(ctx, r.work, base, written, "Change")
			if check(t, err); c.Exact {
				check(t, r.MarkClean(r.work))
			}
			changes, err := r.Changes(ctx, base, c.Commit)
			check(t, err)
			markers, err := r.Markers(ctx, base, c.Commit)
			check(t, err)
			merged, err := r.Merge(ctx, tip, base, c.Commit, "Merge")
			if check(t, err); len(merged.Conflicts) == 0 {
				tip = merged.Commit
			}
			trees, err := r.trees(ctx, c.Commit, tip)
			check(t, err)
			tips[r], seen = append(tips[r], tip), append(seen, fmt.Sprint(before, changes, markers, merged.Conflicts, trees))
		}
		equal(t, seen[0], seen[1])
	}
	check(t, fast.own.run(t.Context(), "fsck", "--strict"))
	var logs []string
	for r, branch := range map[*rig]string{fast: "fast", slow: "slow"} {
		_, err := r.branch(branch, tips[r][len(tips[r])-1])
		check(t, err)
		logs = append(logs, fixture.Git(t, project, "log", "--format=%T %an %ce %B", branch))
	}
	equal(t, logs[0], logs[1])
	fixture.Git(t, project, "fsck", "--strict")
}

func TestAStoreSkipsTheSearchOnlyAfterItsOwnMarkClean(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Repo(t, files{"a": lines}))
	for _, own := range []bool{true, false} {
		r.checkout(r.start.Commit)
		edit(t, r.work, files{"new/file": "tracked", "stray": "not announced"})
		c, err := r.CollectOnly(t.Context(), r.work, r.start.Commit, []string{"new/file"}, "Change")
		check(t, err)
		equal(t, c.Exact, r.exactNames)
		check(t, r.MarkClean(r.work))
		if !own {
			r.token = "another"
		}
		r.checkout(r.start.Commit)
		equal(t, exists(filepath.Join(r.work, "stray")), own && c.Exact)
		equal(t, exists(filepath.Join(r.work, "new")), false)
	}
}

func TestAnEditOfTheSameSizeRightAfterAFastCheckoutIsSeen(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Repo(t, files{"a": "1"}))
	next := r.change(r.start.Commit, files{"a": "2"})
	for _, commit := range []string{r.start.Commit, next} {
		r.checkout(commit)
		check(t, os.WriteFile(filepath.Join(r.work, "a"), []byte("3"), 0o666))
		equal(t, r.files(r.collect(commit).Commit), files{"a": "3"})
	}
}

func TestAnEditWhoseIndexWasOnlyInMemoryIsUndoneByAnyStore(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Repo(t, files{"a": "1", "b": "1"}))
	next := r.change(r.start.Commit, files{"b": "2"})
	for _, own := range []bool{true, false} {
		r.checkout(r.start.Commit)
		edit(t, r.work, files{"a": "3"})
		_, err := r.CollectOnly(t.Context(), r.work, r.start.Commit, []string{"a"}, "Change")
		check(t, err)
		check(t, r.MarkClean(r.work))
		if !own {
			r.token = "another"
		}
		r.checkout(next)
		equal(t, onDisk(t, r.work), files{"a": "1", "b": "2"})
	}
}
