package gitstore

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestASlotHasTheUsersRefsAndRemotes(t *testing.T) {
	t.Parallel()
	upstream := fixture.Repo(t, files{"a": "first\n"})
	edit(t, upstream, files{"a": "second\n"})
	run(t, upstream, "commit -qam Second", "tag -a -m Release v1", "branch other", "config uploadpack.allowFilter true")
	project := filepath.Join(fixture.Dir(t, nil), "clone")
	fixture.Git(t, upstream, "clone", "-q", "--filter=blob:none", "file://"+upstream, project)
	edit(t, project, files{"b": "b\n"})
	run(t, project, "add b", "commit -qm Third", "branch topic", "remote add fork https://me:hunter2@example.com/a.git?token=hunter2",
		"config http.extraHeader hunter2", "config remote.fork.pushurl https://hunter2@example.com")
	r := newRig(t, project)
	r.checkout(r.start.Commit)
	for _, command := range []string{"describe", "diff --name-only origin/main", "rev-parse origin/HEAD origin/other topic", "status -sb", "log -p"} {
		args := strings.Fields(command)
		equal(t, fixture.Git(t, r.work, args...), fixture.Git(t, project, args...))
	}
	fixture.Lacks(t, fixture.Read(r.work, ".git/config"), "hunter2")
	equal(t, fixture.Git(t, r.work, "remote", "get-url", "fork"), "https://example.com/a.git")
	fails(t, newGit(fixture.Env(t.TempDir())).config("protocol.file.allow=always").in(r.work).run(t.Context(), "push", "origin", "topic"), "pushing is disabled")

	run(t, r.work, "tag -d v1", "tag mine")
	run(t, project, "tag v2", "checkout -q --detach", "branch muster/earlier")
	r.checkout(r.snap().Commit)
	run(t, r.work, "commit -q --allow-empty -m Fourth")
	equal(t, fixture.Git(t, r.work, "tag"), "v1\nv2")
}

func TestWithoutCredentials(t *testing.T) {
	for address, want := range map[string]string{
		"https://token@host/a": "https://host/a", "https://me:p@ss@host/a@b": "https://host/a@b", "git@host:a/b": "git@host:a/b",
		"ssh://git@host/a": "ssh://git@host/a", "ssh://git:pass@host:22/a": "ssh://git@host:22/a", "helper::https://a:b@host": "helper::https://host",
	} {
		equal(t, withoutCredentials(address), want)
	}
}

func TestIgnoredPaths(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Repo(t, files{".gitignore": "*.o\nbuild/\n", "src/a": "a"}))
	r.checkout(r.start.Commit)
	for _, dir := range []string{r.work, r.Top()} {
		edit(t, dir, files{"src/a.o": "", "build/a/b": "", "obj/a.o": "", "new/a": "", "new/a.o": "", "own/.gitignore": "*", "own/a": ""})
		edit(t, r.work, files{".git/info/exclude": "new"})
		got, err := r.IgnoredPaths(t.Context(), dir)
		check(t, err)
		equal(t, got, []string{"build/", "new/a.o", "obj/", "own/", "src/a.o"})
	}
}
