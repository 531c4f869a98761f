//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// gitAll runs git commands whose arguments have no spaces.
func gitAll(t *testing.T, dir string, commands ...string) {
	t.Helper()
	for _, command := range commands {
		fixture.Git(t, dir, strings.Fields(command)...)
	}
}

// otherFileSystem returns a folder into which the files of a test's own folders cannot be linked.
func otherFileSystem(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "muster-test-") //nolint:usetesting // it must be on another file system
	if err != nil {
		t.Skip("there is no second file system at /dev/shm")
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestARunSurvivesTheUsersGC(t *testing.T) {
	t.Parallel()
	gc := []string{"reflog expire --expire=now --all", "gc -q --prune=now"}
	for _, name := range []string{"linked", "copied", "linked to a branch", "copied to a branch"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := fixture.Repo(t, fixture.Files{"a": "1\n\n\n2\n"})
			fixture.Write(t, repo, fixture.Files{"a": "1\n\n\n3\n", "b": "committed\n"})
			gitAll(t, repo, "add -A", "commit -qm Second", "gc -q", "commit -q --allow-empty -m Third")
			fixture.Write(t, repo, fixture.Files{"staged": "staged\n", "same": "made\n"})
			gitAll(t, repo, "add -A", "rm -qf same")

			pause := newPause(t, s.Edit("a", "1", "one"), s.Bash("echo made > made"))
			p := command(t, pause.Server, nil, codeRun("GO", "--verify", "git log -p >/dev/null && git status")...)
			p.Dir = repo
			if strings.HasPrefix(name, "copied") {
				p.Env = append(p.Env, "XDG_STATE_HOME="+otherFileSystem(t))
			}
			toBranch := strings.HasSuffix(name, "branch")
			if toBranch {
				p.Args = append(p.Args, "--branch", "work")
			}
			p.start()
			fixture.Await(t, pause.reached)
			gitAll(t, repo, "reset -q --hard HEAD~2")
			gitAll(t, repo, gc...)
			close(pause.proceed)
			p.exits(0)
			if toBranch {
				gitAll(t, repo, "fsck --full")
				fixture.Contains(t, fixture.Git(t, repo, "log", "-p", "work"), "+one", "+made", "+committed")
				return
			}
			after := fixture.Files{"a": "one\n\n\n2\n", "made": "made\n"}
			p.wantFiles(after)

			for range 2 {
				gitAll(t, repo, "commit -q --amend -m Again")
				gitAll(t, repo, gc...)
				p.then("clean").exits(0)
				fixture.Contains(t, p.then("diff").exits(0).stdout.String(), "+one", "+made")
				p.then("undo").exits(0).wantFiles(fixture.Files{"a": "1\n\n\n2\n", "made": "<missing>"})
				p.then("apply").exits(0).wantFiles(after)
			}
		})
	}
}

// diverged returns a repository whose branches main and other conflict in the file f.
func diverged(t *testing.T) string {
	repo := fixture.Repo(t, fixture.Files{"a": "old\n", "f": "base\n"})
	gitAll(t, repo, "checkout -qb other")
	fixture.Write(t, repo, fixture.Files{"f": "other\n"})
	gitAll(t, repo, "commit -qam Other", "format-patch -q -1 -o .git/mail", "checkout -q main")
	fixture.Write(t, repo, fixture.Files{"f": "main\n"})
	gitAll(t, repo, "commit -qam Main")
	return repo
}

// stopIn runs a git command that stops halfway.
func stopIn(t *testing.T, dir, command string) {
	git := exec.Command("git", strings.Fields("-c user.name=Test -c user.email=test@example.com "+command)...)
	git.Dir = dir
	git.Env = fixture.Env(t.TempDir())
	_ = git.Run() // it fails, unless it is a bisect
}

