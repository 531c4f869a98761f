//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// committing returns twoTasks in a repository that knows its user.
func committing(t *testing.T, flags ...string) *process {
	p := twoTasks(t, s.Say("ok"), flags...)
	p.knowsUser()
	return p
}

func (p *process) knowsUser() {
	fixture.Git(p.t, p.Dir, "config", "user.name", "Ada")
	fixture.Git(p.t, p.Dir, "config", "user.email", "ada@example.com")
}

// wantGit compares the words that a git command prints.
func (p *process) wantGit(want, command string) {
	p.t.Helper()
	got := strings.Fields(fixture.Git(p.t, p.Dir, strings.Fields(command)...))
	if diff := cmp.Diff(want, strings.Join(got, " ")); diff != "" {
		p.t.Errorf("git %s: %s", command, diff)
	}
}

func (p *process) gitHook(name, script string) {
	p.t.Helper()
	fixture.Write(p.t, p.Dir, fixture.Files{".git/hooks/" + name: "#!/bin/sh\n" + script + "\n"})
	if err := os.Chmod(filepath.Join(p.Dir, ".git/hooks", name), 0o755); err != nil {
		p.t.Fatal(err)
	}
}

const bothSubjects = "Add b Spell out the first number Start"

func TestCommitLeavesTheUsersWorkOut(t *testing.T) {
	t.Parallel()
	p := committing(t, "--commit")
	fixture.Write(t, p.Dir, fixture.Files{"a": "1\nstaged\n\n2\n", "new": "x\n"})
	fixture.Git(t, p.Dir, "add", "-A")
	fixture.Write(t, p.Dir, fixture.Files{"a": "1\nstaged\n\nunstaged\n", "untracked": "x\n"})
	p.gitHook("commit-msg", `echo "Hooked: yes" >>"$1"`)
	p.exits(0).wantFiles(fixture.Files{"a": "one\nstaged\n\nunstaged\n"})
	p.wantGit(bothSubjects, "log --format=%s")
	p.wantGit("Ada Added. The request was: GO Hooked: yes b", "log -1 --format=%an%n%b --name-only")
	p.wantGit("one 2", "show HEAD:a")
	p.wantGit("one staged 2", "show :a")
	p.wantGit("MM a A new ?? untracked", "status --short")
	fixture.Contains(t, p.then("commit").exits(0).stderr.String(), "nothing to commit")
	p.wantGit("", "fsck --no-dangling")
}

func TestCommitStopsAtTheUsersOwnLines(t *testing.T) {
	t.Parallel()
	p := committing(t, "--commit")
	fixture.Write(t, p.Dir, fixture.Files{"a": "1 mine\n\n\n2\n"})
	fixture.Contains(t, p.exits(1).stderr.String(), "uncommitted work of yours", "muster commit")
	p.wantGit("Start", "log --format=%s")
	fixture.Git(t, p.Dir, "commit", "-qam", "Mine")
	p.then("commit").exits(0).wantGit("Add b Mine Start", "log --format=%s")
}

func TestCommitHooks(t *testing.T) {
	t.Parallel()
	const format = `for f in $(git diff --cached --name-only); do tr a-z A-Z <$f >$f.tmp; mv $f.tmp $f; `
	for name, c := range map[string]struct{ hook, script, a, status string }{
		"refuses":            {"pre-commit", `test -e .git/once || ! git diff --cached --quiet a || { touch .git/once; echo no way; exit 1; }`, "one 2", "M a"},
		"stages whole files": {"pre-commit", format + `git add $f; done`, "ONE 2", "M a"},
		"mends and refuses":  {"pre-commit", `test "$(git show :b)" != b || { echo B >b; exit 1; }`, "one 2", "M a"},
		"kills before":       {"commit-msg", `test -e .git/once || { touch .git/once; kill -9 $(ps -o ppid= -p $PPID) $PPID; }`, "one 2", "M a"},
		"kills after":        {"post-commit", `test -e .git/once || { touch .git/once; kill -9 $(ps -o ppid= -p $PPID); }`, "one 2", "M a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := committing(t).exits(0)
			fixture.Write(t, p.Dir, fixture.Files{"a": "one\n\n\nMINE\n"})
			p.gitHook(c.hook, c.script)
			failed := p.then("commit").Run() != nil
			if want := strings.Contains(c.script, "once"); failed != want {
				t.Errorf("the first commit failed: %t", failed)
			}
			p.then("commit").exits(0).wantGit(bothSubjects, "log --format=%s")
			p.wantGit(c.a, "show HEAD:a")
			p.wantGit(c.status, "status --short")
			p.wantGit("", "diff --cached")
			p.then("undo", "--task", "2").exits(0).wantFiles(fixture.Files{"b": "<missing>"})
			fixture.Contains(t, fixture.Read(p.Dir, "a"), "MINE")
		})
	}
}

