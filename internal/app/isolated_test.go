package app_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// sideBySide plays parts, with every worker starting before any answers. If the planner's
// tasks are A and B, B finishes only after A has been judged.
func (tr *trial) sideBySide(workers int) *trial {
	var started sync.WaitGroup
	started.Add(workers)
	judged := make(chan struct{})
	open := sync.OnceFunc(func() { close(judged) })
	tr.opts.Observe = func(e orchestrator.Event) {
		if e.Type == orchestrator.EventLanding {
			open()
		}
	}
	tr.script = func(r *s.Request) s.Reply {
		if r.Task() != "GO" && r.Turn() == 0 {
			started.Done()
			started.Wait()
		}
		if r.Task() == "B" {
			await(r, judged)
		}
		return tr.parts.Play(r)
	}
	return tr
}

func two(a, b []s.Reply) s.Parts {
	return s.Parts{"GO": stubborn(s.Use(s.Task("code", "A"), s.Task("code", "B"))), "A": a, "B": b}
}

func (tr *trial) wantPatch(holds ...string) {
	tr.t.Helper()
	if len(tr.result.Patches) != 1 {
		tr.t.Fatalf("patches: %q", tr.result.Patches)
	}
	patch := fixture.Read(tr.result.Patches[0], "")
	fixture.Contains(tr.t, patch, holds...)
	fixture.Lacks(tr.t, patch, "<<<<<<<")
}

func TestSixteenWorkersInOneFile(t *testing.T) {
	t.Parallel()
	var before, after strings.Builder
	var tasks []s.Call
	parts := s.Parts{}
	for i := range 16 {
		fmt.Fprintf(&before, "old %d.\n\n\n", i)
		fmt.Fprintf(&after, "new %d.\n\n\n", i)
		name := fmt.Sprintf("W%d.", i)
		tasks = append(tasks, s.Task("code", name))
		parts[name] = []s.Reply{s.Use(s.Edit("f", fmt.Sprintf("old %d.", i), fmt.Sprintf("new %d.", i))), s.Say("ok")}
	}
	parts["GO"] = []s.Reply{s.Use(tasks...), s.Say("ok")}
	tr := (&trial{yaml: noBad + "limits: {parallel: 16}", dir: fixture.Repo(t, fixture.Files{"f": before.String()}), parts: parts}).sideBySide(16).run(t)
	if tr.wantFile("f", after.String()); tr.result.Status != orchestrator.StatusDone {
		t.Error(tr.problem())
	}
}

func TestChangesThatFailOnlyTogetherGoBackToTheLaterAuthor(t *testing.T) {
	t.Parallel()
	tr := (&trial{
		yaml:  `verify: 'for f in use*; do cmp def $f || exit; done'`,
		files: fixture.Files{"def": "old", "use1": "old"},
		parts: two(
			[]s.Reply{s.Use(s.Edit("def", "old", "new"), s.Edit("use1", "old", "new")), s.Say("renamed")},
			append(writes("use2", "old"), s.Use(s.Bash("git status --short; cp def use2")), s.Say("caught up")),
		),
	}).sideBySide(2).run(t).want("done passed [1:done 2:done] [def use1 use2]")
	tr.wantRequests("A", 2)
	tr.wantFile("use2", "new")
	fixture.Contains(t, tr.heard("B"), "def use2 differ", "together with the work that others", "\n?? use2")
}

