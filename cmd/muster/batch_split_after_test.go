//go:build unix

package main

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/forgetest"
)

func TestLaterCommandsKnowThatABatchWasSplit(t *testing.T) {
	t.Parallel()
	p := inRepository(t, oldFiles("a", "b"))
	p.then(renew("--split", "1")...).exits(0)
	fixture.Contains(t, p.then("undo").exits(2).stderr.String(), "it went to the branches up/*; muster resume")
	fixture.Contains(t, p.then("apply", "--branch", "up").exits(2).stderr.String(), "--branch with another name")
	for _, command := range []string{"diff", "show", "verify"} {
		fixture.Contains(t, p.then(command, "--output", "json").exits(0).stdout.String(), "branches up/*")
	}
	fixture.Contains(t, p.then("verify", "--branch", "up").exits(0).stdout.String(), "up/2")
	p.wantGit("main up/1 up/2", listBranches)

	p.then("apply", "--branch", "whole").exits(0)
	p.wantGit("a b", "diff --name-only main whole")
	fixture.Contains(t, p.then("undo").exits(2).stderr.String(), "it went to the branch whole\n")
	p.then("apply").exits(0)
	p.wantGit("a b", "diff --name-only")
	p.then("undo").exits(0)
	p.wantGit("", "diff --name-only")
}

func TestVerifyPublishesWhatNowPasses(t *testing.T) {
	t.Parallel()
	server := forgetest.GitHub(t)
	server.Create(t, "app", oldFiles("a", "b"))
	p := inRepository(t, oldFiles("unused"))
	p.Dir = t.TempDir()
	fixture.Git(t, p.Dir, "clone", "-q", forgetest.Authorized(server, "app"), ".")
	fixture.Git(t, p.Dir, "remote", "set-url", "origin", server.Remote("app"))
	p.Env = append(p.Env, server.Env()...)
	p.then(renew("--pr", "--verify", "grep -q old b")...).exits(1).wantParts("up[a]created")
	fixture.Contains(t, p.then("apply", "--branch", "up").exits(2).stderr.String(), "muster resume")
	fixture.Contains(t, p.then("undo").exits(2).stderr.String(), "--drop ITEM")

	// Another target leaves the pull request alone.
	p.then("verify", "--branch", "aside", "--output", "json").exits(1).wantParts()
	p.then("verify", "--verify", "cat a b", "--output", "json").exits(0).wantParts("up[a b]updated")
	p.wantGit("a b", "diff --name-only main up")
}