func TestNothingIsDeliveredIntoAStoppedOperation(t *testing.T) {
	t.Parallel()
	for start, abort := range map[string]string{
		"rebase other":                  "rebase --abort",
		"rebase --apply other":          "rebase --abort",
		"merge other":                   "merge --abort",
		"cherry-pick other":             "cherry-pick --abort",
		"revert other":                  "revert --abort",
		"am .git/mail/0001-Other.patch": "am --abort",
		"bisect start":                  "bisect reset",
	} {
		t.Run(start, func(t *testing.T) {
			t.Parallel()
			pause := newPause(t, s.Edit("a", "old", "new"))
			p := pause.begin(t, diverged(t))
			stopIn(t, p.Dir, start)
			close(pause.proceed)
			p.exits(1).wantFiles(fixture.Files{"a": "old\n"})
			fixture.Contains(t, p.stderr.String(), "git "+strings.Fields(start)[0], "muster apply")
			p.then("apply").exits(1).wantFiles(fixture.Files{"a": "old\n"})
			gitAll(t, p.Dir, abort)
			p.then("apply").exits(0).wantFiles(fixture.Files{"a": "new\n"})
			fixture.Lacks(t, p.then("show").exits(0).stdout.String(), "not delivered:")
			stopIn(t, p.Dir, "bisect start")
			p.then("undo").exits(1).wantFiles(fixture.Files{"a": "new\n"})
		})
	}
}

func TestARunThatBeginsInAStoppedRebaseDeliversOnlyItsResolution(t *testing.T) {
	t.Parallel()
	repo := diverged(t)
	stopIn(t, repo, "rebase other")
	pause := newPause(t, s.Bash("echo resolved > f"))
	close(pause.proceed)
	p := command(t, pause.Server, nil, codeRun("QUICK")...)
	p.Dir = repo
	p.exits(1).wantFiles(fixture.Files{"quick": "<missing>"})
	p.then("apply").exits(0).wantFiles(fixture.Files{"quick": "quick\n"})
	p.then(codeRun("GO")...).exits(0).wantFiles(fixture.Files{"f": "resolved\n"})
}

func TestTheFilesOfAKilledDeliveryAreRemoved(t *testing.T) {
	t.Parallel()
	const leftover = "in/.muster-ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	pause := newPause(t, s.Bash("ls -A in > listing"))
	close(pause.proceed)
	p := command(t, pause.Server, fixture.Files{leftover: "half", "in/.muster-mine": "mine"}, codeRun("GO")...)
	p.exits(0).wantFiles(fixture.Files{leftover: "<missing>", "in/.muster-mine": "mine", "listing": ".muster-mine\n"})
	p.then("undo").exits(0)
	fixture.Write(t, p.Dir, fixture.Files{leftover: "half"})
	p.then("apply").exits(0).wantFiles(fixture.Files{leftover: "<missing>"})
}

func TestAKillDuringDeliveryLeavesNothingAfterAResume(t *testing.T) {
	t.Parallel()
	pause := newPause(t, s.Bash("for n in 1 2 3 4; do head -c 9000000 /dev/zero > big$n; done"))
	p := pause.begin(t, fixture.Repo(t, fixture.Files{".gitignore": ".muster*\n", "big1": "", "big2": "", "big3": "", "big4": ""}))
	leftovers := func() []string {
		found, _ := filepath.Glob(filepath.Join(p.Dir, ".muster-*")) // the pattern is valid
		return found
	}
	close(pause.proceed)
	for len(leftovers()) == 0 && fixture.Read(p.Dir, "big4") == "" && t.Context().Err() == nil {
		runtime.Gosched()
	}
	_ = p.Process.Kill() // it may have ended
	_ = p.Wait()
	if len(leftovers()) == 0 {
		t.Skip("the delivery was over before the kill")
	}
	p.then("resume").exits(0)
	if left := leftovers(); len(left) > 0 || fixture.Read(p.Dir, "big4") == "" {
		t.Errorf("the delivery is incomplete, or has left %v", left)
	}
}
