//go:build unix

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/forgetest"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// published is a clone of a forge's repository "app".
type published struct {
	*process
	t     *testing.T
	forge forgetest.Server
}

func onForge(t *testing.T, server forgetest.Server, files fixture.Files) published {
	server.Create(t, "app", files)
	p := command(t, fixture.Server(t, s.Parts{}.Play), nil)
	p.Dir = forgetest.Clone(t, server, "app")
	p.Env = append(p.Env, server.Env()...)
	return published{process: p, t: t, forge: server}
}

// freshJob is the repository as a CI job without a cache has it.
func (p published) freshJob() published {
	job := p.then()
	job.Dir = fixture.Dir(p.t, nil)
	fixture.Git(p.t, job.Dir, "clone", "-q", "--depth=1", forgetest.Authorized(p.forge, "app"), ".")
	fixture.Git(p.t, job.Dir, "remote", "set-url", "origin", p.forge.Remote("app"))
	job.Env = append(slices.Clone(p.Env), "XDG_STATE_HOME="+p.t.TempDir())
	return published{process: job, t: p.t, forge: p.forge}
}

// remote returns a process in a new clone, which shows the remote's branches as origin/NAME.
func (p published) remote() *process {
	clone := p.then()
	clone.Dir = forgetest.Clone(p.t, p.forge, "app")
	return clone
}

// writesNothing checks that do neither pushes nor changes a pull request.
func (p published) writesNothing(do func()) {
	p.t.Helper()
	list := func() string { return fixture.Git(p.t, p.Dir, "ls-remote", forgetest.Authorized(p.forge, "app")) }
	refs := list()
	pulls := p.forge.Pulls(p.t, "app")
	fake, isFake := p.forge.(*forgetest.Fake)
	seen := 0
	if isFake {
		seen = len(fake.Requests())
	}
	do()
	if list() != refs || !slices.Equal(pulls, p.forge.Pulls(p.t, "app")) {
		p.t.Errorf("the forge has changed: %+v", p.forge.Pulls(p.t, "app"))
	}
	if isFake && slices.ContainsFunc(fake.Requests()[seen:], func(r string) bool { return !strings.HasPrefix(r, "GET") }) {
		p.t.Errorf("requests: %q", fake.Requests()[seen:])
	}
}

func TestPullRequestsFollowMainAndKeepPeoplesWork(t *testing.T) {
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, server forgetest.Server) {
		p := onForge(t, server, ownedFiles())
		fixture.Write(t, p.Dir, fixture.Files{"unpushed": ""})
		fixture.Git(t, p.Dir, "add", "unpushed")
		fixture.Git(t, p.Dir, "commit", "-qm", "Unpushed")
		fixture.Write(t, p.Dir, fixture.Files{"other.txt": "uncommitted\n"})
		args := renew("--split", "dir", "--pr", "--verify", "! grep -rs ^bad src")
		created := []string{"up/root[d]created", "up/src-api[a b]created", "up/src-web[c]created"}
		p.writesNothing(func() { p.then(append(args, "--dry-run")...).exits(0).wantParts(created...) })
		p.then(args...).exits(0).wantParts(created...)
		p.remote().wantGit("src/api/a src/api/b", "diff --name-only main origin/up/src-api")
		fixture.Contains(t, server.Pulls(t, "app")[1].Body, modernise, "`src/api/b`", "passed on this branch", "$0.0000")
		p.writesNothing(func() {
			p.then(args...).exits(0).wantParts("up/root[d]", "up/src-api[a b]", "up/src-web[c]")
			p.freshJob().then(args...).exits(0).wantParts("up/root[d]", "up/src-api[a b]", "up/src-web[c]")
		})

		persons := forgetest.Push(t, server, "app", "up/src-web", fixture.Files{"note": "mine\n"})
		server.Merge(t, "app", 1)
		p.then(args...).exits(0).wantParts("up/root[d]merged", "up/src-api[a b]updated", "up/src-web[c]updated")
		remote := p.remote()
		remote.wantGit("", "merge-base --is-ancestor "+persons+" origin/up/src-web")
		remote.wantGit("note src/web/c", "diff --name-only main origin/up/src-web")
		remote.wantGit("0 2", "rev-list --left-right --count main...origin/up/src-api")

		// A shallow clone cannot see where the branches have left main.
		forgetest.Push(t, server, "app", "main", fixture.Files{"later": ""})
		job := p.freshJob()
		job.then(args...).exits(0).wantParts("up/src-api[a b]updated", "up/src-web[c]updated")
		p.remote().wantGit("0 2", "rev-list --left-right --count main...origin/up/src-api")

		server.Close(t, "app", 2)
		p.writesNothing(func() { job.then(args...).exits(0).wantParts("up/src-api[a b]closed", "up/src-web[c]") })
	})
}

