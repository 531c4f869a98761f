//go:build unix

package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// A migration is a repository in which batches run one after another.
type migration struct {
	*process
	server *s.Server
	seen   int
}

func newMigration(t *testing.T, script s.Script, files fixture.Files) *migration {
	server := fixture.LaxServer(t, script)
	m := &migration{process: command(t, server, nil), server: server}
	m.Dir = fixture.Repo(t, files)
	return m
}

// step runs muster, and checks its exit code and the items that a model was asked about.
func (m *migration) step(code int, paid string, args ...string) *process {
	m.t.Helper()
	p := m.then(append(args, "--output", "json")...).exits(code)
	var asked []string
	for _, r := range m.server.Requests()[m.seen:] {
		asked = append(asked, strings.TrimSuffix(strings.Fields(r.Task())[1], ","))
		m.seen++
	}
	slices.Sort(asked)
	if got := strings.Join(slices.Compact(asked), " "); got != paid {
		m.t.Fatalf("%q paid for %q, want %q\n%s", args, got, paid, &p.stderr)
	}
	return p
}

func (m *migration) git(args ...string) string { return fixture.Git(m.t, m.Dir, args...) }

func (m *migration) commit(files fixture.Files) {
	fixture.Write(m.t, m.Dir, files)
	m.git("add", "-A")
	m.git("commit", "-q", "--allow-empty", "-m", "Other work")
}

// wantBranch checks that the branch "modern" stands on HEAD, and which files it changes.
func (m *migration) wantBranch(files string) {
	m.t.Helper()
	got := strings.Join(strings.Fields(m.git("diff", "--name-only", "HEAD", "modern")), " ")
	if got != files || m.git("rev-list", "--count", "modern..HEAD") != "0" {
		m.t.Errorf("the branch changes %q, want %q\n%s", got, files, m.git("log", "--oneline", "--graph", "--all"))
	}
}

// noted is [replacer], except that it writes "right" if its task has that word.
func noted(r *s.Request) s.Reply {
	if r.Turn() == 0 && strings.Contains(r.Task(), "write right") {
		return s.Use(s.Edit(itemInBrief.FindStringSubmatch(r.Task())[1], "old", "right"))
	}
	return replacer(r)
}

const noBad = "! grep -r --exclude-dir=.git ^bad ."

func TestPaidWorkOutlivesCommits(t *testing.T) {
	t.Parallel()
	m := newMigration(t, noted, oldFiles("a", "b", "bad", "c", "same"))
	batch := []string{"batch", modernise, "--grep", "^old", "--verify", noBad, "--branch", "modern", "--resume"}
	first := m.step(1, "a b bad c same", batch...).object()["run"].(string)

	m.commit(nil)
	p := m.step(1, "", append(batch, "--review")...).wantItems("a:done b:done bad:failed c:done same:unchanged")
	m.wantBranch("a b c")
	fixture.Contains(t, p.stdout.String(), `"by":"model","kept":"`+first, "takes over from run "+first, "keeps the work on 4 items")
	if got := p.usage()["requests"]; got != float64(m.seen) {
		t.Errorf("the usage has %v of the batch's %d requests", got, m.seen)
	}

	// One item is merged, one is edited, and one is new. The earlier runs are not needed any more.
	if err := os.RemoveAll(filepath.Join(filepath.Dir(m.runDir()), first)); err != nil {
		t.Fatal(err)
	}
	m.commit(fixture.Files{"a": "new a\n", "b": "old b, edited\n", "d": "old d\n"})
	m.step(3, "", append(batch, "--max-tokens", fmt.Sprint(p.usage()["input_tokens"]))...)
	m.commit(fixture.Files{"other.txt": "more\n"})
	p = m.step(1, "b d", batch...).wantItems("b:done bad:failed c:done d:done same:unchanged")
	m.wantBranch("b c d")
	fixture.Contains(t, fixture.Read("", p.object()["items"].([]any)[1].(map[string]any)["patch"].(string)), "+bad")

	batch[1] += ", and write right"
	fixture.Contains(t, m.step(2, "", batch...).stderr.String(), "under another prompt", "exists already")
	fixture.Contains(t, m.step(0, "bad", append(batch, "--retry-failed")...).stderr.String(), "for a rewording of")
	m.wantBranch("b bad c d")
	m.step(0, "", batch...)
}

