package gitstore

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster/muster/internal/testkit/fixture"
)

type files = fixture.Files

// Contents that stand for something else, in edits and in what onDisk returns.
const (
	gone       = "<gone>"
	link       = "<link>"
	executable = "<executable>"
)

const lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

// edited returns lines with a mark on each of the given ones.
func edited(numbers ...string) string {
	text := lines
	for _, n := range numbers {
		text = strings.Replace(text, n+"\n", n+"!\n", 1)
	}
	return text
}

// rig is a store with a first snapshot and one slot.
type rig struct {
	*Store
	t     *testing.T
	start Snapshot
	work  string
}

func newRig(t *testing.T, project string, adjust ...func(*Options)) *rig {
	t.Helper()
	state := fixture.Dir(t, nil)
	o := Options{Project: project, Dir: filepath.Join(state, "store"), Env: fixture.Env(state)}
	for _, f := range adjust {
		f(&o)
	}
	s, err := Open(t.Context(), o)
	check(t, err)
	r := &rig{Store: s, t: t, work: filepath.Join(state, "slot")}
	r.start = r.snap()
	return r
}

func (r *rig) snap() Snapshot {
	r.t.Helper()
	snap, err := r.Snapshot(r.t.Context())
	check(r.t, err)
	return snap
}

func (r *rig) checkout(commit string) {
	r.t.Helper()
	check(r.t, r.Checkout(r.t.Context(), r.work, commit, commit))
}

func (r *rig) collect(base string, force ...string) Collected {
	r.t.Helper()
	c, err := r.Collect(r.t.Context(), r.work, base, force, "Change things\n\nFor a reason.")
	check(r.t, err)
	return c
}

// change returns the commit of a worker that makes edits to base.
func (r *rig) change(base string, edits files, force ...string) string {
	r.t.Helper()
	r.checkout(base)
	edit(r.t, r.work, edits)
	c := r.collect(base, force...)
	equal(r.t, c.Refused, nil)
	return c.Commit
}

func (r *rig) apply(from, to string) Applied {
	r.t.Helper()
	applied, err := r.Apply(r.t.Context(), from, to, nil)
	check(r.t, err)
	return applied
}

// branch makes a new branch of the commits since the first snapshot.
func (r *rig) branch(name, tip string) (note string, err error) {
	return r.Branch(r.t.Context(), name, "", r.start, tip, func(string) error { return nil })
}

func (r *rig) files(commit string) files {
	r.t.Helper()
	r.checkout(commit)
	return onDisk(r.t, r.work)
}

// edit makes deletions first, so that a file and a folder can trade places.
func edit(t *testing.T, dir string, edits files) {
	t.Helper()
	for p, content := range edits {
		if content == gone {
			check(t, os.RemoveAll(filepath.Join(dir, p)))
		}
	}
	for p, content := range edits {
		if content == gone {
			continue
		}
		file := filepath.Join(dir, p)
		target, isLink := strings.CutPrefix(content, link)
		if info, err := os.Lstat(file); err == nil && (isLink || !info.Mode().IsRegular()) {
			check(t, os.RemoveAll(file))
		}
		if isLink {
			check(t, os.Symlink(target, file))
			continue
		}
		content, runs := strings.CutPrefix(content, executable)
		fixture.Write(t, dir, files{p: content})
		if runs {
			check(t, os.Chmod(file, 0o755))
		}
	}
}

// onDisk returns the files below dir, except for those of git itself.
func onDisk(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	check(t, filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		p, _ := below(dir, file)
		if err != nil || entry.IsDir() || inGitDir(p) {
			return err
		}
		info, err := entry.Info()
		if target, err := os.Readlink(file); err == nil {
			found[p] = link + target
		} else if found[p] = fixture.Read(dir, p); info.Mode()&0o100 != 0 {
			found[p] = executable + found[p]
		}
		return err
	}))
	return found
}

// fingerprint returns a hash of each file below dir, and the names of its folders.
func fingerprint(t *testing.T, dir string) files {
	t.Helper()
	sums := files{}
	check(t, filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		sums[file] = fmt.Sprintf("%x", sha256.Sum256([]byte(fixture.Read(file, ""))))
		return err
	}))
	return sums
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}
