package isolated

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
)

// git runs each line as a git command in dir, and returns all that they print.
func (r *rig) git(dir string, lines ...string) string {
	r.Helper()
	var out []string
	for _, line := range lines {
		out = append(out, fixture.Git(r, dir, strings.Fields(line)...))
	}
	return strings.Join(out, "\n")
}

// gitState leaves out the ids of files and their line endings, which a slot has as they are on disk.
func (r *rig) gitState(dir string, hasCommits bool) string {
	r.Helper()
	state := r.git(dir, "status --short", "branch --show-current", "diff", "diff --cached")
	if hasCommits {
		state += r.git(dir, "diff HEAD", "log --format=%H%s")
	}
	var kept []string
	for line := range strings.SplitSeq(strings.ReplaceAll(state, "\r", ""), "\n") {
		if !strings.HasPrefix(line, "index ") {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}

func TestASlotShowsTheUsersGitState(t *testing.T) {
	for name, prepare := range map[string]func(r *rig, dir string){
		"on a branch": func(r *rig, dir string) { r.git(dir, "checkout -q -b topic/x", "mv b moved") },
		"detached":    func(r *rig, dir string) { r.git(dir, "checkout -q --detach", "rm -q --cached b") },
		"unborn":      func(r *rig, dir string) { r.git(dir, "checkout -q --orphan first") },
		"intent to add": func(r *rig, dir string) {
			fixture.Write(r, dir, files{"soon": "soon\n"})
			r.git(dir, "add -N soon")
		},
		"a folder for a file": func(r *rig, dir string) {
			r.must(os.Remove(filepath.Join(dir, "b")))
			fixture.Write(r, dir, files{"b/c": "c\n"})
			r.git(dir, "add b")
		},
		"converted and sparse": func(r *rig, dir string) {
			fixture.Write(r, dir, files{".gitattributes": "*.txt eol=crlf\n", "x.txt": "1\r\n2\r\n", "y.txt": "1\r\n", "far/f": "f\n"})
			r.git(dir, "add .", "commit -q -m more", "sparse-checkout set near new")
			fixture.Write(r, dir, files{"x.txt": "1\r\n2\r\n3\r\n"})
		},
		"shallow and converted": func(r *rig, dir string) {
			fixture.Write(r, dir, files{".gitattributes": "*.txt eol=crlf\n", "x.txt": "1\r\n"})
			r.git(dir, "add .", "commit -q -m more")
			fixture.Write(r, dir, files{".git/shallow": r.git(dir, "rev-parse HEAD") + "\n"})
		},
		"with a submodule": func(r *rig, dir string) {
			r.git(dir, "-c protocol.file.allow=always submodule -q add "+fixture.Repo(r, files{"s": "s\n"})+" sub", "commit -q -m more")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			dir := r.cfg.Run.Project
			prepare(r, dir)
			fixture.Write(t, dir, files{"a": "staged\n", "new/file": "untracked\n"})
			r.git(dir, "add a")
			fixture.Write(t, dir, files{"a": "unstaged\n"})
			want := r.gitState(dir, name != "unborn")
			r.equal(r.gitState(r.start("w", nil).Dir(), name != "unborn"), want)

			r.git(dir, "add a", "checkout -q -b later")
			s := r.resume(nil)
			r.equal(r.gitState(s.Dir(), name != "unborn"), want)
			fixture.Write(t, s.Dir(), files{"own": "own\n"})
			r.equal(paths(r.submit(s, changeset.Submission{Seq: 1}, changeset.Landed).Files), "[own]")
		})
	}
}

func TestLandedWorkIsCommittedForWritersAndUncommittedForReaders(t *testing.T) {
	r := newRig(t, "")
	dir := r.cfg.Run.Project
	fixture.Write(t, dir, files{"a": "the user's\n"})
	log := r.git(dir, "log --format=%s")
	r.land("first", files{"b": "landed\n", "c": "landed\n"})
	r.equal(r.git(r.start("w", nil).Dir(), "status --short", "log --format=%s"), " M a\nAdd the work of other tasks\n"+log)
	view := r.w.Claim(changeset.Claim{Agent: "reader"}).Dir()
	r.equal(r.git(view, "status --short", "log --format=%s"), " M a\n M b\n?? c\n"+log)
}

func TestGitShowsNoPrivateEdits(t *testing.T) {
	r := newRig(t, "")
	r.w.Overlooks = func() bool { return true }
	dir := r.cfg.Run.Project
	fixture.Write(t, dir, files{".env": "committed\n"})
	r.git(dir, "add -f .env", "commit -q -m more", "update-index --skip-worktree a")
	fixture.Write(t, dir, files{".env": "made-up\n", ".env.local": "made-up\n", "a": "made-up\n", "b": "public\n"})
	r.git(dir, "add -f .env .env.local b")
	view := r.w.Claim(changeset.Claim{Agent: "reader"}).Dir()
	r.equal(r.git(view, "status --short"), "M  b")
	r.equal(r.git(r.start("w", nil).Dir(), "status --short"), "M  b")
}
