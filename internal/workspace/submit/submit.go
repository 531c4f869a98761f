// Package submit decides what becomes of a submitted change. The rules are the same for every workspace,
// which only measures, holds, lands and records the change.
package submit

import (
	"context"

	"github.com/muster/muster/changeset"
)

// Change is one writer's change, as its workspace presents it to [Decide].
type Change interface {
	// Measure describes the change as it is now.
	Measure(ctx context.Context) (Measurement, error)
	// Hold keeps the change, unverified, for its dependents. l is the measured landing,
	// which comes back with the outcome Held or Returned.
	Hold(ctx context.Context, l changeset.Landing) (changeset.Landing, error)
	// Land offers the change for verification. l is the measured landing, which comes back with
	// the outcome Landed or Returned. lastTry says that no repair would follow a return.
	Land(ctx context.Context, l changeset.Landing, lastTry bool) (changeset.Landing, error)
	// Record stores l as the answer to the submission, and returns it with what the workspace has to add.
	Record(ctx context.Context, l changeset.Landing) (changeset.Landing, error)
	// Repeat is called in place of the other methods when the submission has been answered before.
	Repeat() error
}

// Measurement is what a workspace knows of a change before it is judged.
type Measurement struct {
	Files []changeset.FileChange
	// Note goes into the answer.
	Note string
	// Unrepaired says that the change was returned to its author, who has changed nothing since.
	Unrepaired bool
	// HasEarlierVersion says that the change was returned, and that the workspace still has it as it was then.
	HasEarlierVersion bool
}

// Answer is what became of a writer's latest decided submission. It is zero before the first.
type Answer struct {
	Seq     int
	Landing changeset.Landing
}

// Decide answers the submission of c. After an error no answer has been recorded, so the same submission can be made again.
func Decide(ctx context.Context, sub changeset.Submission, latest Answer, c Change) (changeset.Landing, error) {
	if sub.Seq > 0 && sub.Seq == latest.Seq {
		return latest.Landing, c.Repeat()
	}
	// What an interrupted writer did must still be measured and saved.
	uncancelled := context.WithoutCancel(ctx)
	m, err := c.Measure(uncancelled)
	if err != nil {
		return changeset.Landing{}, err
	}

	lastTry := sub.Final || m.Unrepaired
	l := changeset.Landing{Files: m.Files, Verify: changeset.VerifyNone, Note: m.Note}
	switch {
	case m.isEmpty(sub.Intent):
		l.Outcome = changeset.Empty
	case sub.Intent == changeset.Shelve:
		l.Outcome = changeset.Shelved
	case sub.Intent == changeset.Hold:
		l, err = c.Hold(ctx, l)
	default:
		l, err = c.Land(ctx, l, lastTry)
	}
	if err != nil {
		return changeset.Landing{}, err
	}
	if l.Outcome == changeset.Returned && lastTry && !l.Discarded {
		l.Outcome = changeset.Rejected
	}
	return c.Record(uncancelled, l)
}

// isEmpty reports whether there is nothing to keep or to judge. A returned change that now has no files
// is empty only if its author took it back and finished. Otherwise its earlier version must not be lost.
func (m Measurement) isEmpty(intent changeset.Intent) bool {
	abandoned := m.Unrepaired || intent == changeset.Shelve
	keepsEarlierVersion := m.HasEarlierVersion && abandoned
	return len(m.Files) == 0 && !keepsEarlierVersion
}
