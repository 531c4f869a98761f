package isolated

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/delivery"
)

func (r *rig) undo() {
	r.change(func(c *delivery.Change) error { _, err := c.Undo(r.Context()); return err })
}

func (r *rig) apply() {
	r.change(func(c *delivery.Change) error {
		_, err := c.Deliver(r.Context(), delivery.Target{}, c.Record().Tip, r.cfg.Notify)
		return err
	})
}

// unrecord leaves the record as a crash in the middle of a delivery does.
func (r *rig) unrecord(edit func(*delivery.Record)) {
	r.change(func(c *delivery.Change) error {
		return c.Update(func(record *delivery.Record) { record.Delivered, record.To = "", ""; edit(record) })
	})
}

func TestADeliveryIsCompletedButNotRepeated(t *testing.T) {
	r := newRig(t, "")
	r.land("w", files{"a": "x\n", "b": "y\n"})
	r.finish()
	r.unrecord(func(r *delivery.Record) { r.Receipts, r.Writes[0].Pending, r.Writes[0].Whole = nil, true, false })
	fixture.Write(t, r.cfg.Run.Project, files{"b": "b\n"})
	r.equal(r.finish()+r.user("b"), "[a b]y\n")
	r.undo()
	r.equal(r.finish()+r.user("a")+r.user("b"), "[a b]a\nb\n")
	r.apply()
	r.equal(r.user("a"), "x\n")
}

func TestApplyBetweenTheStopAndTheResume(t *testing.T) {
	r := newRig(t, "")
	r.land("one", files{"a": "1\n", "b": "1\n"})
	r.crash()
	r.apply()
	fixture.Write(t, r.cfg.Run.Project, files{"b": "user\n"})
	r.land("two", files{"a": "2\n"})
	r.equal(r.finish()+r.user("a")+r.user("b"), "[a b]2\nuser\n")
}

func TestAFollowUpStartsFromTheUsersFiles(t *testing.T) {
	r := newRig(t, "")
	r.land("one", files{"a": "1\n"})
	r.finish()
	r.followUp()
	r.equal(r.finish(), "[]")
	r.followUp()
	r.settle()
	r.crash() // the next process is not told that it follows up
	fixture.Write(t, r.cfg.Run.Project, files{"notes": "user\n"})
	r.equal(fixture.Read(r.start("two", nil).Dir(), "notes"), "user\n")
	r.followUp()
	r.land("two", files{"b": "2\n"})
	r.equal([]any{r.finish(), len(r.record().Rounds())}, []any{"[b]", 2})
	r.undo()
	r.equal(r.user("a")+r.user("b")+r.user("notes"), "a\nb\nuser\n")
}

func TestTheRunsOwnBranchMoves(t *testing.T) {
	r := newRig(t, "")
	r.cfg.Target.Branch = "work"
	r.crash()
	git := func(args ...string) string { return fixture.Git(t, r.cfg.Run.Project, args...) }
	r.land("one", files{"a": "1\n"})
	r.finish()
	first := git("rev-parse", "work")
	r.unrecord(func(r *delivery.Record) { r.Receipts["branch work"] = delivery.Receipt{Next: first} })
	r.must(r.cfg.Target.CheckFor(t.Context(), r.cfg.State, r.cfg.Run, r.cfg.Env))
	r.equal(r.finish()+git("rev-parse", "work"), "[a]"+first)

	r.followUp()
	r.land("two", files{"b": "2\n"})
	r.equal(r.finish()+git("rev-parse", "work~"), "[a b]"+first)

	git("branch", "-f", "work", "main")
	r.followUp()
	r.land("three", files{"b": "3\n"})
	r.settle()
	_, err := r.w.Finish(t.Context(), true)
	fixture.Contains(t, err.Error(), "no longer where muster left it")
}
