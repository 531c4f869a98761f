package isolated

import (
	"context"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestUntrackedWritesAreFoundAfterTrackAll(t *testing.T) {
	for name, c := range map[string]struct {
		setup string
		then  func(*rig, changeset.Slot) changeset.Slot
		want  string
	}{
		"tracked":   {want: "[a]"},
		"setup":     {setup: "generate", want: "[a b]"},
		"track all": {want: "[a b]", then: func(_ *rig, s changeset.Slot) changeset.Slot { s.TrackAll(); return s }},
		"crash":     {want: "[a b]", then: func(r *rig, _ changeset.Slot) changeset.Slot { return r.resume(nil) }},
		"nested track all": {want: "[a b]", then: func(_ *rig, s changeset.Slot) changeset.Slot {
			s.Nested().Claim(changeset.Claim{Agent: "inner", TracksWrites: true}).TrackAll()
			return s
		}},
		"nested without a promise": {want: "[a b]", then: func(_ *rig, s changeset.Slot) changeset.Slot {
			s.Nested().Claim(changeset.Claim{Agent: "inner"})
			return s
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.w.Deps.Setup = c.setup
			r.w.Deps.Run = func(context.Context, string, string) (string, error) { return "", nil }
			s := r.open(changeset.Claim{Agent: "w", TracksWrites: true}, nil)
			r.must(s.Track("a"))
			fixture.Write(r, s.Dir(), files{"a": "tracked\n", "b": "not tracked\n"})
			if c.then != nil {
				s = c.then(r, s)
			}
			r.equal(paths(r.submit(s, changeset.Submission{Seq: 1}, changeset.Landed).Files), c.want)
		})
	}
}

func TestATrackedSlotKeepsNoShelvedWork(t *testing.T) {
	r := newRig(t, "")
	s := r.open(changeset.Claim{Agent: "w", TracksWrites: true}, nil)
	r.must(s.Track("a"))
	r.must(s.Track("new/c"))
	dir := s.Dir()
	fixture.Write(r, dir, files{"a": "shelved\n", "new/c": "shelved\n"})
	r.submit(s, changeset.Submission{Seq: 1, Intent: changeset.Shelve}, changeset.Shelved)
	r.equal(r.open(changeset.Claim{Agent: "next", TracksWrites: true}, nil).Dir(), dir)
	r.equal(fixture.Read(dir, "a"), "a\n")
	r.equal(fixture.Git(r, dir, "status", "--porcelain")+fixture.Git(r, dir, "clean", "-nd"), "")
}

func TestAWriteThatWasCutShortDoesNotLand(t *testing.T) {
	r := newRig(t, "")
	s := r.start("w", files{"a": "edited\n", "in/.muster-ABCDEFGHIJ.tmp": "half"})
	r.must(s.Track("in/c"))
	r.equal(paths(r.submit(r.resume(nil), changeset.Submission{Seq: 1}, changeset.Landed).Files), "[a]")
}
