package isolated

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app/cleanup"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/gitstore"
)

const noBad = "if test -e bad; then echo it is bad; exit 1; fi"

func TestADeadWritersEditsSurviveCleaningAndOtherRuns(t *testing.T) {
	r := newRig(t, "")
	s := r.start("w", files{"a": "edited\n"})
	r.must(s.Track("forced"))
	dir := s.Dir()
	fixture.Write(t, dir, files{"forced": "f\n", ".gitignore": "forced\n"})
	fixture.Write(t, dir+gitstore.StateSuffix, files{"index.lock": "", "collected.new.lock": ""})
	r.crash()
	r.equal(r.record().Undelivered(), true)
	report, err := cleanup.Clean(t.Context(), r.cfg.State, r.cfg.Env, cleanup.Manual(0, false))
	r.must(err)
	r.equal(report.Slots, 0)

	other := &rig{T: t, cfg: r.cfg}
	other.cfg.Run.Dir = fixture.Dir(t, nil)
	other.w = New(t.Context(), other.cfg)
	other.land("w", files{"b": "other\n"})
	other.crash()

	s = r.resume(nil)
	changes, err := s.Changes(t.Context())
	r.must(err)
	r.equal(paths(changes), "[.gitignore a forced]")
	r.equal(r.submit(s, changeset.Submission{Seq: 1}, changeset.Landed).Files, changes)
	r.must(s.Close())
	r.equal([]int{r.marks(), len(r.record().Tasks)}, []int{0, 0})
}

func TestEachAnswerIsGivenAgain(t *testing.T) {
	for want, c := range map[changeset.Outcome]struct {
		edits files
		sub   changeset.Submission
	}{
		changeset.Landed: {edits: files{"a": "x\n"}}, changeset.Empty: {}, changeset.Returned: {edits: files{"bad": "x\n"}},
		changeset.Held:     {files{"a": "x\n"}, changeset.Submission{Intent: changeset.Hold}},
		changeset.Shelved:  {files{"a": "x\n"}, changeset.Submission{Intent: changeset.Shelve}},
		changeset.Rejected: {files{"bad": "x\n"}, changeset.Submission{Final: true}},
	} {
		t.Run(string(want), func(t *testing.T) {
			r := newRig(t, noBad)
			c.sub.Seq = 1
			first := r.submit(r.start("w", c.edits), c.sub, want)
			before := r.record()
			r.equal(r.submit(r.resume(nil), c.sub, want), first)
			after := r.record()
			r.equal([]any{after.Tip, after.Work, after.Patches}, []any{before.Tip, before.Work, before.Patches})
		})
	}
}

func TestARepairGoesOnWhereItStopped(t *testing.T) {
	r := newRig(t, "")
	s := r.start("w", files{"a": "mine\n"})
	r.land("first", files{"a": "theirs\n"})
	r.submit(s, changeset.Submission{Seq: 1}, changeset.Returned)
	fixture.Contains(t, fixture.Read(r.resume(files{"b": "half\n"}).Dir(), "a"), "<<<<<<<")
	fixture.Contains(t, r.submit(r.resume(nil), changeset.Submission{Seq: 2}, changeset.Returned).Feedback, "markers")
	r.resume(files{"a": "both\n"})
	r.submit(r.resume(nil), changeset.Submission{Seq: 3}, changeset.Landed)
	r.crash() // and nobody closes the task
	r.equal(r.finish(), "[a b]")
	r.equal([]any{r.user("a"), r.record().Undelivered()}, []any{"both\n", false})
}

func TestPauseAfterACancelledSubmission(t *testing.T) {
	r := newRig(t, noBad)
	s := r.start("w", files{"a": "x\n"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Submit(ctx, changeset.Submission{Seq: 1})
	r.equal(err, context.Canceled)
	l, err := s.Pause()
	r.must(err)
	r.equal([]any{l.Outcome, r.marks()}, []any{changeset.Shelved, 0})
	fixture.Contains(t, fixture.Read("", l.Patch), "+x")
	r.submit(r.resume(nil), changeset.Submission{Seq: 1}, changeset.Landed)
	r.equal(fixture.Read("", l.Patch), "<missing>")
}

func TestTheMarkStaysIfNothingCanBeRecorded(t *testing.T) {
	r := newRig(t, "")
	s := r.start("w", files{"a": "x\n"})
	record := filepath.Join(r.cfg.Run.Dir, "change.json")
	r.must(os.Rename(record, record+".aside"))
	r.must(os.Mkdir(record, 0o700))
	_, err := s.Pause()
	r.equal([]any{err != nil, r.marks()}, []any{true, 1})
	r.must(os.Remove(record))
	r.must(os.Rename(record+".aside", record))
	r.crash()
	d, err := r.w.Finish(t.Context(), false) // nobody claims it
	r.must(err)
	r.equal([]int{len(d.Patches), r.marks()}, []int{1, 0})
	r.equal(fixture.Read(r.resume(nil).Dir(), "a"), "x\n")
}

func TestHeldAndShelvedChangesAndTheVerdictSurvive(t *testing.T) {
	r := newRig(t, noBad)
	r.land("good", files{"b": "good\n"})
	for agent, intent := range map[string]changeset.Intent{"bad": changeset.Hold, "later": changeset.Shelve} {
		s := r.start(agent, files{agent: "x\n"})
		_, err := s.Submit(t.Context(), changeset.Submission{Seq: 1, Intent: intent})
		r.must(err)
		r.must(s.Close())
	}
	r.crash()
	r.equal(fixture.Read(r.w.Claim(changeset.Claim{Agent: "reader"}).Dir(), "b"), "good\n")
	s := r.open(changeset.Claim{Agent: "later", On: []string{"bad"}}, nil)
	r.equal(fixture.Read(s.Dir(), "later")+fixture.Read(s.Dir(), "bad"), "x\nx\n")
	r.must(s.Close())

	first := r.settle()
	fixture.Contains(t, first.Feedback, "it is bad")
	r.crash()
	r.equal(r.settle(), first)
	r.must(r.w.Claim(changeset.Claim{Agent: "planner"}).Open(t.Context()))
	r.crash()
	r.equal(r.settle(), changeset.Landing{Verify: changeset.VerifyFailed})
	r.equal(r.finish(), "[b]")
}

func TestANestedWriterKeepsItsChangeInAnotherSlot(t *testing.T) {
	r := newRig(t, "")
	r.start("idle", nil)
	child := r.start("w", files{"a": "own\n"}).Nested().Claim(changeset.Claim{Agent: "w.1", Writes: true})
	r.must(child.Open(t.Context()))
	fixture.Write(t, child.Dir(), files{"b": "child\n"})
	s := r.resume(nil)
	child = s.Nested().Claim(changeset.Claim{Agent: "w.1", Writes: true, Resumed: true})
	r.must(child.Open(t.Context()))
	r.equal(r.submit(child, changeset.Submission{Seq: 1}, changeset.Landed).Files, []changeset.FileChange{{Path: "b", Kind: "modified", Added: 1, Removed: 1}})
	r.must(child.Close())
	r.equal(paths(r.submit(s, changeset.Submission{Seq: 1}, changeset.Landed).Files), "[a b]")
}

func TestANewerRecordIsRefused(t *testing.T) {
	r := newRig(t, "")
	fixture.Write(t, r.cfg.Run.Dir, files{"change.json": `{"version":2,"tip":[]}`})
	fixture.Contains(t, r.w.Claim(changeset.Claim{}).Open(t.Context()).Error(), "newer muster")
}
