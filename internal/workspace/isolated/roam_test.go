package isolated

import (
	"context"
	"testing"

	"github.com/muster/muster/internal/fixture"
	"github.com/muster/muster/orchestrator"
)

func TestUntrackedWritesAreFoundAfterRoaming(t *testing.T) {
	for name, c := range map[string]struct {
		setup string
		then  func(*rig, orchestrator.Slot) orchestrator.Slot
		want  string
	}{
		"quiet": {want: "[a]"},
		"setup": {setup: "generate", want: "[a b]"},
		"roam":  {want: "[a b]", then: func(_ *rig, s orchestrator.Slot) orchestrator.Slot { s.Roam(); return s }},
		"crash": {want: "[a b]", then: func(r *rig, _ orchestrator.Slot) orchestrator.Slot { return r.resume(nil) }},
		"nested roam": {want: "[a b]", then: func(_ *rig, s orchestrator.Slot) orchestrator.Slot {
			s.Nested().Claim(orchestrator.Claim{Agent: "inner", Announces: true}).Roam()
			return s
		}},
		"nested without a promise": {want: "[a b]", then: func(_ *rig, s orchestrator.Slot) orchestrator.Slot {
			s.Nested().Claim(orchestrator.Claim{Agent: "inner"})
			return s
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.w.Deps.Setup = c.setup
			r.w.Deps.Run = func(context.Context, string, string) (string, error) { return "", nil }
			s := r.open(orchestrator.Claim{Agent: "w", Announces: true}, nil)
			r.must(s.Track("a"))
			fixture.Write(r, s.Dir(), files{"a": "tracked\n", "b": "not tracked\n"})
			if c.then != nil {
				s = c.then(r, s)
			}
			r.equal(paths(r.submit(s, orchestrator.Submission{Seq: 1}, orchestrator.Landed).Files), c.want)
		})
	}
}

func TestAQuietSlotKeepsNoShelvedWork(t *testing.T) {
	r := newRig(t, "")
	s := r.open(orchestrator.Claim{Agent: "w", Announces: true}, nil)
	r.must(s.Track("a"))
	r.must(s.Track("new/c"))
	dir := s.Dir()
	fixture.Write(r, dir, files{"a": "shelved\n", "new/c": "shelved\n"})
	r.submit(s, orchestrator.Submission{Seq: 1, Intent: orchestrator.Shelve}, orchestrator.Shelved)
	r.equal(r.open(orchestrator.Claim{Agent: "next", Announces: true}, nil).Dir(), dir)
	r.equal(fixture.Read(dir, "a"), "a\n")
	r.equal(fixture.Git(r, dir, "status", "--porcelain")+fixture.Git(r, dir, "clean", "-nd"), "")
}

func TestAWriteThatWasCutShortDoesNotLand(t *testing.T) {
	r := newRig(t, "")
	s := r.start("w", files{"a": "edited\n", "in/.muster-ABCDEFGHIJ.tmp": "half"})
	r.must(s.Track("in/c"))
	r.equal(paths(r.submit(r.resume(nil), orchestrator.Submission{Seq: 1}, orchestrator.Landed).Files), "[a]")
}
