package gitstore

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestCheckoutSurvivesTheLastWorker(t *testing.T) {
	content := files{"a": lines, "in/b": "b\n", "in/deep/c": "c\n", ".gitignore": "*.o\n"}
	writes := func(edits files) func(*testing.T, string) {
		return func(t *testing.T, dir string) { edit(t, dir, edits) }
	}
	for name, work := range map[string]func(*testing.T, string){
		"history": func(t *testing.T, dir string) {
			run(t, dir, "rm a", "commit -m Gone", "mv in/b b", "stash", "checkout -b other", "update-index --assume-unchanged in/b")
			edit(t, dir, files{"in/b": "hidden\n"})
		},
		"swapped kinds": writes(files{"a": gone, "a/x/y": "y", "in/deep": "file", "in/b": link + "../a"}),
		"no .git":       writes(files{".git": gone}),
		"corrupt .git":  writes(files{".git/HEAD": "junk", ".git/config": "[[[", ".git/index": "junk", ".git/index.lock": ""}),
		"broken state":  writes(files{"../slot" + StateSuffix + "/index": "junk", "../slot" + StateSuffix + "/index.lock": "", "a": "x"}),
		"hidden litter": writes(files{
			".gitignore": "litter\n", "litter": "l", "new/.gitignore": "x\n", "new/x": "x", "in/.gitignore": "*\n", "in/y": "y",
		}),
		"nested repositories": func(t *testing.T, dir string) {
			run(t, dir, "init -q in", "init -q nested")
		},
		"linked folder": func(t *testing.T, dir string) {
			check(t, os.Rename(filepath.Join(dir, "in"), filepath.Join(dir, "moved")))
			edit(t, dir, files{"in": link + "moved"})
		},
		"unwritable": func(t *testing.T, dir string) {
			edit(t, dir, files{"in/deep/c": "x", "new/deep/n": "n"})
			for _, p := range []string{"in/deep/c", "in/deep", "in", "new/deep", "new", ".git/refs", "."} {
				check(t, os.Chmod(filepath.Join(dir, p), 0))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, fixture.Repo(t, content))
			untouched := fingerprint(t, r.Top())
			r.checkout(r.start.Commit)
			edit(t, r.work, files{"in/cache.o": "o"})
			work(t, r.work)
			got := r.files(r.start.Commit)
			equal(t, got["in/cache.o"]+got["moved/cache.o"], "o")
			delete(got, "in/cache.o")
			delete(got, "moved/cache.o")
			equal(t, got, content)
			equal(t, exists(filepath.Join(r.work, "in", ".git")) || exists(filepath.Join(r.work, "nested")), false)
			equal(t, fixture.Git(t, r.work, "status", "--porcelain", "--branch", "--show-stash"), "## main")
			equal(t, fixture.Git(t, r.work, "rev-list", "--all"), r.start.Commit)
			equal(t, fingerprint(t, r.Top()), untouched)
		})
	}
}

func TestASlotsOwnConfigurationIsNeverUsed(t *testing.T) {
	t.Parallel()
	r := newRig(t, basic(t))
	r.checkout(r.start.Commit)
	ran := filepath.Join(t.TempDir(), "ran")
	hook := executable + "#!/bin/sh\ntouch " + ran + "\n"
	edit(t, r.work, files{".git/hooks/post-index-change": hook, ".git/x": hook, ".gitattributes": "* filter=x\n", "a": "new\n"})
	run(t, r.work, "config core.fsmonitor .git/x", "config filter.x.clean .git/x", "config filter.x.smudge .git/x")
	equal(t, r.files(r.collect(r.start.Commit).Commit)["a"], "new\n")
	equal(t, exists(ran), false)
}

func TestCheckoutKeepsTimesAndShowsAChange(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Repo(t, files{"a": lines, "b": "b\n", "c": "c\n", ".gitignore": "*.log\n"}))
	r.checkout(r.start.Commit)
	edit(t, r.work, files{"a": edited("1"), "c": gone, "f.log": "f\n"})
	old := age(t, r.work)
	tip := r.collect(r.start.Commit, "f.log").Commit

	check(t, r.Checkout(t.Context(), r.work, tip, r.start.Commit))
	for _, p := range []string{"a", "b"} {
		info, err := os.Stat(filepath.Join(r.work, p))
		check(t, err)
		equal(t, info.ModTime(), old)
	}
	equal(t, fixture.Git(t, r.work, "status", "--porcelain"), " M a\n D c")
	equal(t, r.collect(tip).Commit, tip)
	again, err := r.diff(t.Context(), tip, r.collect(r.start.Commit).Commit)
	check(t, err)
	equal(t, pathsOf(again), nil)
	equal(t, r.files(r.start.Commit), onDisk(t, r.Top()))
}

