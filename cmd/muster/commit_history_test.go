//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

// This file tests commits that are cut short, refused, or dropped from the branch.

func TestAKillLeavesNoRevertStaged(t *testing.T) {
	t.Parallel()
	for _, hook := range []string{"pre-commit", "commit-msg", "post-commit"} {
		t.Run(hook, func(t *testing.T) {
			t.Parallel()
			p := committing(t).exits(0)
			p.gitHook(hook, `rm "$0"; echo $PPID >.git/orphan; kill -9 $(ps -o ppid= -p $PPID); sleep 0.2`)
			if p.then("commit").Run() == nil {
				t.Fatal("muster was not killed")
			}
			// The alias waits for the orphaned git, which may stay a zombie.
			fixture.Git(t, p.Dir, "-c", `alias.await=!while ps -o stat= -p $(cat .git/orphan) | grep -qv Z; do sleep 0.05; done`, "await")
			if hook == "pre-commit" {
				p.wantGit("Start", "log --format=%s")
			}
			fixture.Git(t, p.Dir, "commit", "--allow-empty", "-qm", "Mine")
			p.wantGit("one 2", "show HEAD:a")
			p.then("commit").exits(0).wantGit("", "status --short")
		})
	}
}

func TestCommitFollowsTheBranch(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"reset HEAD~":             bothSubjects,
		"reset HEAD~2":            bothSubjects,
		"checkout -b other HEAD~": bothSubjects,
		"commit --amend -m Other": "Other Spell out the first number Start",
		"rebase --signoff HEAD~2": bothSubjects,
		"revert --no-edit HEAD":   `Add b Revert "Add b" ` + bothSubjects,
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			p := committing(t, "--commit").exits(0)
			old := fixture.Git(t, p.Dir, "rev-parse", "HEAD")[:10]
			fixture.Git(t, p.Dir, strings.Fields(command)...)
			if !strings.HasPrefix(command, "revert") {
				fixture.Lacks(t, p.says("diff", "--stat"), old)
			}
			p.then("apply").exits(0).then("commit").exits(0).wantGit(want, "log --format=%s")
			p.wantGit("", "status --short")
		})
	}
}

func TestADroppedChangeStaysOutAndADroppedRevertReturns(t *testing.T) {
	t.Parallel()
	p := committing(t, "--commit").exits(0)
	p.then("undo", "--task", "2").exits(0).then("commit").exits(0)
	fixture.Git(t, p.Dir, "reset", "HEAD~")
	p.then("commit").exits(0).wantGit(`Revert "Add b" `+bothSubjects, "log --format=%s")
	fixture.Git(t, p.Dir, "reset", "--hard", "HEAD~3")
	fixture.Write(t, p.Dir, fixture.Files{"a": "1\n\n\nmine\n"})
	p.then("commit").exits(0).wantGit("Start", "log --format=%s")
}

func TestCommitWithAnotherSubject(t *testing.T) {
	t.Parallel()
	p := committing(t).exits(0)
	p.gitHook("commit-msg", `grep -q ^AB-1 "$1"`)
	fixture.Contains(t, p.then("commit").exits(1).stderr.String(), "muster commit --message")
	p.wantGit("", "diff --cached")
	p.then("commit", "--message", "AB-1 {title}").exits(0).wantGit("AB-1 Add b AB-1 Spell out the first number Start", "log --format=%s")
}

func TestAnUnknownTaskListsTheTasks(t *testing.T) {
	t.Parallel()
	p := inTurn(t, original, "echo x >x", "echo y >y").exits(0)
	said := p.then("undo", "--task", "code-1-2").exits(2).stderr.String()
	fixture.Contains(t, said, "code-1-1 (todo 1), code-2-1 (todo 2)")
	fixture.Lacks(t, said, "did you mean")
}