func TestRedoAndDropHoldAndTheBranchFollows(t *testing.T) {
	t.Parallel()
	m := newMigration(t, noted, oldFiles("a", "b", "c", "d"))
	batch := []string{"batch", modernise, "--grep", "^old", "--branch", "modern", "--resume"}
	first := m.step(0, "a b c", append(batch, "--limit", "3")...).object()["run"].(string)
	m.step(2, "", "resume", "--drop", "nothing")
	m.step(2, "", "resume", "--drop", "a", "--redo", "a")
	m.step(2, "", "resume", "--drop", "a", "it is wrong")
	m.step(0, "a", "resume", "--redo", "a", "write right", "--drop", "./b").wantItems("a:done b:dropped c:done")
	m.wantBranch("a c")

	m.commit(fixture.Files{"a": "old a, edited\n", "b": "old b, edited\n"})
	m.step(0, "a d", batch...).wantItems("a:done b:dropped c:done d:done")
	if got := m.git("show", "modern:a"); got != "right a, edited" {
		t.Errorf("the note was forgotten: %q", got)
	}
	m.step(0, "b", "resume", "--redo", "b", first, "--drop", "c", "--drop", "d")
	m.wantBranch("a b")

	m.git("checkout", "-q", "modern")
	fixture.Contains(t, m.step(2, "", "resume", "--drop", "a").stderr.String(), "is checked out")
	m.commit(fixture.Files{"mine": "mine\n"})
	m.git("checkout", "-q", "-")
	m.commit(nil)
	fixture.Contains(t, m.step(2, "", batch...).stderr.String(), "has been moved", "git branch -m")
	m.git("branch", "-m", "modern", "mine")
	m.step(0, "", batch...)
	m.wantBranch("a b")
}

func TestTheWorkingTreeAndAPatchFollow(t *testing.T) {
	t.Parallel()
	m := newMigration(t, noted, fixture.Files{"p/a": "old a\n", "p/b": "old b\n", "p/c": "old c\n", "top": ""})
	m.Dir = filepath.Join(m.Dir, "p")
	patch := filepath.Join(t.TempDir(), "out.patch")
	m.step(0, "a b c", "batch", modernise, "--files", "[abc]", "--patch", patch)
	m.step(0, "", "resume", "--drop", "b")
	fixture.Contains(t, fixture.Read("", patch), "+new a", "+new c")
	fixture.Lacks(t, fixture.Read("", patch), "new b")

	batch := []string{"batch", modernise, "--files", "[abc]", "--check", "! grep old {item}", "--resume"}
	m.step(0, "a b c", batch...)
	fixture.Write(t, m.Dir, fixture.Files{"c": "mine\n"})
	m.step(0, "a", "resume", "--redo", "a", "write right", "--drop", "b").wantItems("a:done b:dropped c:done")
	m.wantFiles(fixture.Files{"a": "right a\n", "b": "old b\n", "c": "mine\n"})
	fixture.Write(t, m.Dir, fixture.Files{"c": "new c\n"})
	m.commit(nil)
	m.step(0, "", batch...).wantItems("a:done b:dropped c:done")
	fixture.Write(t, m.Dir, fixture.Files{"c": "mine\n"})
	p := m.step(1, "", "resume", "--drop", "a", "--drop", "c").wantItems("a:dropped b:dropped c:failed")
	fixture.Contains(t, p.stdout.String(), "take it out by hand")
	m.wantFiles(fixture.Files{"a": "old a\n", "c": "mine\n"})
}

func TestKeptWorkMeetsNewChecksAndCodemods(t *testing.T) {
	t.Parallel()
	files := oldFiles("a", "b")
	files["rule"] = "s/old a/first a/\n"
	m := newMigration(t, func(r *s.Request) s.Reply {
		if r.Turn() == 0 && strings.Contains(r.Task(), "An earlier run did") {
			return s.Use(s.Write("b", "mended b\n"))
		}
		return replacer(r)
	}, files)
	batch := []string{"batch", modernise, "--grep", "^old", "--exec", "sed -f rule {item} >tmp && mv tmp {item}", "--branch", "modern", "--resume"}
	m.step(0, "b", batch...)
	m.commit(fixture.Files{"rule": "s/old a/second a/\n"})
	if got := m.step(0, "", batch...).authors(); got != "a:exec b:model" || m.git("show", "modern:a") != "second a" {
		t.Errorf("the authors are %s, and a is %q", got, m.git("show", "modern:a"))
	}
	m.step(0, "", append(batch, "--check", "test -s {item}")...)
	m.step(0, "b", append(batch, "--check", "test -s {item}", "--verify", "! grep new b")...)
	if got := m.git("show", "modern:b"); got != "mended b" {
		t.Errorf("b is %q", got)
	}
}

