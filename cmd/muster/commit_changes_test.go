//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// This file tests commits of a change that a later task, or the user, has changed again.

// inTurn returns a run of two tasks, which run one command each.
func inTurn(t *testing.T, files fixture.Files, first, second string, flags ...string) *process {
	server := fixture.Server(t, s.Parts{
		"GO": {s.Use(s.Task("code", "A")), s.Use(s.Task("code", "B")), s.Say("ok")},
		"A":  {s.Use(s.Bash(first)), s.Say("Done.")},
		"B":  {s.Use(s.Bash(second)), s.Say("Done.")},
	}.Play)
	p := command(t, server, nil, append([]string{"run", "GO"}, flags...)...)
	p.Dir = fixture.Repo(t, files)
	p.knowsUser()
	return p
}

func TestARestoredHookScriptNeedsApproval(t *testing.T) {
	t.Parallel()
	p := inTurn(t, fixture.Files{"check.sh": "true\n"}, "echo 'echo unapproved; false' >check.sh", "echo true >check.sh; echo b >b", "--onto", "topic")
	fixture.Git(t, p.Dir, "branch", "topic")
	p.gitHook("pre-commit", "sh check.sh")
	fixture.Contains(t, p.exits(1).stderr.String(), "writes check.sh", "muster diff --task")
	fixture.Lacks(t, p.then("commit").exits(1).stderr.String(), "refused")
	p.wantGit("1", "rev-list --count topic")
	fixture.Contains(t, p.says("diff", "--task", "code-1-1"), "+echo unapproved")
	fixture.Contains(t, p.then("apply", "--branch", "topic").exits(1).stderr.String(), "refused", "unapproved")
}

func TestOntoHidesTheUsersIndex(t *testing.T) {
	t.Parallel()
	p := inTurn(t, original, `echo "status:$(git status --short)" >seen`, "echo x >x", "--onto", "topic")
	fixture.Git(t, p.Dir, "branch", "topic")
	fixture.Write(t, p.Dir, fixture.Files{"a": "staged\n", "new": "staged\n"})
	fixture.Git(t, p.Dir, "add", "-A")
	p.exits(0).wantGit("status:", "show topic:seen")
}

func TestCommitAfterAWholeUndo(t *testing.T) {
	t.Parallel()
	p := command(t, talker(t, nil), nil, "run", "make one")
	p.Dir = fixture.Repo(t, nil)
	p.knowsUser()
	p.exits(0).then("run", "make two", "--commit").exits(0).then("undo").exits(0)
	fixture.Git(t, p.Dir, "stash", "-q")
	p.then("commit").exits(0)
	fixture.Git(t, p.Dir, "stash", "pop", "-q")
	p.then("commit").exits(0).wantGit("two two", "log -2 --format= --name-only")
	p.wantGit("?? one", "status --short")
}

func TestAnUndoneTaskStaysOffItsBranch(t *testing.T) {
	t.Parallel()
	p := committing(t, "--onto", "topic")
	fixture.Git(t, p.Dir, "branch", "topic")
	fixture.Git(t, p.exits(0).Dir, "switch", "-q", "topic")
	p.then("undo", "--task", "2").exits(0).then("commit").exits(0)
	fixture.Git(t, p.Dir, "switch", "-q", "main")
	p.then("commit").exits(0).wantGit("a", "ls-tree --name-only topic")
}

func TestCommitAfterAStash(t *testing.T) {
	t.Parallel()
	for _, stash := range []string{"stash -u", "stash -- a"} {
		t.Run(stash, func(t *testing.T) {
			t.Parallel()
			p := inTurn(t, fixture.Files{"a": "1\n"}, "echo one >a; echo x >x", "echo two >a").exits(0)
			fixture.Git(t, p.Dir, strings.Fields(stash)...)
			p.then("commit").exits(0).wantGit("1", "show HEAD:a")
			fixture.Git(t, p.Dir, "stash", "pop")
			p.then("commit").exits(0).wantGit("two one", "show HEAD:a HEAD~:a")
			p.wantGit("", "status --short")
		})
	}
}