func TestConflicts(t *testing.T) {
	t.Parallel()
	conflicting := func(then ...s.Reply) *trial {
		return (&trial{files: fixture.Files{"f": "base\n"}, parts: two(edits("f", "base\n", "from A\n"), append(edits("f", "base\n", "from B\n"), then...))}).sideBySide(2)
	}
	t.Run("resolved", func(t *testing.T) {
		tr := conflicting(s.Use(s.Read("f"), s.Write("note", "x")), s.Say("done?"), s.Use(s.Write("f", "from both\n")), s.Say("done")).
			run(t).want("done none [1:done 2:done] [f note]")
		tr.wantFile("f", "from both\n")
		fixture.Contains(t, tr.heard("B"), "conflicts with work", "from A", "=======", "from B", "markers (<<<<<<<, ======= or >>>>>>>) are still in: f")
	})
	t.Run("left unresolved", func(t *testing.T) {
		tr := conflicting(append(writes("x", "1"), writes("x", "2")...)...).run(t).want("incomplete none [1:done 2:failed] [f]")
		tr.wantFile("f", "from A\n")
		fixture.Contains(t, fixture.Read(tr.result.Patches[1], ""), "+++ b/x")
		tr.result.Patches = tr.result.Patches[:1]
		tr.wantPatch("+from B")
		fixture.Contains(t, tr.heard("GO"), tr.result.Patches[0])
	})
	t.Run("only its outer markers are removed", func(t *testing.T) {
		conflicting(s.Use(s.Bash("grep -v '^[<>]' f >g; mv g f")), s.Say("done"), s.Say("really")).run(t).want("incomplete none [1:done 2:failed] [f]")
	})
	t.Run("its author fails meanwhile", func(t *testing.T) {
		conflicting(refused...).run(t).want("incomplete none [1:done 2:failed] [f]").wantPatch("+from B")
	})
}

func TestARejectedChangeIsKeptAndNotVerifiedAgain(t *testing.T) {
	t.Parallel()
	log := t.TempDir()
	tr := (&trial{
		yaml:  writable(log) + "verify: 'echo >>" + log + "/runs; ! grep -r --exclude-dir=.git bad .'",
		parts: two(writes("a", "good"), append(writes("b", "bad\n"), s.Say("it is fine"))),
	}).sideBySide(2).run(t).want("incomplete passed [1:done 2:failed] [a]")
	tr.wantFile("b", "<missing>")
	tr.wantPatch("+bad")
	if got := len(fixture.Read(log, "runs")); got != 4 {
		t.Errorf("verified %d times, want the baseline, A, and B twice", got)
	}
}

func TestAFailingBaseline(t *testing.T) {
	t.Parallel()
	failing := func(b []s.Reply) *trial {
		return (&trial{yaml: noBad, files: fixture.Files{"a": "bad", "b": "bad"}, parts: two(edits("a", "bad", "good"), b)}).sideBySide(2)
	}
	tr := failing(edits("b", "bad", "good")).run(t).want("done passed [1:done 2:done] [a b]")
	fixture.Contains(t, strings.Join(tr.result.Notices, "\n"), "fails before any change")

	tr = failing(writes("c", "c")).run(t).want("incomplete failed [1:done 2:done] []")
	tr.wantFile("a", "bad")
	tr.wantPatch("+good", "+c")
	fixture.Contains(t, tr.heard("GO"), "./b:bad")
}

func TestASlotIsTheUsersTreeAndNobodyElses(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, fixture.Files{"sub/staged": "0", "sub/unstaged": "0", "top": "0", ".gitignore": "*.log\n"})
	fixture.Write(t, dir, fixture.Files{"sub/staged": "1"})
	fixture.Git(t, dir, "add", ".")
	fixture.Write(t, dir, fixture.Files{"sub/unstaged": "2", "sub/untracked": "3"})
	status := fixture.Git(t, dir, "status", "--short")
	project := filepath.Join(dir, "sub")
	tr := &trial{dir: project, parts: s.Parts{
		"GO": {s.Use(s.Task("code", "A")), s.Use(s.Read("new"), s.Task("explore", "B")), s.Say("ok")},
		"A": {s.Use(
			s.Bash("cat staged unstaged untracked"), s.Write(filepath.Join(project, "new"), "by A"), s.Write("x.log", "x"),
			s.Bash("echo 9 >../top; git -c user.name=w -c user.email=w@example.com stash -q && git stash pop -q; git log --oneline | wc -l"),
		), s.Say("a")},
		"B": {s.Use(s.Read("new")), s.Say("b")},
	}}
	tr.opts.Observe = func(e orchestrator.Event) {
		if e.Type == orchestrator.EventSettled && fixture.Git(t, dir, "status", "--short") != status {
			t.Error("the user's tree changed before delivery")
		}
	}
	tr.run(t).want("done none [1:done 2:done] [new ../top]")
	results := tr.server.Of("A")[1].Results()
	if results[0] != "123" || results[3] != "1" {
		t.Errorf("%q", results)
	}
	fixture.Contains(t, results[2], "git ignores x.log")
	fixture.Contains(t, tr.heard("B"), "by A")
	fixture.Contains(t, tr.server.Of("GO")[2].Results()[0], "by A")
	tr.wantFile("unstaged", "2")
	if got := fixture.Git(t, dir, "diff", "--cached", "--name-only") + fixture.Git(t, dir, "stash", "list"); strings.TrimSpace(got) != "sub/staged" {
		t.Errorf("index and stash: %q", got)
	}
}

