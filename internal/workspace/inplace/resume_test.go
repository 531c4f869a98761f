package inplace

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace"
	"github.com/muster/muster/internal/workspace/verify"
)

// rig is one run, whose process can die and come back.
type rig struct {
	*testing.T
	dir, scratch string
	w            *Workspace
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, dir: fixture.Dir(t, fixture.Files{"a": "a\n"}), scratch: t.TempDir()}
	r.crash()
	return r
}

func (r *rig) crash() {
	if r.w != nil {
		r.w.Close() // as the end of a process does, which frees its lock
	}
	r.w = New(r.dir, r.scratch, verify.Verifier{Command: "! grep -q bad a", SpillDir: r.TempDir()})
	r.Cleanup(r.w.Close)
}

func (r *rig) equal(got, want any) {
	if r.Helper(); !reflect.DeepEqual(got, want) {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

func (r *rig) open(w changeset.Workspace, agent string, resumed bool, edits fixture.Files) changeset.Slot {
	r.Helper()
	s := w.Claim(changeset.Claim{Agent: agent, Writes: true, Resumed: resumed})
	r.equal(s.Open(r.Context()), nil)
	fixture.Write(r, r.dir, edits)
	return s
}

func (r *rig) submit(s changeset.Slot, seq int, want changeset.Outcome) changeset.Landing {
	r.Helper()
	l, err := s.Submit(r.Context(), changeset.Submission{Seq: seq})
	r.equal([]any{err, l.Outcome}, []any{nil, want})
	return l
}

var (
	editedA = changeset.FileChange{Path: "a", Kind: "modified", Added: 1, Removed: 1}
	addedB  = changeset.FileChange{Path: "b", Kind: "added", Added: 1}
)

func TestAWriterIsMeasuredAndJudgedAcrossCrashes(t *testing.T) {
	r := newRig(t)
	r.open(r.w, "w", false, fixture.Files{"a": "bad\n"})
	log := fixture.Read(r.scratch, LogFile)
	fixture.Write(t, r.scratch, fixture.Files{LogFile: log + `{"files":[{"pa`})
	r.crash()
	returned := r.submit(r.open(r.w, "w", true, nil), 1, changeset.Returned)
	fixture.Lacks(t, returned.Feedback, "before your change")
	r.crash()
	s := r.open(r.w, "w", true, nil)
	r.equal(r.submit(s, 1, changeset.Returned), returned)
	r.equal(s.Open(t.Context()), nil)
	fixture.Write(t, r.dir, fixture.Files{"a": "good\n"})
	r.crash()
	r.equal(r.submit(r.open(r.w, "w", true, nil), 2, changeset.Landed).Verify, changeset.VerifyPassed)
	for range 2 {
		r.crash()
		l, err := r.w.Settle(t.Context())
		r.equal([]any{l.Verify, err}, []any{changeset.VerifyPassed, nil})
		d, err := r.w.Finish(t.Context(), true)
		r.equal([]any{d.Files, err, fixture.Read(r.scratch, spoolFile)}, []any{[]changeset.FileChange{editedA}, nil, "<missing>"})
	}
	r.crash()
	r.w.FollowUp()
	r.submit(r.open(r.w, "next", false, fixture.Files{"b": "b\n"}), 1, changeset.Landed)
	r.crash()
	d, err := r.w.Finish(t.Context(), true)
	r.equal([]any{d.Files, err}, []any{[]changeset.FileChange{addedB}, nil})
}

func TestEditsDuringAPauseAreTheUsers(t *testing.T) {
	r := newRig(t)
	l, err := r.open(r.w, "w", false, fixture.Files{"a": "x\n"}).Pause()
	r.equal([]any{l.Outcome, err}, []any{changeset.Shelved, nil})
	fixture.Write(t, r.dir, fixture.Files{"b": "user\n"})
	r.crash()
	changes, err := r.open(r.w, "w", true, nil).Changes(t.Context())
	r.equal([]any{changes, err}, []any{[]changeset.FileChange{editedA}, nil})
}

func TestADeadNestedWriterIsChargedWithItsOwner(t *testing.T) {
	r := newRig(t)
	r.open(r.open(r.w, "w", false, fixture.Files{"a": "x\n"}).Nested(), "w.1", false, fixture.Files{"b": "b\n"})
	r.crash()
	s := r.open(r.w, "w", true, nil)
	child := r.open(s.Nested(), "w.1", true, nil)
	r.equal(r.submit(child, 1, changeset.Landed).Files, []changeset.FileChange{addedB})
	r.equal(child.Close(), nil)
	r.equal(r.submit(s, 1, changeset.Landed).Files, []changeset.FileChange{editedA, addedB})
}

func TestAWriterThatGoesFirstIsNotBlamedForAnInterruptedOne(t *testing.T) {
	r := newRig(t)
	r.open(r.w, "w", false, fixture.Files{"a": "bad\n"})
	r.crash()
	l := r.submit(r.open(r.w, "other", false, fixture.Files{"b": "b\n"}), 1, changeset.Landed)
	r.equal([]any{l.Files, l.Verify}, []any{[]changeset.FileChange{addedB}, changeset.VerifyNone})
}

func TestAFallbackStaysFallen(t *testing.T) {
	r := newRig(t)
	r.open(r.w, "w", false, fixture.Files{"a": "x\n"})
	r.crash()
	f := &workspace.Fallback{Preferred: New(r.dir, t.TempDir(), verify.Verifier{}), Otherwise: r.w, Usable: func() bool { return true }}
	r.equal(r.submit(r.open(f, "w", true, nil), 1, changeset.Landed).Files, []changeset.FileChange{editedA})
}

func TestALogThatCannotBeReadIsRefused(t *testing.T) {
	r := newRig(t)
	for log, want := range map[string]string{`{"version":2}`: "newer muster", "{\"version\":1}\nx": "damaged in line 2"} {
		r.equal(os.WriteFile(filepath.Join(r.scratch, LogFile), []byte(log+"\n"), 0o600), nil)
		r.crash()
		_, err := r.w.Settle(t.Context())
		fixture.Contains(t, err.Error(), want)
	}
}
