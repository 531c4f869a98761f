//go:build unix

package main

import (
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func TestGroupsStayTogetherWhenFilesComeAndGo(t *testing.T) {
	t.Parallel()
	m := newMigration(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 {
			return s.Say("done")
		}
		group, _, _ := strings.Cut(strings.TrimPrefix(r.Task(), "In "), " go")
		return s.Use(s.Bash("for f in " + strings.ReplaceAll(group, ",", "") + "; do echo new >$f; done"))
	}, oldFiles("b", "c", "d", "e", "f"))
	batch := []string{"batch", "In {item} go on", "--grep", "^old", "--group", "2", "--branch", "modern", "--resume", "--yes"}
	m.step(0, "b d f", batch...)
	m.step(0, "", "resume", "--drop", "d")
	m.commit(oldFiles("a"))
	m.step(0, "a", batch...)
	m.wantBranch("a b c f")
	m.step(0, "", batch...)
	m.commit(fixture.Files{"b": "mine\n"})
	m.step(0, "c", batch...)
	m.wantBranch("a c f")
}

func TestChangesThatWaitedForVerificationAreKept(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 143} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			files := oldFiles("a", "b")
			files["pause"] = "60"
			m := newMigration(t, func(r *s.Request) s.Reply {
				if r.Turn() > 0 {
					return s.Say("Warning: look twice")
				}
				return replacer(r)
			}, files)
			batch := []string{"batch", modernise, "--grep", "^old", "--verify", "! grep new a b || sleep $(cat pause)", "--branch", "modern", "--resume"}
			p := m.then(batch...).start()
			fixture.Eventually(t, func() bool {
				records, _ := filepath.Glob(filepath.Join(m.home(), ".local/state/muster/runs/*/change.json"))
				if len(records) == 0 {
					return false
				}
				dir := filepath.Dir(records[0])
				return strings.Count(fixture.Read(dir, "journal.jsonl"), `"type":"`+string(orchestrator.EventSubmitted)+`"`) == 2 &&
					!strings.Contains(fixture.Read(dir, "change.json"), `"slot"`)
			})
			_ = p.Process.Signal(signal)
			p.exits(code)
			m.seen = len(m.server.Requests())
			m.commit(fixture.Files{"pause": "0"})
			fixture.Contains(t, m.step(0, "", batch...).wantItems("a:done b:done").stdout.String(), `"warnings":["Warning: look twice"]`)
			m.wantBranch("a b")
		})
	}
}

func TestACodemodFollowsRulesThatItsCommandHides(t *testing.T) {
	t.Parallel()
	files := oldFiles("a", "b")
	files["codemod"] = `sed -f "$1" -f unnamed "$2" >tmp && mv tmp "$2"`
	files["unnamed"] = "s/old b/first b/\n"
	m := newMigration(t, replacer, files)
	fixture.Write(t, m.home(), fixture.Files{"rule": "s/old a/first a/\n"})
	batch := []string{"batch", "--grep", "^old", "--exec", `sh codemod "$HOME"/rule {item}`, "--branch", "modern", "--resume"}
	m.step(0, "", batch...)
	fixture.Write(t, m.home(), fixture.Files{"rule": "s/old a/second a/\n"})
	m.step(0, "", batch...)
	m.commit(fixture.Files{"unnamed": "s/old b/second b/\n"})
	p := m.step(0, "", append(batch, "--limit", "1")...)
	fixture.Contains(t, m.git("show", "modern:a", "modern:b"), "second a", "second b")
	if kept := strings.Count(p.stdout.String(), `"kept":`); kept != 1 {
		t.Errorf("%d items count as kept, and only a has its earlier change", kept)
	}
}

func TestDroppingTheLastItemEmptiesTheResult(t *testing.T) {
	t.Parallel()
	m := newMigration(t, replacer, oldFiles("a"))
	m.step(0, "a", "batch", modernise, "--files", "a", "--branch", "modern")
	m.step(0, "", "resume", "--drop", "a").wantItems("a:dropped")
	m.wantBranch("")
	m.step(0, "a", "resume", "--redo", "a")
	m.wantBranch("a")
	patch := filepath.Join(t.TempDir(), "out.patch")
	m.step(0, "a", "batch", modernise, "--files", "a", "--patch", patch)
	m.step(0, "", "resume", "--drop", "a")
	fixture.Lacks(t, fixture.Read("", patch), "new a")
}

func TestAnItemThatNamesAFolderIsDoneAgainWhenThatChanges(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"audit": {"--agent", "explore"}, "branch": {"--branch", "modern"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := oldFiles("p/x/a", "p/xy/b")
			files["p/list"] = "./x\nxy\n"
			m := newMigration(t, func(*s.Request) s.Reply { return s.Say("UNCHANGED: it is fine") }, files)
			m.Dir = filepath.Join(m.Dir, "p")
			batch := append([]string{"batch", "Is {item} safe?", "--items", "list", "--resume"}, flags...)
			m.step(0, "./x xy", batch...)
			m.commit(fixture.Files{"other": "more\n"})
			m.step(0, "", batch...)
			m.commit(fixture.Files{"x/new": "unsafe\n"})
			m.step(0, "./x", batch...)
		})
	}
}

func TestASuccessorFreesTheSlotsOfAKilledRun(t *testing.T) {
	t.Parallel()
	var stalls atomic.Bool
	stalls.Store(true)
	stalled := make(chan bool, 1)
	m := newMigration(t, func(r *s.Request) s.Reply {
		if r.Turn() == 0 && stalls.Load() {
			return s.Use(s.Write("half", "done\n"))
		}
		if stalls.Swap(false) {
			stalled <- true
			<-r.Context().Done()
		}
		return replacer(r)
	}, oldFiles("a"))
	marks := func() int {
		found, _ := filepath.Glob(filepath.Join(m.home(), ".local/state/muster/projects/*/slots/*.mark"))
		return len(found)
	}
	batch := []string{"batch", modernise, "--grep", "^old", "--branch", "modern", "--resume"}
	p := m.then(batch...).start()
	fixture.Await(t, stalled)
	_ = p.Process.Kill()
	p.exits(-1)
	before := marks()
	m.commit(nil)
	m.step(0, "a", batch...)
	m.wantBranch("a")
	if after := marks(); before != 1 || after != 0 {
		t.Errorf("%d slots were reserved, and %d still are", before, after)
	}
}
