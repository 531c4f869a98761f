//go:build unix

package main

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/forgetest"
)

func TestAClustersBatchIsSplit(t *testing.T) {
	r := newRig(t, fixture.Files{"a.txt": "old\n", "b.txt": "old\n"}, updater)
	r.worker(t.TempDir())
	r.do("batch", prompt, "--files", "*.txt", "--verify", "cat a.txt", "--branch", "b", "--split", "1").exits(0)
	if changed := fixture.Git(t, r.project, "diff", "--name-only", "HEAD", "b/2"); changed != "b.txt" {
		t.Errorf("the second part changes %s", changed)
	}
	r.do("attach", "--split", "dir").exits(0)
	if branches := fixture.Git(t, r.project, "branch", "--list", "--format=%(refname:short)", "b/*"); branches != "b/root" {
		t.Errorf("the branches are %s", branches)
	}

	fake := forgetest.GitHub(t)
	remote := fake.Create(t, "app", fixture.Files{"a.txt": "old\n", "b.txt": "old\n"})
	r.start("muster-cluster", r.project, fixture.Env(r.home, fake.Env()...), "attach", "--pr", "--remote", remote).exits(0)
	if pulls := fake.Pulls(t, "app"); len(pulls) != 1 || pulls[0].Branch != "b/root" {
		t.Errorf("the pull requests are %+v", pulls)
	}
}
