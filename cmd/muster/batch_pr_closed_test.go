//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/forgetest"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// pullMain puts files on the forge's main, and pulls that.
func (p published) pullMain(files fixture.Files) {
	forgetest.Push(p.t, p.forge, "app", "main", files)
	fixture.Git(p.t, p.Dir, "pull", "-q", "--ff-only", forgetest.Authorized(p.forge, "app"), "main")
}

func (p published) useModel(parts s.Parts) {
	p.Env = append(p.Env, "OPENAI_BASE_URL="+fixture.Server(p.t, parts.Play).URL())
}

func TestAnotherBatchDoesNotTakeOverPullRequests(t *testing.T) {
	t.Parallel()
	p := onForge(t, forgetest.GitLab(t), oldFiles("a", "b"))
	args := renew("--split", "dir", "--pr")
	p.then(args...).exits(0)
	dropped := p.then("resume", "--drop", "b").exits(0)
	fixture.Contains(t, dropped.stdout.String(), "up/root no longer has the commit of b")
	reworded := renew("--split", "dir", "--pr")
	reworded[1] += "."
	p.writesNothing(func() {
		fixture.Contains(t, p.then(reworded...).exits(2).stderr.String(), "--retry-failed", "another --branch", "--from none")
	})
	p.then(append(reworded, "--retry-failed")...).exits(0).wantParts("up/root[a]updated")
	p.then(append(reworded, "--from", "none")...).exits(0).wantParts("up/root[a b]updated")
	p.then(args...).exits(2)
}

func TestARedoneItemThatFailsLaterKeepsItsCommit(t *testing.T) {
	t.Parallel()
	const rest = "\n1\n2\n3\n4\n5\n"
	p := onForge(t, forgetest.GitLab(t), fixture.Files{"a": "old" + rest, "c": "old" + rest})
	args := renew("--split", "dir", "--pr", "--model", "m")
	p.useModel(s.Parts{"In a": {s.Use(s.Edit("a", "old", "better")), s.Say("done")}})
	p.then(args...).exits(0)
	p.then("resume", "--redo", "a", "Say better").exits(0)
	p.pullMain(fixture.Files{"a": "old" + rest + "6\n"})
	p.useModel(s.Parts{"In a": {s.Say("BLOCKED: no")}})
	p.then(args...).exits(1).wantParts("up/root[a c]updated")
}

func TestItemsOfAClosedPullRequestCostNothing(t *testing.T) {
	t.Parallel()
	fake := forgetest.GitLab(t)
	p := onForge(t, fake, oldFiles("x/a", "y/b"))
	args := renew("--split", "dir", "--pr", "--model", "m")
	p.then(args...).exits(0)
	fake.Close(t, "app", 1)
	fixture.Contains(t, p.then("resume", "--redo", "x/a").exits(2).stderr.String(), "reopen")
	p.then("resume", "--drop", "y/b").exits(0)

	// The codemod would leave these to a worker.
	p.pullMain(fixture.Files{"x/a": "hard\nold\n", "x/later": "hard\nold\n"})
	for range 2 { // a new run, and its resume
		result := p.then(append(args, "--retry-failed")...).exits(0).wantParts("up/x[a]closed").result()
		if result.Usage.Requests > 0 || len(result.Changes) > 0 {
			t.Errorf("the result is %+v", result)
		}
		fixture.Contains(t, strings.Join(result.Notices, "\n"), "no pull request is open", "takes back: y/b", "reopen it to go on", "x/later")
	}
}
