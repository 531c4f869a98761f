package gitstore

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAPushHasALeaseAndBringsItsLFSObjects(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
	remote := t.TempDir()
	fixture.Git(t, remote, "init", "-q", "--bare")
	dir := fixture.Repo(t, fixture.Files{".gitattributes": "*.bin filter=lfs -text\n"})
	fixture.Git(t, dir, "lfs", "install", "--local", "--skip-repo")
	r := newRig(t, dir)
	base := r.start.Head
	picks, err := r.Picks(t.Context(), r.start, r.change(r.start.Commit, files{"a.bin": "content\n"}))
	check(t, err)
	tip, err := r.CommitDrafts(t.Context(), base, []Draft{{Tree: picks[0].To, Message: "Add"}})
	check(t, err)
	fixture.Contains(t, fixture.Git(t, dir, "show", tip+":a.bin"), "oid sha256:")
	onDisk, err := r.AsCheckedOut(t.Context(), base, base, tip)
	check(t, err)
	content, _ := r.ReadFile(t.Context(), onDisk, "a.bin")
	equal(t, content, "content\n")

	branches := r.RemoteBranches("file://"+remote, fixture.Env(t.TempDir()), nil)
	check(t, branches.Move(t.Context(), Move{Name: "part", New: tip}, base))
	objects, _ := filepath.Glob(filepath.Join(remote, "lfs", "objects", "*", "*", "*"))
	equal(t, len(objects), 1)
	if err := branches.Move(t.Context(), Move{Name: "part", New: base}, base); !errors.Is(err, ErrMoved) {
		t.Errorf("a push without the lease gave %v", err)
	}
	equal(t, fixture.Git(t, remote, "rev-parse", "part"), tip)
}
