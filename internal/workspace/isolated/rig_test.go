package isolated

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/verify"
)

type files = fixture.Files

// rig is one run, whose process can die and come back.
type rig struct {
	*testing.T
	cfg   Config
	w     *Workspace
	slots []*slot
}

func newRig(t *testing.T, command string) *rig {
	t.Parallel()
	state := runs.State(fixture.Dir(t, nil))
	run, release, err := state.Create(fixture.Repo(t, files{"a": "a\n", "b": "b\n"}))
	r := &rig{T: t, cfg: Config{State: state, Run: run, Env: fixture.Env(t.TempDir()), Writers: 4,
		Verifier: verify.Verifier{Command: command, SpillDir: t.TempDir()}, Notify: func(string) {}}}
	r.must(err)
	r.w = New(t.Context(), r.cfg)
	t.Cleanup(func() { r.crash(); r.must(release()) })
	return r
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(got, want any) {
	if r.Helper(); !reflect.DeepEqual(got, want) {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

// crash releases only what the end of a process does, and makes a new workspace.
func (r *rig) crash() {
	r.w.cancel()
	r.w.background.Wait()
	for _, s := range r.slots {
		r.must(s.releaseCheckout())
	}
	r.must(r.w.releaseVerifiers())
	r.must(r.w.view.checkout.release())
	if r.w.Change != nil {
		r.must(r.w.Close())
	}
	r.w, r.slots = New(context.Background(), r.cfg), nil
}

func (r *rig) open(c changeset.Claim, edits files) changeset.Slot {
	r.Helper()
	c.Writes = true
	s := r.w.Claim(c)
	r.slots = append(r.slots, s.(*slot))
	r.must(s.Open(r.Context()))
	fixture.Write(r, s.Dir(), edits)
	return s
}

func (r *rig) start(agent string, edits files) changeset.Slot {
	r.Helper()
	return r.open(changeset.Claim{Agent: agent}, edits)
}

// resume crashes, and takes up the task of the agent w.
func (r *rig) resume(edits files) changeset.Slot {
	r.Helper()
	r.crash()
	return r.open(changeset.Claim{Agent: "w", Resumed: true}, edits)
}

func (r *rig) submit(s changeset.Slot, sub changeset.Submission, want changeset.Outcome) changeset.Landing {
	r.Helper()
	l, err := s.Submit(r.Context(), sub)
	r.must(err)
	r.equal(l.Outcome, want)
	return l
}

func (r *rig) land(agent string, edits files) {
	r.Helper()
	s := r.start(agent, edits)
	r.submit(s, changeset.Submission{Seq: 1, Title: agent}, changeset.Landed)
	r.must(s.Close())
}

func (r *rig) settle() changeset.Landing {
	r.Helper()
	l, err := r.w.Settle(r.Context())
	r.must(err)
	return l
}

// finish delivers, ends the process, and returns the paths that were reported.
func (r *rig) finish() string {
	r.Helper()
	r.settle()
	d, err := r.w.Finish(r.Context(), true)
	r.must(err)
	r.equal(d.Problem, "")
	r.crash()
	return paths(d.Files)
}

func (r *rig) followUp() {
	r.cfg.FollowUp = true
	r.crash()
	r.cfg.FollowUp = false
}

// change does what a command such as muster apply does.
func (r *rig) change(work func(*delivery.Change) error) {
	r.Helper()
	c, err := delivery.Open(r.Context(), r.cfg.State, r.cfg.Run, r.cfg.Env)
	r.must(err)
	r.must(work(c))
	r.must(c.Close())
}

func (r *rig) record() delivery.Record {
	r.Helper()
	record, err := delivery.Load(r.cfg.Run)
	r.must(err)
	return record
}

func (r *rig) user(name string) string { return fixture.Read(r.cfg.Run.Project, name) }

func (r *rig) marks() int {
	marks, err := filepath.Glob(filepath.Join(r.cfg.State.Project(r.cfg.Run.Project).Slots(), "*.mark"))
	r.must(err)
	return len(marks)
}

func paths(changes []changeset.FileChange) string {
	var names []string
	for _, c := range changes {
		names = append(names, c.Path)
	}
	return fmt.Sprint(names)
}