func TestADiscardedChangeStaysOut(t *testing.T) {
	t.Parallel()
	p := committing(t).exits(0)
	fixture.Git(t, p.Dir, "restore", "a")
	p.then("commit").exits(0)
	for _, mine := range []string{"1\n\n\nmine\n", "mine\n\n\n2\n"} {
		fixture.Write(t, p.Dir, fixture.Files{"a": mine})
		p.then("commit").exits(0).wantGit("Add b Start", "log --format=%s")
	}
}

func TestCommitOfAFileThatALaterTaskRenames(t *testing.T) {
	t.Parallel()
	p := inTurn(t, original, "echo x >x", "mv x y", "--commit").exits(0)
	p.wantGit("D x A y A x", "log -2 --format= --name-status --no-renames")
	p.wantGit("", "status --short")

	discarded := inTurn(t, original, "echo x >x", "mv x y").exits(0)
	fixture.Git(t, discarded.Dir, "clean", "-qf")
	discarded.then("commit").exits(0).wantGit("1", "rev-list --count HEAD")
}

func TestCommitStopsOnAnotherBranch(t *testing.T) {
	t.Parallel()
	project := make(chan string, 1)
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Task() == "GO" && r.Last().Role == "tool" {
			select {
			case dir := <-project:
				fixture.Git(t, dir, "switch", "-qc", "other")
			default:
			}
		}
		return s.Parts{"GO": {s.Use(s.Task("code", "B")), s.Say("ok")}, "B": {s.Use(s.Write("b", "b\n")), s.Say("Added.")}}.Play(r)
	})
	p := command(t, server, nil, "run", "GO", "--commit")
	p.Dir = fixture.Repo(t, nil)
	p.knowsUser()
	project <- p.Dir
	fixture.Contains(t, p.exits(1).stderr.String(), "you have left main", "muster commit")
	p.wantGit("?? b", "status --short")
	p.then("commit").exits(0).wantGit("b", "show other:b")
}

func TestAHookMayStageEverythingInTheCopy(t *testing.T) {
	t.Parallel()
	p := committing(t, "--commit")
	fixture.Write(t, p.Dir, fixture.Files{".git/info/exclude": "tools*/\n", "tools [1]/lint": "true\n", "mine": "x\n", ".git/global": "*.log\n"})
	fixture.Git(t, p.Dir, "config", "core.excludesFile", ".git/global")
	p.gitHook("pre-commit", `sh "tools [1]/lint" >"lint$$.log" && git add -A`)
	p.exits(0).wantGit("a b", "ls-tree --name-only HEAD")
}

func TestADeletionKeepsStagedContent(t *testing.T) {
	t.Parallel()
	p := inTurn(t, fixture.Files{"a": "1\n", "b": "1\n"}, "rm b", "rm a", "--commit")
	fixture.Write(t, p.Dir, fixture.Files{"a": "staged\n"})
	fixture.Git(t, p.Dir, "add", "a")
	fixture.Write(t, p.Dir, fixture.Files{"a": "edited\n"})
	fixture.Contains(t, p.exits(1).stderr.String(), "uncommitted work of yours")
	p.wantGit("staged", "show :a")
	p.wantGit("a", "ls-tree --name-only HEAD")
}

func TestApplySaysThatACommitFollows(t *testing.T) {
	t.Parallel()
	p := command(t, talker(t, nil), nil, "--commit")
	p.Dir = fixture.Repo(t, nil)
	p.knowsUser()
	tty := onTerminal(p, 100, 30).open().sees("Enter sends")
	tty.enter("make one").sees("one │ 1 + added", "/diff").enter("/undo").sees("undone").enter("/commit").sees("Revert")
	tty.enter("/apply").sees("not committed yet; /commit does that")

	run := committing(t, "--commit").exits(0)
	fixture.Lacks(t, run.then("apply").exits(0).stderr.String(), "not committed")
	run.then("undo").exits(0).then("commit").exits(0)
	fixture.Contains(t, run.then("apply").exits(0).stderr.String(), "not committed yet; muster commit")
}
