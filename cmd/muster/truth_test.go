//go:build unix

package main

import (
	"fmt"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// meanwhile returns a run of script, during which the user does something to their files.
func meanwhile(t *testing.T, repo, script string, user func(), flags ...string) *process {
	pause := newPause(t, s.Bash(script))
	p := pause.begin(t, repo, flags...)
	user()
	close(pause.proceed)
	return p
}

// says runs a command that succeeds, and returns its output.
func (p *process) says(args ...string) string { return p.then(args...).exits(0).stdout.String() }

// wantDone checks that show, runs and the report all have the run as done.
func (p *process) wantDone(closing string) {
	p.t.Helper()
	fixture.Contains(p.t, p.says("show"), "done: "+closing)
	for _, account := range []string{p.says("show"), p.says("runs"), p.says("runs", "--output", "json"), p.reportData()} {
		fixture.Lacks(p.t, account, "incomplete", ".patch", "nothing was delivered")
	}
}

func TestApplySaysThatTheFilesHaveTheChangeAlready(t *testing.T) {
	t.Parallel()
	p := meanwhile(t, fixture.Repo(t, fixture.Files{"a": "1\n"}), "echo 2 >>a; echo b >b", func() {}).exits(0)
	fixture.Write(t, p.Dir, fixture.Files{"a": "1\n2\nmine\n"})
	fixture.Contains(t, p.says("apply"), "have the change already: a, b", "no files changed")
	report := p.then("apply", "--output", "json").exits(0).object()
	if got := fmt.Sprint(report["files"], report["already"]); got != "[b] [a b]" {
		t.Errorf("the files, and those that had the change, are %s", got)
	}
	gitAll(t, p.Dir, "clean -qf b")
	fixture.Contains(t, p.says("apply"), "have the change already: a\n", "1 file changed")
	p.wantFiles(fixture.Files{"a": "1\n2\nmine\n", "b": "b\n"})
}

func TestTheRecordKnowsThatAConflictWasDelivered(t *testing.T) {
	t.Parallel()
	repo := fixture.Repo(t, fixture.Files{"a": "old\n", "b": "old\n"})
	p := meanwhile(t, repo, "echo new | tee a b", func() { fixture.Write(t, repo, fixture.Files{"a": "mine\n", "b": "mine\n"}) }, "--verify", "grep -q . a").exits(1)
	fixture.Contains(t, p.stdout.String(), "verification passed on the undelivered change")
	gitAll(t, repo, "checkout a")
	p.then("apply").exits(1)
	fixture.Contains(t, p.says("show"), "incomplete: 1 file", "the change to b, which")
	gitAll(t, repo, "checkout b")
	p.says("apply")
	p.wantDone("2 files changed")
}

func TestTheRecordKnowsThatAHeldBackChangeWasDelivered(t *testing.T) {
	t.Parallel()
	for place, apply := range map[string][]string{"working tree": {"apply"}, "branch work": {"apply", "--branch", "work"}} {
		repo := diverged(t)
		p := meanwhile(t, repo, "echo new >a", func() { stopIn(t, repo, "rebase other") }, "--verify", "grep -q . a").exits(1)
		fixture.Contains(t, p.stdout.String(), "verification passed on the undelivered change")
		p.then("apply").exits(1)
		fixture.Contains(t, p.says("show"), "incomplete", "nothing was delivered")
		gitAll(t, repo, "rebase --abort")
		p.says(apply...)
		p.wantDone("1 file changed (+1 -1) in the " + place)
	}
}

func TestTheRecordKnowsThatAHookWasApproved(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Write("hooks/pre-commit", "true\n")), s.Say("written")}}.Play)
	p := command(t, server, nil, "run", "--agent", "code", "GO")
	p.Dir = fixture.Repo(t, nil)
	gitAll(t, p.Dir, "config core.hooksPath hooks")
	p.exits(1).says("apply")
	p.wantDone("1 file changed")
}

func TestTheRecordKnowsThatAStoppedRunWasDelivered(t *testing.T) {
	t.Parallel()
	p := twoTasks(t, s.Reply{Status: 401}).exits(4)
	fixture.Contains(t, p.says("show"), "nothing was delivered")
	p.says("apply")
	fixture.Contains(t, p.says("show"), "failed: 2 files changed")
	fixture.Lacks(t, p.says("show"), "nothing was delivered")
}

func TestTheClosingLinesFollowTheUsersRename(t *testing.T) {
	t.Parallel()
	repo := fixture.Repo(t, fixture.Files{"int.go": "one\ntwo\nthree\n"})
	p := meanwhile(t, repo, "echo four >>int.go", func() { gitAll(t, repo, "mv int.go integer.go") }).exits(0)
	for _, account := range []string{p.stdout.String(), p.says("apply"), p.says("show")} {
		fixture.Contains(t, account, "integer.go")
		fixture.Lacks(t, account, "int.go")
	}
}