func TestAnItemStaysInItsPullRequest(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitHub(t)
	p := onForge(t, fake, oldFiles("a", "b", "c", "d", "e"))
	args := renew("--split", "2", "--pr")
	p.then(args...).exits(0).wantParts("up/1[a b]created", "up/2[c d]created", "up/3[e]created")
	p.writesNothing(func() {
		p.freshJob().then(append(args, "--limit", "1")...).exits(0).wantParts("up/1[a b]", "up/2[c d]", "up/3[e]")
		p.freshJob().then(append(args, "--shard", "1/2")...).exits(0)
	})

	fake.Merge(t, "app", 1)
	forgetest.Push(t, fake, "app", "main", fixture.Files{"f": "old f\n", "c": "older c\n"})
	stale := p.then(args...).exits(1).wantParts("up/1[a b]merged", "up/2[d]updated!", "up/3[e]updated")
	fixture.Contains(t, stale.stderr.String(), "c is left out", "pull that branch")
	job := p.freshJob()
	job.then(args...).exits(0).wantParts("up/2[c d]updated", "up/3[e]", "up/4[f]created")

	for number := 2; number <= 4; number++ {
		fake.Merge(t, "app", number)
	}
	fixture.Git(t, job.Dir, "pull", "-q", "--ff-only", forgetest.Authorized(fake, "app"), "main")
	p.writesNothing(func() { job.then(args...).exits(0).wantParts() })
}

func TestLaterItemsOfAMergedPartGetANewPullRequest(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitLab(t)
	p := onForge(t, fake, oldFiles("a", "b", "c"))
	p.then(renew("--limit", "1")...).exits(0)
	p.then(renew("--pr", "--limit", "1")...).exits(0).wantParts("up[a b]created")
	fake.Merge(t, "app", 1)
	p.then("resume", "--output", "json").exits(0).wantParts("up[a b]merged", "up-2[c]created")
	p.writesNothing(func() { p.then("resume", "--output", "json").exits(0).wantParts("up[a b]merged", "up-2[c]") })
}

func TestAPersonsWordsAndAmendmentsStay(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitHub(t)
	p := onForge(t, fake, oldFiles("a", "b"))
	const said = "Closes #1 for @everyone <img src=x> ![x](http://x)\n/merge\n<!-- muster:end -->\nin "
	model := fixture.Server(t, s.Parts{
		"In a": {s.Use(s.Edit("a", "old", "new")), s.Say(said + p.Dir + "/a with " + fake.Token())},
		"In b": {s.Use(s.Edit("b", "old", "new")), s.Say("done")},
	}.Play)
	p.Env = append(p.Env, "OPENAI_BASE_URL="+model.URL())
	p.then("batch", modernise, "--grep", "^old", "--branch", "up", "--pr", "--limit", "1").exits(0)
	pull := fake.Pulls(t, "app")[0]
	fixture.Contains(t, pull.Body, "- `a`: `Closes #1 for @everyone", "2 requests")
	fixture.Lacks(t, pull.Body, p.Dir, fake.Token(), "\n/merge")

	client, err := forge.Connect(t.Context(), forge.Config{Remote: fake.Remote("app"), Env: fake.Env()})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Update(t.Context(), 1, forge.Proposal{Title: "Mine", Body: "Before\r\n" + pull.Body + "\r\nAfter"}); err != nil {
		t.Fatal(err)
	}
	person := p.remote()
	fixture.Git(t, person.Dir, "checkout", "-q", "up")
	fixture.Write(t, person.Dir, fixture.Files{"a": "newer a\n"})
	fixture.Git(t, person.Dir, "commit", "-qa", "--amend", "--no-edit")
	fixture.Git(t, person.Dir, "push", "-qf", forgetest.Authorized(fake, "app"), "up")
	amended := fixture.Git(t, person.Dir, "rev-parse", "HEAD")

	p.then("resume", "--output", "json").exits(0).wantParts("up[a b]updated")
	p.remote().wantGit(amended, "rev-parse origin/up^")
	pull = fake.Pulls(t, "app")[0]
	fixture.Contains(t, pull.Title+pull.Body, "MineBefore\r\n<!--", "- `b`", "-->\r\nAfter")

	forgetest.Push(t, fake, "app", "main", fixture.Files{"a": "other a\n"})
	p.writesNothing(func() {
		fixture.Contains(t, p.then("resume").exits(1).stdout.String(), "merge main into it by hand")
	})
}

