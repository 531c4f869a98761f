//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/forgetest"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// startWithID starts muster, and writes its process id to the file "pid" in dir, for a hook of the test to signal it.
func (p *process) startWithID(dir string) *process {
	p.start()
	fixture.Write(p.t, dir, fixture.Files{"pid": fmt.Sprint(p.Process.Pid)})
	return p
}

func TestAnInterruptedPublicationSaysWhatItHasDone(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitLab(t)
	p := onForge(t, fake, oldFiles("a", "b", "c"))
	dir := t.TempDir()
	// It waits in the check of the second part on the new base, until it is interrupted.
	args := renew("--split", "1", "--pr", "--verify", "test ! -e later || grep old b || sleep 60")
	p.then(args...).exits(0)
	forgetest.Push(t, fake, "app", "main", fixture.Files{"later": ""})

	progress, err := os.Create(filepath.Join(dir, "progress"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = progress.Close() }()
	stopped := p.then(args...)
	stopped.Stderr = progress
	stopped.start()
	fixture.Eventually(t, func() bool { return strings.Contains(fixture.Read(dir, "progress"), "verifying up/2") })
	if err := stopped.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	stopped.exits(130).wantParts("up/1[a]updated", "up/2[b]!", "up/3[c]!")
	p.then(append(args, "--verify", "true")...).exits(0).wantParts("up/1[a]", "up/2[b]updated", "up/3[c]updated")
}

func TestAKillBetweenAPushAndItsPullRequestIsMadeGood(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitLab(t)
	p := onForge(t, fake, oldFiles("a", "b", "c"))
	dir := fake.Dir("app")
	fixture.Write(t, dir, fixture.Files{"hooks/post-update": "#!/bin/sh\ntest $1 != refs/heads/up/2 || kill -9 $(cat pid)\n"})
	if err := os.Chmod(filepath.Join(dir, "hooks", "post-update"), 0o755); err != nil {
		t.Fatal(err)
	}
	args := renew("--split", "1", "--pr", "--verify", "true")
	p.then(args...).startWithID(dir).exits(-1)
	p.then(args...).exits(0).wantParts("up/1[a]", "up/2[b]created", "up/3[c]created")
}

func TestShardsPublishAtOnce(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitLab(t)
	files := oldFiles("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l")
	p := onForge(t, fake, files)
	const shards = 6
	var jobs []*process
	for i := range shards {
		jobs = append(jobs, p.freshJob().then(renew("--pr", "--shard", fmt.Sprint(i+1, "/", shards))...))
	}
	for _, job := range jobs {
		job.start()
	}
	for _, job := range jobs {
		job.exits(0)
	}
	p.remote().wantGit("a b c d e f g h i j k l", "diff --name-only main origin/up")
	if pulls := fake.Pulls(t, "app"); len(pulls) != 1 {
		t.Errorf("the pull requests are %+v", pulls)
	}
}

func TestPullRequestsWhoseItemsHaveLeftTheBatchAreNotForgotten(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitLab(t)
	files := oldFiles("x/a", "y/b", "z/c")
	p := onForge(t, fake, files)
	args := renew("--split", "dir", "--pr")
	p.then(args...).exits(0)
	pull := func(files fixture.Files) {
		forgetest.Push(t, fake, "app", "main", files)
		fixture.Git(t, p.Dir, "pull", "-q", "--ff-only", forgetest.Authorized(fake, "app"), "main")
	}

	pull(fixture.Files{"x/a": "by hand\n"})
	body := fake.Pulls(t, "app")[1].Body
	narrowed := p.freshJob().then(append(args, "--files", "z/*")...).exits(0).wantParts("up/x[]", "up/y[b]updated", "up/z[c]updated")
	fixture.Contains(t, narrowed.stdout.String(), "up/x has nothing left to bring to main")
	if now := fake.Pulls(t, "app")[1].Body; now != body {
		t.Errorf("the body has become %s", now)
	}
	p.writesNothing(func() { p.then(args...).exits(0).wantParts("up/x[]", "up/y[b]", "up/z[c]") })

	pull(fixture.Files{"y/b": "by hand\n", "z/c": "by hand\n"})
	p.writesNothing(func() {
		fixture.Contains(t, p.then(args...).exits(0).stderr.String(), "the pull request of up/z is still open")
	})
}

func TestPullRequestsFollowABetterPrompt(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitLab(t)
	files := oldFiles("x/a", "y/b")
	files["y/c"] = "hard\nold c\n"
	p := onForge(t, fake, files)
	args := renew("--split", "dir", "--pr")
	p.then(args...).exits(1).wantParts("up/x[a]created", "up/y[b]created")
	forgetest.Push(t, fake, "app", "main", fixture.Files{"later": ""})
	fixture.Git(t, p.Dir, "pull", "-q", "--ff-only", forgetest.Authorized(fake, "app"), "main")

	model := fixture.Server(t, s.Parts{"Renew y/c": {s.Use(s.Edit("y/c", "old", "new")), s.Say("done")}}.Play)
	p.Env = append(p.Env, "OPENAI_BASE_URL="+model.URL())
	args[1] = "Renew {item}"
	p.then(append(args, "--model", "m", "--retry-failed")...).exits(0).wantParts("up/x[a]updated", "up/y[b c]updated")
	p.remote().wantGit("y/b y/c", "diff --name-only main origin/up/y")
}

func TestAChangeThatABetterCodemodNoLongerMakesIsNamed(t *testing.T) {
	t.Parallel()
	p := inRepository(t, oldFiles("a", "b"))
	args := []string{"batch", "--files", "[ab]", "--check", "true", "--branch", "up", "--split", "2", "--output", "json", "--exec"}
	p.then(append(args, "echo new >{item}")...).exits(0)
	better := p.then(append(args, "test {item} = b || echo new >{item}")...).exits(0).wantParts("up/1[a b]updated")
	fixture.Contains(t, better.stdout.String(), "up/1 keeps an earlier change to b")
	p.then("resume", "--drop", "b", "--output", "json").exits(0).wantParts("up/1[a]updated")
}
