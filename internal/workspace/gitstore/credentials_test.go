package gitstore

import (
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestARemoteReadsEachFileThatTheProjectsGitReadsOnce(t *testing.T) {
	header := func(value string) string { return "[http]\nextraheader = " + value + "\n" }
	include := func(condition, path string) string { return "[includeIf \"" + condition + "\"]\npath = " + path + "\n" }
	project := resolve(fixture.Repo(t, fixture.Files{"sub/a": ""}))
	linked := filepath.Join(t.TempDir(), "linked")
	fixture.Git(t, project, "worktree", "add", "-q", linked)
	home := fixture.Dir(t, fixture.Files{
		".gitconfig": header("global") + include("gitdir:**", "everywhere") + include("gitdir:"+project+"/", "work") + include("gitdir:/elsewhere/", "never"),
		"everywhere": header("everywhere"),
		"work":       header("work"),
		"never":      header("never"),
	})
	fixture.Write(t, project, fixture.Files{
		".git/config": fixture.Read(project, ".git/config") + header("local") +
			include("gitdir:"+project+"/.git", "../main") + include("gitdir:"+project+"/.git/worktrees/*", "more/linked"),
		"main":             header("main"),
		".git/more/linked": header("linked") + "[include]\npath = nested\n",
		".git/more/nested": header("nested"),
	})
	for dir, own := range map[string]string{project: "main", filepath.Join(project, "sub"): "main", linked: "linked\nnested"} {
		env := fixture.Env(home)
		store, err := Open(t.Context(), Options{Project: dir, Dir: t.TempDir(), Env: env})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(store.Close)
		remote, err := store.RemoteAs(t.Context(), dir, "unused", "refs/x/", env)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(remote.Close)
		got, err := remote.git.line(t.Context(), "config", "--get-all", "http.extraheader")
		if want := "global\neverywhere\nwork\nlocal\n" + own; got != want || err != nil {
			t.Errorf("in %s, got %q and %v, want %q", dir, got, err, want)
		}
	}
}