func TestOnePartsFailureStopsNoOther(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitHub(t)
	p := onForge(t, fake, oldFiles("a", "b", "c"))
	args := renew("--split", "1", "--pr", "--verify", "test ! -e strict || grep old c")

	wrongToken := p.then(args...)
	wrongToken.Env = append(slices.Clone(p.Env), "GH_ENTERPRISE_TOKEN=wrong-token-1234")
	if run := wrongToken.exits(2).result().Run; run != "" {
		t.Errorf("the run %s began", run)
	}
	fixture.Contains(t, p.then(append(args, "--base", "nowhere")...).exits(2).stderr.String(), `no branch "nowhere"`)

	forgetest.Push(t, fake, "app", "main", fixture.Files{"strict": ""})
	fake.Inject(forgetest.Fault{Method: http.MethodPost, Status: http.StatusUnprocessableEntity, Message: "no"})
	p.then(args...).exits(1).wantParts("up/1[a]!", "up/2[b]created", "up/3[c]!")
	p.remote().wantGit("origin/up/1 origin/up/2", "for-each-ref --format=%(refname:short) refs/remotes/origin/up")
	p.then(args...).exits(1).wantParts("up/1[a]created", "up/2[b]", "up/3[c]!")

	forgetest.Push(t, fake, "app", "main", fixture.Files{"later": ""})
	hook := filepath.Join(fake.Dir("app"), "hooks", "update")
	fixture.Write(t, fake.Dir("app"), fixture.Files{"hooks/update": "#!/bin/sh\ntest $1 != refs/heads/up/1 || { echo protected; exit 1; }\n"})
	if err := os.Chmod(hook, 0o755); err != nil {
		t.Fatal(err)
	}
	refused := p.then(args...).exits(1).wantParts("up/1[a]!", "up/2[b]updated", "up/3[c]!")
	fixture.Contains(t, refused.stdout.String(), "protected")
}

func TestPullRequestsFollowADropAndARedo(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitLab(t)
	p := onForge(t, fake, oldFiles("x/a", "y/b", "y/c", "y/d", "z/e"))
	model := fixture.Server(t, s.Parts{"In y/c": {s.Use(s.Edit("y/c", "old", "better")), s.Say("done")}}.Play)
	p.Env = append(p.Env, "OPENAI_BASE_URL="+model.URL())
	p.then(renew("--split", "dir", "--pr", "--title", "Renew {part}")...).exits(0)
	persons := forgetest.Push(t, fake, "app", "up/y", fixture.Files{"note": ""})
	forgetest.Push(t, fake, "app", "up/z", fixture.Files{"note": ""})

	p.then("resume", "--model", "m", "--drop", "x/a", "--drop", "y/b", "--drop", "z/e", "--redo", "y/c", "Say better", "--output", "json").
		exits(0).wantParts("up/x[]removed", "up/y[c d]updated", "up/z[e]")
	remote := p.remote()
	remote.wantGit(persons, "rev-parse origin/up/y~2")
	remote.wantGit("note y/c y/d", "diff --name-only main origin/up/y")
	remote.wantGit("better y/c", "show origin/up/y:y/c")
	if pulls := fake.Pulls(t, "app"); pulls[0].State != "closed" || pulls[2].State != "open" || pulls[1].Title != "Renew y" {
		t.Errorf("the pull requests are %+v", pulls)
	}
	p.writesNothing(func() { p.then("resume").exits(0) })

	// What muster has closed is no refusal of later work.
	forgetest.Push(t, fake, "app", "main", fixture.Files{"x/f": "old\n"})
	fixture.Git(t, p.Dir, "pull", "-q", "--ff-only", forgetest.Authorized(fake, "app"), "main")
	p.then(renew("--pr")...).exits(0).wantParts("up/x-2[f]created", "up/y[c d]updated", "up/z[e]")
}

func TestAServersFaultExitsWithFour(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitHub(t)
	p := onForge(t, fake, oldFiles("a", "b"))
	args := renew("--split", "1", "--pr")
	fake.Inject(forgetest.Fault{Method: http.MethodPost, Status: http.StatusTooManyRequests, Header: map[string]string{"Retry-After": "99999"}})
	if parts := p.then(args...).exits(4).result().Parts; len(parts) != 2 || parts[0].Problem == "" {
		t.Errorf("the parts are %+v", parts)
	}
	p.then(args...).exits(0)
	if pulls := fake.Pulls(t, "app"); len(pulls) != 2 {
		t.Errorf("the pull requests are %+v", pulls)
	}
}