func TestDiffAndUndoOfOneTask(t *testing.T) {
	t.Parallel()
	p := committing(t)
	fixture.Git(t, p.Dir, "commit", "--amend", "-qm", "chore: start")
	p.exits(0)
	fixture.Contains(t, p.says("diff", "--stat"), "(todo 1): Spell out the first number\n  a (+1 -1)", "2 files")
	fixture.Lacks(t, p.says("diff", "--task", "2"), "+one")
	fixture.Contains(t, p.says("diff", "--task", "code-1-2"), "+one")
	p.then("undo", "--task", "9").exits(2).then("undo", "--task", "").exits(2)
	p.then("resume", "--commit").exits(0)

	undo := p.then("undo", "--task", "1").exits(0)
	fixture.Contains(t, undo.stderr.String(), "(todo 2): Add b, which was planned after it", "reverts it")
	p.wantFiles(fixture.Files{"a": original["a"], "b": "b\n"})
	fixture.Lacks(t, p.says("diff"), "+one")
	fixture.Contains(t, p.says("diff", "--undone"), "+one")
	fixture.Contains(t, p.says("show"), "undone: a")
	p.then("undo", "--task", "1").exits(2).then("commit").exits(0)
	p.wantGit("revert: spell out the first number feat: add b feat: spell out the first number chore: start", "log --format=%s")
	p.then("apply").exits(0).then("commit").exits(0).wantGit("one 2", "show HEAD:a")
	p.wantGit("", "status --short")

	fixture.Write(t, p.Dir, fixture.Files{"b": "mine\n"})
	p.then("undo", "--task", "2").exits(1).wantFiles(fixture.Files{"b": "mine\n"})
}

func TestOntoABranch(t *testing.T) {
	t.Parallel()
	p := committing(t, "--onto", "topic")
	fixture.Git(t, p.Dir, "branch", "topic")
	fixture.Write(t, p.Dir, fixture.Files{"a": "elsewhere\n"})
	fixture.Git(t, p.Dir, "commit", "-qam", "Go elsewhere")
	fixture.Write(t, p.Dir, fixture.Files{"mine": "x"})
	p.gitHook("pre-commit", `test "$(git branch --show-current)" = topic && test ! -e b`)
	p.exits(1).wantGit("Spell out the first number Start", "log --format=%s topic")
	p.gitHook("pre-commit", "")
	p.then("commit").exits(0).wantGit(bothSubjects, "log --format=%s topic")
	p.wantGit("a b", "ls-tree --name-only topic")
	p.wantGit("?? mine", "status --short")
	p.wantFiles(fixture.Files{"a": "elsewhere\n", "b": "<missing>"})
	fixture.Contains(t, p.then("run", "GO", "--onto", "none").exits(2).stderr.String(), "no local branch")
	p.then("run", "GO", "--commit", "--branch", "x").exits(2)
	fixture.Contains(t, p.then("undo", "--task", "2").exits(2).stderr.String(), "check out the branch topic")
	fixture.Git(t, p.Dir, "switch", "-q", "topic")
	p.then("undo", "--task", "2").exits(0).then("commit").exits(0).wantGit("a", "ls-tree --name-only topic")

	current := committing(t, "--onto", "main").exits(0)
	current.wantGit(bothSubjects, "log --format=%s")
	current.wantFiles(changed)
}

func TestCommitInOddRepositories(t *testing.T) {
	t.Parallel()
	t.Run("without a commit", func(t *testing.T) {
		t.Parallel()
		p := command(t, talker(t, nil), nil, "run", "make one", "--commit")
		fixture.Git(t, p.Dir, "init", "-q")
		p.knowsUser()
		p.exits(0).wantGit("one", "log --format= --name-only")
		p.wantGit("", "status --short one")
	})
	t.Run("with converted line endings", func(t *testing.T) {
		t.Parallel()
		p := committing(t, "--commit")
		fixture.Write(t, p.Dir, fixture.Files{".git/info/attributes": "a text eol=crlf\n", "a": "1\r\n\r\n\r\nmine\r\n"})
		p.exits(0).wantGit("8", "cat-file -s HEAD:a")
		p.wantGit("M a", "status --short")
	})
	t.Run("with signing", func(t *testing.T) {
		t.Parallel()
		p := committing(t, "--commit")
		p.gitHook("signer", `cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signed-by-ada`)
		fixture.Git(t, p.Dir, "config", "commit.gpgSign", "true")
		fixture.Git(t, p.Dir, "config", "gpg.program", filepath.Join(p.Dir, ".git/hooks/signer"))
		fixture.Contains(t, fixture.Git(t, p.exits(0).Dir, "cat-file", "commit", "HEAD"), "gpgsig signed-by-ada")
	})
}