func TestTheUserEditsMeanwhile(t *testing.T) {
	t.Parallel()
	tr := &trial{
		yaml: noBad, files: fixture.Files{"apart": "1\n\n\n2\n", "same": "base\n"},
		parts: one(s.Use(s.Edit("apart", "1", "worker"), s.Edit("same", "base\n", "worker\n")), s.Say("ok")),
	}
	tr.opts.Observe = func(e orchestrator.Event) {
		if e.Type == orchestrator.EventLanding {
			fixture.Write(t, tr.dir, fixture.Files{"apart": "1\n\n\nuser\n", "same": "user\n"})
		}
	}
	tr.run(t).want("incomplete passed [1:done] [apart]")
	tr.wantFile("apart", "worker\n\n\nuser\n")
	tr.wantFile("same", "user\n")
	tr.wantPatch("+worker")
	fixture.Contains(t, tr.problem(), tr.result.Patches[0])
}

func TestSlotsGetIgnoredDependencies(t *testing.T) {
	t.Parallel()
	(&trial{
		yaml:  "verify: test -f vendored/lib -a -f generated -a ! -e .env\nworkspace: {copy: [vendored], setup: touch generated}",
		files: fixture.Files{".gitignore": "vendored\ngenerated\n.env\n", "vendored/lib": "x", ".env": "x"},
		parts: one(s.Use(s.Bash("cp vendored/lib a")), s.Say("ok")),
	}).run(t).want("done passed [1:done] [a]")
}

func TestTwoRunsInOneProject(t *testing.T) {
	t.Parallel()
	dir, home := fixture.Repo(t, fixture.Files{"f": "a\n\n\nb\n"}), t.TempDir()
	var both, runs sync.WaitGroup
	both.Add(2)
	for _, line := range []string{"a", "b"} {
		tr := &trial{dir: dir, home: home, yaml: noBad, opts: app.Options{Agent: "code"}, script: func(r *s.Request) s.Reply {
			if r.Turn() == 0 {
				return s.Use(s.Edit("f", line, strings.ToUpper(line)))
			}
			both.Done()
			both.Wait()
			return s.Say("ok")
		}}
		m := tr.setUp(t)
		runs.Go(func() { tr.result = m.Run(t.Context(), "GO"); tr.want("done passed [] [f]") })
	}
	if runs.Wait(); fixture.Read(dir, "f") != "A\n\n\nB\n" {
		t.Errorf("f = %q", fixture.Read(dir, "f"))
	}
}

func TestARunWithoutAWriterSetsNothingUp(t *testing.T) {
	t.Parallel()
	tr := (&trial{yaml: noBad, parts: s.Parts{"GO": {s.Use(s.Task("explore", "A")), s.Say("ok")}, "A": {s.Use(s.Read(".")), s.Say("a")}}}).run(t)
	if _, err := os.Stat(filepath.Join(tr.home, ".local/state/muster/projects")); err == nil {
		t.Error("it made a store")
	}
}