func TestCheckoutRefusesBadArguments(t *testing.T) {
	t.Parallel()
	r := newRig(t, basic(t))
	fails(t, r.Checkout(t.Context(), r.Top(), r.start.Commit, r.start.Commit), "it holds")
	fails(t, r.Checkout(t.Context(), r.work, "--help", ""), "not the id")
	_, err := r.Collect(t.Context(), r.work, r.start.Commit, nil, "")
	fails(t, err, "no checkout")
	sub := newRig(t, withSubmodule(t))
	fails(t, sub.Checkout(t.Context(), sub.work, sub.start.Head, sub.start.Head), "is a submodule")
	r.checkout(r.start.Commit)
	check(t, os.RemoveAll(r.work))
	_, err = r.Collect(t.Context(), r.work, r.start.Commit, nil, "")
	fails(t, err, "the folder is gone")
	equal(t, r.files(r.start.Commit), onDisk(t, r.Top()))
}

func TestIgnoredAndForced(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, files{".gitignore": "*.log\n!keep.log\nbuild/\n", "kept.log": "k", "src/s": "s"})
	edit(t, dir, files{"alias": link + "src"})
	r := newRig(t, run(t, dir, "add -f kept.log"))
	r.checkout(r.start.Commit)
	for p, want := range map[string]bool{
		"new": false, "x.log": true, "*.log": true, "keep.log": false, "kept.log": false, "build/a/b": true,
		".git/config": true, "alias/n": false, "alias/n.log": true, ":(odd)": false, "../outside": true,
	} {
		if got, err := r.Ignored(t.Context(), r.work, p); got != want || err != nil {
			t.Errorf("Ignored(%q) = %v, %v", p, got, err)
		}
	}
	edit(t, r.work, files{"a.log": "a", "b.log": "b", "src/n.log": "n", "build/x": "x", "kept.log": "K"})
	c := r.collect(r.start.Commit, "a.log", "alias/n.log", "build", "never", "kept.log", ".git/config")
	equal(t, c.Refused, []string{"Paths that git cannot hold are left out: .git/config."})
	deltas, err := r.diff(t.Context(), r.start.Commit, c.Commit)
	check(t, err)
	equal(t, pathsOf(deltas), []string{"a.log", "build/x", "kept.log", "src/n.log"})
}

func TestCollectRefusesOutLoud(t *testing.T) {
	t.Parallel()
	big := strings.Repeat("x", 2<<20)
	r := newRig(t, fixture.Repo(t, files{"a": "a\n", "big": big}))
	r.untracked.fileSize = 1 << 20
	r.checkout(r.start.Commit)
	edit(t, r.work, files{"a": "b\n", "huge": big + big, "nested/n": "n", "git~1": "x"})
	run(t, r.work, "init -q nested", "update-index --assume-unchanged a")
	c := r.collect(r.start.Commit)
	equal(t, c.Refused, []string{
		"Nested repositories are left out: nested.",
		"New files larger than 1 MiB are left out: huge.",
		"Paths that git cannot hold are left out: git~1.",
	})
	equal(t, r.files(c.Commit)["a"], "b\n")
	equal(t, len(r.files(r.change(c.Commit, files{"big": gone, "moved": big}))["moved"]), len(big))
}

func TestCollectLooksInsideLockedFolders(t *testing.T) {
	t.Parallel()
	needsPermissions(t)
	r := newRig(t, basic(t))
	r.checkout(r.start.Commit)
	edit(t, r.work, files{"in/b": "edited\n", "new/n": "n\n"})
	want := onDisk(t, r.work)
	for _, p := range []string{"in/b", "in", "new/n", "new"} {
		check(t, os.Chmod(filepath.Join(r.work, p), 0))
	}
	c := r.collect(r.start.Commit)
	equal(t, c.Refused, nil)
	equal(t, r.files(c.Commit), want)
}

func TestAnEmptyProject(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Dir(t, nil))
	tip := r.change(r.start.Commit, files{"a": lines})
	check(t, r.Checkout(t.Context(), r.work, tip, ""))
	equal(t, fixture.Git(t, r.work, "status", "--porcelain"), "?? a")
	r.apply(r.start.Commit, tip)
	equal(t, onDisk(t, r.Top()), files{"a": lines})
	equal(t, r.files(r.start.Commit), nil)
}

func TestCheckoutFollowsNoLinkOnTheWayToTheProject(t *testing.T) {
	t.Parallel()
	outside := fixture.Dir(t, nil)
	dir := fixture.Repo(t, files{"in/project/a": "a\n"})
	r := newRig(t, filepath.Join(dir, "in", "project"))
	r.checkout(r.change(r.start.Commit, files{"in": link + outside}))
	equal(t, exists(filepath.Join(outside, "project")), false)
	equal(t, exists(filepath.Join(r.work, "in", "project")), true)
}
