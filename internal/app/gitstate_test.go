package app_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

const (
	committedText = "one\ntwo\nthree\nfour\nfive\nsix\n"
	usersText     = "one\ntwo\nthree\nfour\nfive\nsix\nthe user's\n"
)

// unfinished returns a repository with staged, unstaged and untracked work.
func unfinished(t *testing.T) string {
	dir := fixture.Repo(t, fixture.Files{"edited": committedText, "staged": "old\n", "gone": "old\n", "other": "old\n"})
	fixture.Git(t, dir, "checkout", "-q", "-b", "feature")
	fixture.Write(t, dir, fixture.Files{"edited": usersText, "staged": "in the index\n", "untracked": "notes\n"})
	fixture.Git(t, dir, "add", "staged")
	fixture.Write(t, dir, fixture.Files{"staged": "on disk\n"})
	if err := os.Remove(filepath.Join(dir, "gone")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func oneWriter(replies ...s.Reply) s.Parts {
	return s.Parts{"GO": {s.Use(s.Task("code", "A")), s.Say("ok")}, "A": replies}
}

func TestAWorkerSeesUncommittedWorkAndTheCheckSeesItCommitted(t *testing.T) {
	t.Parallel()
	dir := unfinished(t)
	log := fixture.Git(t, dir, "log", "--format=%H")
	tr := (&trial{
		dir:   dir,
		yaml:  `verify: 'git diff --exit-code HEAD && test -z "$(git status --short)" && cat other'`,
		parts: oneWriter(s.Use(s.Bash("git status -sb; git log --format=%H; git diff --cached; echo new >other")), s.Say("ok")),
	}).run(t).want("done passed [1:done] [other]")
	fixture.Contains(t, tr.heard("A"), "## feature\n M edited\n D gone\nMM staged\n?? untracked\n"+log+"\ndiff", "+in the index")
}

func TestAWorkersGitLosesNoUncommittedWork(t *testing.T) {
	t.Parallel()
	for line, restores := range map[string]bool{
		"git stash -u":                                      true,
		"git stash && git stash drop":                       true,
		"git checkout -- edited":                            true,
		"git restore .":                                     true,
		"git reset --hard && git clean -fd":                 true,
		"git -c alias.undo=checkout undo -f HEAD":           true,
		"git add -A && git commit -m x && git switch -d @^": true,
		"git stash && git stash pop":                        false,
		"git add -A && git commit -m x":                     false,
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			edit := s.Bash(line + " && sed s/one/first/ edited >new && mv new edited")
			tr := (&trial{dir: unfinished(t), parts: oneWriter(s.Use(edit), s.Say("ok"))}).run(t).want("done none [1:done] [edited]")
			tr.wantFile("edited", strings.Replace(usersText, "one", "first", 1))
			tr.wantFile("staged", "on disk\n")
			tr.wantFile("untracked", "notes\n")
			tr.wantFile("gone", "<missing>")
			if told := strings.Contains(tr.heard("GO"), "muster put it back"); told != restores {
				t.Errorf("the planner heard %s", tr.heard("GO"))
			}
		})
	}
}

func TestAWorkerCanRemoveUncommittedWorkOnPurpose(t *testing.T) {
	t.Parallel()
	line := "git stash && git stash pop && git checkout other && git clean -n && git checkout -b x && rm untracked && git show HEAD:edited >edited"
	tr := (&trial{dir: unfinished(t), parts: oneWriter(s.Use(s.Bash(line)), s.Say("ok"))}).run(t).want("done none [1:done] [edited untracked]")
	tr.wantFile("edited", committedText)
	tr.wantFile("untracked", "<missing>")
}

func TestAnEditThatClashesWithDiscardedWorkGoesBack(t *testing.T) {
	t.Parallel()
	tr := (&trial{dir: unfinished(t), parts: oneWriter(
		s.Use(s.Bash("git checkout edited && echo seven >>edited")), s.Say("ok"),
		s.Use(s.Bash("grep -v '^[<=>]' edited >new && mv new edited")), s.Say("resolved"),
	)}).run(t).want("done none [1:done] [edited]")
	tr.wantFile("edited", usersText+"seven\n")
}

func TestAWorkerThatStaysOnAnotherBranchDeliversOnlyItsEdits(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, fixture.Files{"edited": committedText})
	fixture.Git(t, dir, "branch", "older")
	fixture.Write(t, dir, fixture.Files{"edited": usersText, "added": "new\n"})
	fixture.Git(t, dir, "add", ".")
	fixture.Git(t, dir, "commit", "-m", "more")
	edit := s.Bash("git checkout older && sed s/one/first/ edited >new && mv new edited && git commit -am x")
	tr := (&trial{dir: dir, parts: oneWriter(s.Use(edit), s.Say("ok"))}).run(t).want("done none [1:done] [edited]")
	tr.wantFile("edited", strings.Replace(usersText, "one", "first", 1))
}

func TestUncommittedWorkAroundAProjectInASubfolder(t *testing.T) {
	t.Parallel()
	top := unfinished(t)
	fixture.Write(t, top, fixture.Files{"sub/f": "notes\n"})
	parts := oneWriter(s.Use(s.Bash("git status --short; git checkout .. && echo new >g")), s.Say("ok"))
	tr := (&trial{dir: filepath.Join(top, "sub"), parts: parts}).run(t).want("done none [1:done] [g]")
	fixture.Contains(t, tr.heard("A"), " M ../edited\n D ../gone\nMM ../staged\n")
	tr.wantFile("../edited", usersText)
}
