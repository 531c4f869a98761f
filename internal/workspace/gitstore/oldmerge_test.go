package gitstore

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAMergeForOldGitMakesTheSameTree(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Repo(t, files{"a": lines, "bin": "\x000", "d/x": "x\n", "kept": "k\n"}))
	for name, c := range map[string]struct{ ours, theirs files }{
		"two parts":     {files{"a": edited("1")}, files{"a": edited("9"), "new": "n\n"}},
		"rename":        {files{"a": gone, "b": lines}, files{"a": edited("9")}},
		"their rename":  {files{"a": edited("9")}, files{"a": gone, "b": lines}},
		"same line":     {files{"d/x": "o\n"}, files{"d/x": executable + "y\n"}},
		"binary":        {files{"bin": "\x001"}, files{"bin": "\x002"}},
		"delete/modify": {files{"a": gone}, files{"a": edited("1")}},
		"modify/delete": {files{"a": edited("1")}, files{"a": gone}},
		"folder/file":   {files{"n/x": "o\n"}, files{"n": "y\n"}},
		"file/folder":   {files{"n": "y\n"}, files{"n/x": "o\n"}},
	} {
		t.Log(name)
		ours := r.change(r.start.Commit, c.ours)
		theirs := r.change(r.start.Commit, c.theirs)
		want, err := r.mergeCommits(t.Context(), r.own, ours, theirs)
		check(t, err)
		got, err := r.mergeOnDisk(t.Context(), r.own, ours, theirs)
		check(t, err)
		equal(t, got.tree, want.tree)
		equal(t, got.conflicts.sorted(), want.conflicts.sorted())
	}
}