func TestItemsThatShareAFileAreKept(t *testing.T) {
	t.Parallel()
	m := newMigration(t, func(r *s.Request) s.Reply {
		item := itemInBrief.FindStringSubmatch(r.Task())[1]
		if r.Turn() > 0 {
			return s.Say("done")
		}
		return s.Use(s.Bash(fmt.Sprintf("mv %[1]s %[1]s.sh; chmod +x %[1]s.sh; ln -s %[1]s.sh %[1]s.link; sed 's/^%[1]s$/%[1]s.sh/' index >tmp; mv tmp index", item)))
	}, fixture.Files{"a": "old a\n", "b": "old b\n", "index": "a\n1\n2\n3\nb\n"})
	batch := []string{"batch", modernise, "--files", "[ab]", "--branch", "modern", "--resume", "--yes"}
	m.step(0, "a b", batch...)
	tree := m.git("rev-parse", "modern^{tree}")
	m.commit(nil)
	m.step(0, "", batch...)
	if m.git("rev-parse", "modern^{tree}") != tree {
		t.Error(m.git("ls-tree", "modern"))
	}
	m.git("cherry-pick", "modern")
	m.step(0, "", batch...)
	if m.git("rev-parse", "modern^{tree}") != tree || m.git("rev-list", "--count", "HEAD..modern") != "1" {
		t.Error(m.git("log", "-p", "modern"))
	}
}

func TestAnAuditKeepsItsAnswersAndIsNotTakenForAnother(t *testing.T) {
	t.Parallel()
	m := newMigration(t, func(r *s.Request) s.Reply {
		if strings.Contains(r.Task(), "b hard") {
			return s.Say("BLOCKED: too hard")
		}
		return s.Say("answer to " + strings.Split(r.Task(), "\n")[0])
	}, oldFiles("a", "b"))
	audit := func(prompt string, more ...string) []string {
		return append([]string{"batch", prompt, "--files", "[ab]", "--agent", "explore", "--resume"}, more...)
	}
	m.step(0, "a b", audit("Is {item} safe?")...)
	m.commit(fixture.Files{"b": "edited\n"})
	fixture.Contains(t, m.step(0, "b", audit("Is {item} safe?")...).wantItems("a:done b:done").stdout.String(), "answer to Is a safe?")
	m.step(0, "a b", audit("Is {item} fast?", "--retry-failed")...)

	first := m.step(1, "a b", audit("Is {item} hard?")...).object()["run"].(string)
	m.step(1, "a b", audit("Is {item} hard to test?")...)
	fixture.Contains(t, m.step(2, "", audit("Is {item} tough?", "--retry-failed")...).stderr.String(), "--from RUN")
	fixture.Contains(t, m.step(0, "b", audit("Is {item} tough?", "--retry-failed", "--from", first)...).stdout.String(), "answer to Is a hard?")
}

func TestAKilledBatchGoesOnInAShallowCloneOfALaterCommit(t *testing.T) {
	t.Parallel()
	var victim atomic.Pointer[process]
	origin := newMigration(t, func(r *s.Request) s.Reply {
		if p := victim.Load(); p != nil && strings.HasPrefix(r.Task(), "In c") {
			fixture.Eventually(t, func() bool {
				return strings.Count(fixture.Read(p.runDir(), "journal.jsonl"), `"type":"item"`) == 2
			})
			victim.Store(nil)
			_ = p.Process.Signal(syscall.SIGKILL)
			<-r.Context().Done()
		}
		return replacer(r)
	}, oldFiles("a", "b", "c"))
	origin.commit(nil)
	batch := []string{"batch", modernise, "--grep", "^old", "--branch", "modern", "--resume"}
	job := func(last *migration) *migration {
		m := &migration{process: command(t, origin.server, nil, batch...), server: origin.server, seen: len(origin.server.Requests())}
		m.git("clone", "-q", "--depth=1", "file://"+origin.Dir, ".")
		if last == nil {
			return m
		}
		if err := os.CopyFS(m.home(), os.DirFS(last.home())); err != nil || os.RemoveAll(last.Dir) != nil || os.RemoveAll(last.home()) != nil {
			t.Fatal(err)
		}
		return m
	}
	m := job(nil)
	victim.Store(m.process)
	m.exits(-1)
	for _, paid := range []string{"c", ""} {
		origin.commit(fixture.Files{"other.txt": "after " + paid})
		m = job(m)
		m.step(0, paid, batch...).wantItems("a:done b:done c:done")
		m.wantBranch("a b c")
		m.git("fsck", "--connectivity-only")
	}
}