func TestTasksOnOneLineWithAFormatter(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{
		"GO": {s.Use(s.Task("code", "A")), s.Use(s.Task("code", "B")), s.Say("ok")},
		"A":  {s.Use(s.Edit("a", "1", "one")), s.Say("Done.")},
		"B":  {s.Use(s.Edit("a", "one", "uno")), s.Say("Done.")},
	}.Play)
	p := command(t, server, nil, "run", "GO")
	p.Dir = fixture.Repo(t, fixture.Files{"a": "1\n"})
	p.knowsUser()
	undo := p.exits(0).then("undo", "--task", "code-1-1").exits(1)
	fixture.Contains(t, undo.stderr.String(), "was not undone", "code-2-1", "also changes a")
	p.gitHook("pre-commit", `tr a-z A-Z <a >a.tmp; mv a.tmp a; git add a`)
	p.then("commit").exits(0).wantGit("ONE UNO", "show HEAD~:a HEAD:a")
	p.wantGit("", "status --short")
	p.then("undo", "--task", "code-2-1").exits(0).wantFiles(fixture.Files{"a": "ONE\n"})
	p.then("commit").exits(0).wantGit("ONE", "show HEAD:a")
}

func TestReadersSeeTheBranchOfOnto(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Read("a")), s.Say("ok")}}.Play)
	p := command(t, server, nil, "run", "GO", "--onto", "topic")
	p.Dir = fixture.Repo(t, fixture.Files{"a": "on the topic\n"})
	p.knowsUser()
	fixture.Git(t, p.Dir, "branch", "topic")
	fixture.Git(t, p.Dir, "rm", "-q", "a")
	p.exits(0)
	fixture.Contains(t, strings.Join(results(server, "GO"), ""), "on the topic")
}

func TestChatCommitsAndUndoesATask(t *testing.T) {
	t.Parallel()
	p := command(t, talker(t, nil), nil)
	p.Dir = fixture.Repo(t, nil)
	p.knowsUser()
	tty := onTerminal(p, 100, 30).open().sees("Enter sends")
	tty.enter("make one").sees("one │ 1 + added", "/diff").enter("make two").sees("two │ 1 + added", "/diff")
	tty.enter("/diff --stat").sees("code-1-1", "2 files").enter("/commit").sees("committed")
	tty.enter("/undo --task code-1-1").sees("undone", "reverts it")
	p.wantGit("3", "rev-list --count HEAD")
	p.wantGit("D one", "status --short")
	tty.enter("/commit AB-1 {title}").sees("AB-1 Revert")
}

func TestALostStoreIsExplained(t *testing.T) {
	t.Parallel()
	p := twoTasks(t, s.Reply{Status: 401}).exits(4)
	stores, _ := filepath.Glob(filepath.Join(p.runDir(), "../../*/*/*/sha1.git"))
	if len(stores) != 1 || os.RemoveAll(filepath.Dir(stores[0])) != nil {
		t.Fatalf("the stores: %q", stores)
	}
	for _, next := range []*process{p.then("show", "--html", "-").exits(0), p.then("diff").exits(4), p.then("resume").exits(4)} {
		fixture.Contains(t, next.stderr.String(), "no longer in muster's store")
		fixture.Lacks(t, next.stderr.String(), "exit status")
	}
}

func TestALostRepositoryGivesNoRawError(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]string{
		"no repository":     `rm -rf .git`,
		"broken repository": `rm -rf .git; echo "gitdir: /nowhere" >.git`,
		"no project":        `rm -rf "$PWD"`,
		"no store":          `find "$0" -name sha1.git -prune -exec rm -rf {} +`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := command(t, talker(t, nil), nil, "run", "make one")
			p.Dir = fixture.Repo(t, original)
			p.exits(0)
			id := filepath.Base(p.runDir())
			shell := exec.Command("sh", "-c", lose, filepath.Join(p.runDir(), "../.."))
			shell.Dir = p.Dir
			if out, err := shell.CombinedOutput(); err != nil {
				t.Fatal(err, string(out))
			}
			p.Dir = t.TempDir()
			for _, next := range []*process{p.then("show", id, "--html", "-"), p.then("resume", id, "make two")} {
				err := next.Run()
				t.Log(err, next.stderr.String())
				fixture.Lacks(t, next.stderr.String(), "exit status", "chdir", "fatal:")
			}
		})
	}
}
