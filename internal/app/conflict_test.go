package app_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// spaced returns a file whose lines lie far enough apart to merge. An empty one is left out.
func spaced(lines ...string) string {
	var file strings.Builder
	for i, line := range lines {
		fmt.Fprintf(&file, "section %d\n", i)
		if line != "" {
			file.WriteString(line + "\n")
		}
		fmt.Fprintf(&file, "end %d\n", i)
	}
	return file.String()
}

// rewrites is a repair that reads f, and then writes it from memory.
func rewrites(content string) []s.Reply {
	return []s.Reply{s.Use(s.Read("f")), s.Use(s.Write("f", content)), s.Say("repaired")}
}

func TestARepairKeepsWhatNeverConflicted(t *testing.T) {
	t.Parallel()
	start := func(yaml string, repairs ...[]s.Reply) *trial {
		b := edits("f", spaced("base", "old", "", "obsolete"), spaced("B", "old", "", "obsolete"))
		for _, repair := range repairs {
			b = append(b, repair...)
		}
		return (&trial{
			yaml:  yaml,
			files: fixture.Files{"f": spaced("base", "old", "", "obsolete")},
			parts: two(edits("f", spaced("base", "old", "", "obsolete"), spaced("A", "new", "added", "")), b),
		}).sideBySide(2)
	}
	stale := spaced("A and B", "old", "", "obsolete")
	t.Run("changed, added and removed lines", func(t *testing.T) {
		tr := start("", rewrites(stale)).run(t).want("done none [1:done 2:done] [f]")
		tr.wantFile("f", spaced("A and B", "new", "added", ""))
		tr.wantRequests("B", 5)
		fixture.Contains(t, tr.heard("GO"), "muster put them back")
	})
	t.Run("the repair has a line of its own there", func(t *testing.T) {
		both := spaced("A and B", "new", "mine\nadded", "")
		tr := start("", rewrites(spaced("A and B", "new", "mine", "")), rewrites(both)).run(t).want("done none [1:done 2:done] [f]")
		tr.wantFile("f", both)
		fixture.Contains(t, tr.heard("B"), "dropped lines that were not in conflict")
	})
	t.Run("the check needs a line gone", func(t *testing.T) {
		without := spaced("A and B", "new", "", "")
		tr := start("verify: '! grep -q B f || ! grep -q added f'", rewrites(without), rewrites(without)).run(t)
		tr.want("done passed [1:done 2:done] [f]").wantFile("f", without)
		fixture.Contains(t, tr.heard("B"), "was put back before this ran")
	})
	t.Run("one side of the conflict is chosen", func(t *testing.T) {
		own := spaced("B", "new", "added", "")
		start("", rewrites(own)).run(t).want("done none [1:done 2:done] [f]").wantFile("f", own)
	})
}

func TestARepairThatDiscardsItsOwnLinesIsAsked(t *testing.T) {
	t.Parallel()
	discard := s.Use(s.Bash("git checkout --theirs f; sed 's/^A$/A and B/' f >g; mv g f"))
	keep := s.Use(s.Bash("grep -v '^[<=>]' f >g; mv g f"))
	tr := (&trial{files: fixture.Files{"f": spaced("base", "")}, parts: two(
		edits("f", spaced("base", ""), spaced("A", "")),
		append(edits("f", spaced("base", ""), spaced("B", "mine")), discard, s.Say("done"), keep, s.Say("done")),
	)}).sideBySide(2).run(t).want("done none [1:done 2:done] [f]")
	tr.wantFile("f", spaced("A and B", "mine"))
	fixture.Contains(t, tr.heard("B"), "<<<<<<< others' work\nA\n=======\nB\n>>>>>>> your change\n")
}

func TestARepairOfAFailureMayRewriteOthersLinesAndNotDropThem(t *testing.T) {
	t.Parallel()
	tr := (&trial{
		yaml:  `verify: '! grep -q "def new" f || ! grep -q "call old" f'`,
		files: fixture.Files{"f": spaced("def old", "", "")},
		parts: two(
			edits("f", spaced("def old", "", ""), spaced("def old", "call old", "note")),
			append(edits("f", spaced("def old", "", ""), spaced("def new", "", "")), rewrites(spaced("def new", "call new", ""))...),
		),
	}).sideBySide(2).run(t).want("done passed [1:done 2:done] [f]")
	tr.wantFile("f", spaced("def new", "call new", "note"))
}

func TestAConflictWithoutMarkersCanBeLeftAsItIs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ a, b, want, feedback string }{
		"edit against delete": {"rm f", "echo B >f", "B\n", "the others have removed it"},
		"delete against edit": {"echo A >f", "rm f", "A\n", "-base\n+A\n"},
		"binary":              {`printf 'A\0' >f`, `printf 'B\0' >f`, "A\x00", "now has the others' version"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := (&trial{files: fixture.Files{"f": "base\n"}, parts: two(
				[]s.Reply{s.Use(s.Bash(c.a)), s.Say("ok")},
				[]s.Reply{s.Use(s.Bash(c.b + "; touch g")), s.Say("ok"), s.Say("that state is right")},
			)}).sideBySide(2).run(t).want("done none [1:done 2:done] [f g]")
			tr.wantFile("f", c.want)
			fixture.Contains(t, tr.heard("B"), c.feedback)
		})
	}
}