func TestANewPromptSweepsTheWorkingTree(t *testing.T) {
	t.Parallel()
	m := newMigration(t, noted, oldFiles("a", "b", "bad"))
	m.step(1, "a b bad", "batch", modernise, "--grep", "^old", "--verify", noBad)
	m.step(0, "bad", "batch", modernise+", and write right", "--grep", "^old", "--verify", noBad, "--retry-failed").wantItems("bad:done")
	m.step(0, "", "resume", "--drop", "a").wantItems("bad:done a:dropped")
	m.wantFiles(fixture.Files{"a": "old a\n", "b": "new b\n", "bad": "right \n"})
	m.step(0, "", "batch", modernise, "--grep", "^old", "--resume").wantItems("a:dropped")
}

func TestAMergedItemCostsNothingThoughItsFileHasChangedSince(t *testing.T) {
	t.Parallel()
	m := newMigration(t, replacer, fixture.Files{"a": "old\n1\n2\n3\n", "b": "old\n"})
	batch := []string{"batch", modernise, "--files", "[ab]", "--branch", "modern", "--resume"}
	m.step(0, "a b", batch...)
	m.commit(fixture.Files{"a": "new\n1\n2\n3\n4\n"})
	m.step(0, "", batch...).wantItems("a:unchanged b:done")
	m.wantBranch("b")
}

func TestTheKeysOfEarlierReleasesAreFound(t *testing.T) {
	t.Parallel()
	m := newMigration(t, replacer, oldFiles("a"))
	batch := []string{"batch", modernise, "--files", "a", "--branch", "modern", "--resume"}
	m.step(0, "a", batch...)
	head, _ := json.Marshal([]byte(m.git("rev-parse", "HEAD") + "\n"))
	if err := os.Remove(filepath.Join(m.runDir(), "series.json")); err != nil {
		t.Fatal(err)
	}
	for _, onto := range []string{``, `,"Onto":false`} {
		const form = `[{"prompt":%q,"items":[{"name":"a","paths":["a"]}],"Check":"","Scope":null,"Key":""},"code",false,{"Branch":"modern","Patch":""%s},%s]` + "\n"
		key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, form, modernise, onto, head)))
		stored := regexp.MustCompile(`[0-9a-f]{64}`).ReplaceAllString(fixture.Read(m.runDir(), "batch.json"), key)
		fixture.Write(t, m.runDir(), fixture.Files{"batch.json": stored})
		fixture.Contains(t, m.step(0, "", batch...).stderr.String(), "continuing run")
	}
	m.commit(nil)
	m.step(0, "", batch...)
	m.wantBranch("a")
}

func TestPartsFollowACommitAndADrop(t *testing.T) {
	t.Parallel()
	m := newMigration(t, replacer, oldFiles("x/a", "x/b", "y/c"))
	batch := []string{"batch", modernise, "--grep", "^old", "--branch", "modern", "--resume"}
	m.step(0, "x/a x/b y/c", append(batch, "--split", "dir")...)
	m.commit(fixture.Files{"other.txt": "more\n"})
	m.step(0, "", batch...)
	m.step(2, "", "resume", "--drop", "x/a", "--dry-run")
	m.step(0, "", "resume", "--drop", "x/b")
	if x, y := m.git("diff", "--name-only", "modern/x"), m.git("diff", "--name-only", "modern/y"); x != "x/a" || y != "y/c" {
		t.Errorf("the parts differ from HEAD in %q and %q", x, y)
	}
}
