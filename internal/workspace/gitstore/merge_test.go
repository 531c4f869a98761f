package gitstore

import (
	"strings"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestMerge(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, files{"a": lines, "bin": "\x000", "d/x": "x\n", "log": "x\n", ".gitattributes": "log merge=union\nd/x merge=ours\n"})
	r := newRig(t, run(t, dir, "config merge.default union", "config merge.ours.driver true"))
	base := r.start.Commit
	for name, c := range map[string]struct {
		others, yours, want files
		conflicts           []string
	}{
		"two parts": {files{"a": edited("1")}, files{"a": edited("9")}, files{"a": edited("1", "9")}, nil},
		"rename":    {files{"a": gone, "b": lines}, files{"a": edited("9")}, files{"a": "", "b": edited("9")}, nil},
		"moved folder": {
			files{"d": gone, "e/x": "x\n"}, files{"d/y": "y\n"}, files{"e/x": "x\n", "d/y": "y\n"}, nil,
		},
		"same line": {
			files{"d/x": "o\n"}, files{"d/x": "y\n"},
			files{"d/x": "<<<<<<< others' work\no\n=======\ny\n>>>>>>> your change\n"}, []string{"d/x"},
		},
		"union":         {files{"log": "x\no\nsame\n"}, files{"log": "x\ny\nsame\n"}, files{"log": "x\no\nsame\ny\nsame\n"}, nil},
		"binary":        {files{"bin": "\x001"}, files{"bin": "\x002"}, files{"bin": "\x001"}, []string{"bin"}},
		"modify/delete": {files{"a": gone}, files{"a": edited("1")}, files{"a": edited("1")}, []string{"a"}},
		"mode":          {files{"n": "n\n"}, files{"n": executable + "n\n"}, nil, []string{"n"}},
		"file/folder":   {files{"n/x": "o\n"}, files{"n": "y\n"}, files{"n/x": "o\n", "n~yours": "y\n"}, []string{"n", "n~yours"}},
	} {
		t.Log(name)
		onto := r.change(base, c.others)
		m, err := r.Merge(t.Context(), onto, base, r.change(base, c.yours), "Merged")
		check(t, err)
		equal(t, m.Conflicts, c.conflicts)
		got := r.files(m.Commit)
		for p, want := range c.want {
			equal(t, got[p], want)
		}
		if m.Commit != onto {
			equal(t, fixture.Git(t, r.work, "log", "-1", "--format=%P %s"), onto+" Merged")
		}
	}
	onto := r.change(base, files{"a": edited("1", "9")})
	m, err := r.Merge(t.Context(), onto, base, r.change(base, files{"a": edited("1")}), "")
	check(t, err)
	equal(t, m, Merged{Commit: onto})
	_, err = r.Merge(t.Context(), onto, base, strings.Repeat("1", 40), "")
	fails(t, err, "1111")
}

func TestChangesMarkersAndPatch(t *testing.T) {
	t.Parallel()
	const sample = "<<<<<<< sample\n" + lines
	r := newRig(t, fixture.Repo(t, files{"a": lines, "doc": sample, "old": sample + "old\n", ".gitattributes": "* -diff\n"}))
	from := r.start.Commit
	to := r.change(from, files{
		"a": edited("1"), "doc": sample + sample, "old": gone, "moved": sample + "old\n", ":b\tin": "\x00", "*/\n": "=======\n>>>>>>> x\r\n",
	})
	changes, err := r.Changes(t.Context(), from, to)
	check(t, err)
	equal(t, changes, []changeset.FileChange{
		{Path: "*/\n", Kind: "added", Added: 2},
		{Path: ":b\tin", Kind: "added", Uncounted: true},
		{Path: "a", Kind: "modified", Added: 1, Removed: 1},
		{Path: "doc", Kind: "modified", Added: 10},
		{Path: "moved", Kind: "added", Added: 11},
		{Path: "old", Kind: "deleted", Removed: 11},
	})
	markers, err := r.Markers(t.Context(), from, to)
	check(t, err)
	equal(t, markers, map[string][]string{"doc": {"<<<<<<< sample"}, "*/\n": {Divider, ">>>>>>> x"}})

	var patch strings.Builder
	check(t, r.Patch(t.Context(), &patch, from, to, "a", "*"))
	fixture.Contains(t, patch.String(), "+1!\n", "+=======\n")
	equal(t, strings.Count(patch.String(), "diff --git"), 2)
}

func TestAFileTooLargeForTheShortcutsIsMergedAndApplied(t *testing.T) {
	t.Parallel()
	tail := strings.Repeat(strings.Repeat("x", 1023)+"\n", maxObject/1024)
	dir := fixture.Repo(t, files{"big": lines + tail, "small": lines})
	r := newRig(t, dir)
	ours := r.change(r.start.Commit, files{"big": edited("1") + tail, "small": edited("2")})
	theirs := r.change(r.start.Commit, files{"big": "other" + lines + tail})
	merged, err := r.Merge(t.Context(), ours, r.start.Commit, theirs, "Merge")
	check(t, err)
	markers, err := r.Markers(t.Context(), ours, merged.Commit)
	check(t, err)
	equal(t, markers["big"], []string{OthersMarker, Divider, YoursMarker})

	r.apply(r.start.Commit, ours)
	equal(t, fixture.Read(dir, "big") == edited("1")+tail, true)
	equal(t, fixture.Read(dir, "small"), edited("2"))
}