func TestAnActivatedEnvironmentLeadsIntoTheSlot(t *testing.T) {
	t.Parallel()
	dir := fixture.Dir(t, fixture.Files{"src/lib": "old"})
	(&trial{
		dir: dir, opts: app.Options{Env: []string{"PYTHONPATH=" + dir + "/src"}}, yaml: `verify: grep -q new "$PYTHONPATH/lib"`,
		parts: one(s.Use(s.Bash(`echo new >"$PYTHONPATH/lib"`)), s.Say("ok")),
	}).run(t).want("done passed [1:done] [src/lib]")
}

func TestHeldChangesAreNeverLost(t *testing.T) {
	t.Parallel()
	partial := s.Task("code", "A", "verify", false)
	t.Run("its author takes up another", func(t *testing.T) {
		tr := &trial{parts: s.Parts{
			"GO": {s.Use(partial), s.Use(s.Todos(s.Todo("2")), s.Task("code", "more", "resume", "code-1-1", "todo", "2", "verify", false)), s.Say("ok")},
			"A":  append(writes("a", "a"), writes("b", "b")...),
		}}
		tr.opts.Observe = func(e orchestrator.Event) {
			if saved, _ := filepath.Glob(tr.home + "/.local/state/muster/runs/*/patches/*"); e.Type == orchestrator.EventLanding && len(saved) != 1 {
				t.Errorf("a crash now would leave %q", saved)
			}
		}
		if tr.run(t).want("done none [1:done 2:done] [a b]"); tr.result.Patches != nil {
			t.Errorf("left over: %q", tr.result.Patches)
		}
	})
	t.Run("it conflicts at the end", func(t *testing.T) {
		tr := (&trial{files: fixture.Files{"f": "0\n"}, parts: s.Parts{
			"GO": {s.Use(partial), s.Use(s.Task("code", "B")), s.Say("ok"), s.Use(s.Task("code", "finish", "resume", "code-1-1")), s.Say("ok")},
			"A":  {s.Use(s.Edit("f", "0\n", "A\n"), s.Write("a", "a")), s.Say("a"), s.Say("finished"), s.Use(s.Bash("echo AB >f")), s.Say("merged")},
			"B":  edits("f", "0\n", "B\n"),
		}}).run(t).want("done none [1:done 2:done] [a f]")
		tr.wantFile("f", "AB\n")
	})
	t.Run("its dependent takes it back", func(t *testing.T) {
		(&trial{yaml: noBad, parts: s.Parts{
			"GO": stubborn(s.Use(s.Todos(s.Todo("1"), s.Todo("2", "1")), s.Task("code", "A", "todo", "1", "verify", false), s.Task("code", "B", "todo", "2"))),
			"A":  writes("a", "a"), "B": append(writes("b", "bad"), s.Use(s.Bash("rm a b")), s.Say("undone")),
		}}).run(t).want("incomplete passed [1:done 2:pending] []")
	})
}

func TestWhatCannotBeDeliveredIsKeptOrNamed(t *testing.T) {
	t.Parallel()
	tr := (&trial{yaml: "verify: echo fixed >>a", parts: one(s.Use(s.Bash("echo a >a; head -c 11000000 /dev/zero >big")), s.Say("ok"))}).run(t).want("incomplete passed [1:done] [a]")
	if got := len(fixture.Read(tr.result.Patches[0], "big")); got != 11000000 {
		t.Errorf("%d bytes were kept", got)
	}
	fixture.Contains(t, strings.Join(tr.result.Notices, "\n"), "left out: big", "the verify command changes a")
}

func TestTheVerifierSeesNoWorkersLeftovers(t *testing.T) {
	t.Parallel()
	(&trial{
		yaml: "verify: {command: test -e gen, when: end}", files: fixture.Files{".gitignore": "gen\n"}, parts: one(s.Use(s.Bash("touch a gen")), s.Say("ok")),
	}).run(t).want("incomplete failed [1:done] []")
}

func TestAMisspeltVerifyCommandIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	tr := (&trial{yaml: "verify: {command: no-such-program}", parts: s.Parts{"GO": stubborn(s.Use(s.Task("code", "W"))), "W": writes("a", "1")}}).run(t)
	fixture.Contains(t, strings.Join(tr.result.Notices, "\n"), "exited with code 127", "not found")
}