func TestADisplacedFileNeverLands(t *testing.T) {
	t.Parallel()
	tr := (&trial{parts: two(writes("f/inner", "A\n"), append(writes("f", "B\n"), append(writes("g", "1"), s.Say("done"))...))}).sideBySide(2).run(t)
	tr.want("incomplete none [1:done 2:failed] [f/inner]")
	fixture.Contains(t, tr.heard("B"), "f~yours had to make way")
}

func TestAlteredMarkersNeverLand(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"s/^/    /", "s/^/# /", `/^[<=]/d; s/>/> /g`} {
		t.Run(script, func(t *testing.T) {
			alter := s.Use(s.Bash("sed '" + script + "' f >g; mv g f"))
			(&trial{files: fixture.Files{"f": "base\n"}, parts: two(edits("f", "base\n", "A\n"), append(edits("f", "base\n", "B\n"), alter, s.Say("done"), s.Say("really")))}).
				sideBySide(2).run(t).want("incomplete none [1:done 2:failed] [f]").wantFile("f", "A\n")
		})
	}
}

func TestThirtyItemsAddALineToOneFile(t *testing.T) {
	t.Parallel()
	const items = 30
	for attributes, most := range map[string]int{"": 4, "list merge=union": 2} {
		t.Run(attributes, func(t *testing.T) {
			spec := batch.Spec{Prompt: "add {item} now"}
			for i := range items {
				spec.Items = append(spec.Items, batch.Item{Name: fmt.Sprintf("line%d.", i)})
			}
			tr := &trial{dir: fixture.Repo(t, fixture.Files{"list": "start\n", ".gitattributes": attributes}), opts: app.Options{Agent: "code"}}
			tr.script = func(r *s.Request) s.Reply {
				switch {
				case r.Last().Role == "tool":
					return s.Say("done")
				case r.Turn() == 0:
					return s.Use(s.Bash("echo " + strings.Fields(r.Task())[1] + " >>list"))
				}
				return s.Use(s.Bash("grep -v '^[<=>]' list >new; mv new list"))
			}
			tr.result = tr.setUp(t).Batch(t.Context(), app.Batch{Spec: spec})
			if lines := strings.Count(fixture.Read(tr.dir, "list"), "\n"); tr.result.Status != orchestrator.StatusDone || lines != items+1 {
				t.Errorf("%s with %d lines: %s", tr.result.Status, lines, tr.problem())
			}
			for _, item := range spec.Items {
				fixture.Contains(t, fixture.Read(tr.dir, "list"), item.Name)
				if got := len(tr.server.Of("add " + item.Name)); got == 0 || got > most {
					t.Errorf("%s took %d requests, want at most %d", item.Name, got, most)
				}
			}
		})
	}
}

func TestMergeAttributesComeFromTheUser(t *testing.T) {
	t.Parallel()
	t.Run("binary", func(t *testing.T) {
		dir := fixture.Repo(t, fixture.Files{"f": spaced("1", "2"), ".gitattributes": "f -merge"})
		tr := (&trial{dir: dir, parts: two(edits("f", spaced("1", "2"), spaced("A", "2")), append(edits("f", spaced("1", "2"), spaced("1", "B")), rewrites("made again\n")...))}).sideBySide(2).run(t)
		tr.want("done none [1:done 2:done] [f]").wantFile("f", "made again\n")
	})
	t.Run("a worker's own attribute", func(t *testing.T) {
		dir := fixture.Repo(t, fixture.Files{"f": "base\n"})
		b := []s.Reply{s.Use(s.Edit("f", "base\n", "B\n"), s.Write(".gitattributes", "f merge=union")), s.Say("ok"), s.Say("ok")}
		(&trial{dir: dir, parts: two(edits("f", "base\n", "A\n"), b)}).sideBySide(2).run(t).want("incomplete none [1:done 2:failed] [f]")
	})
}

func TestADeliveryFollowsTheUnionAttribute(t *testing.T) {
	t.Parallel()
	tr := &trial{dir: fixture.Repo(t, fixture.Files{"log": "start\n", ".gitattributes": "log merge=union"}), parts: one(edits("log", "start\n", "start\nworker\n")...)}
	tr.opts.Observe = func(e orchestrator.Event) {
		if e.Type == orchestrator.EventLanding {
			fixture.Write(t, tr.dir, fixture.Files{"log": "start\nuser\n"})
		}
	}
	tr.run(t).want("done none [1:done] [log]").wantFile("log", "start\nuser\nworker\n")
}
