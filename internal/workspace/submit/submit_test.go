package submit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/changeset"
)

// stub is a change that lists the calls it gets.
type stub struct {
	measurement Measurement
	// refused makes Hold and Land return the change, and err makes them fail.
	refused bool
	err     error
	calls   []string
}

func (s *stub) Measure(ctx context.Context) (Measurement, error) {
	s.calls = append(s.calls, "measure")
	return s.measurement, ctx.Err()
}

func (s *stub) Hold(_ context.Context, l changeset.Landing) (changeset.Landing, error) {
	s.calls = append(s.calls, "hold")
	return s.answer(l, changeset.Held)
}

func (s *stub) Land(_ context.Context, l changeset.Landing, lastTry bool) (changeset.Landing, error) {
	s.calls = append(s.calls, fmt.Sprintf("land(last=%t)", lastTry))
	return s.answer(l, changeset.Landed)
}

func (s *stub) answer(l changeset.Landing, accepted changeset.Outcome) (changeset.Landing, error) {
	l.Outcome = accepted
	if s.refused {
		l.Outcome = changeset.Returned
	}
	return l, s.err
}

func (s *stub) Record(ctx context.Context, l changeset.Landing) (changeset.Landing, error) {
	s.calls = append(s.calls, fmt.Sprintf("record(%s)", l.Outcome))
	return l, ctx.Err()
}

func (s *stub) Repeat() error {
	s.calls = append(s.calls, "repeat")
	return nil
}

var oneFile = []changeset.FileChange{{Path: "a", Kind: "modified"}}

func TestDecide(t *testing.T) {
	edited := Measurement{Files: oneFile}
	unrepaired := Measurement{Files: oneFile, Unrepaired: true}
	shelve := changeset.Submission{Intent: changeset.Shelve}
	hold := changeset.Submission{Intent: changeset.Hold}
	for name, c := range map[string]struct {
		sub    changeset.Submission
		change stub
		want   string
	}{
		"no files":           {want: "record(empty)"},
		"no files to shelve": {sub: shelve, want: "record(empty)"},
		"no files to hold":   {sub: hold, want: "record(empty)"},
		"shelved":            {sub: shelve, change: stub{measurement: edited}, want: "record(shelved)"},
		"shelved unrepaired": {sub: shelve, change: stub{measurement: unrepaired}, want: "record(shelved)"},
		"held":               {sub: hold, change: stub{measurement: edited}, want: "hold record(held)"},
		"not held":           {sub: hold, change: stub{measurement: edited, refused: true}, want: "hold record(returned)"},
		"not held again":     {sub: hold, change: stub{measurement: unrepaired, refused: true}, want: "hold record(rejected)"},
		"landed":             {change: stub{measurement: edited}, want: "land(last=false) record(landed)"},
		"returned":           {change: stub{measurement: edited, refused: true}, want: "land(last=false) record(returned)"},
		"unrepaired":         {change: stub{measurement: unrepaired, refused: true}, want: "land(last=true) record(rejected)"},
		"unrepaired passes":  {change: stub{measurement: unrepaired}, want: "land(last=true) record(landed)"},
		"last try": {
			sub:    changeset.Submission{Final: true},
			change: stub{measurement: edited, refused: true},
			want:   "land(last=true) record(rejected)",
		},
		"taken back": {
			change: stub{measurement: Measurement{HasEarlierVersion: true}},
			want:   "record(empty)",
		},
		"taken back and unfinished": {
			sub:    shelve,
			change: stub{measurement: Measurement{HasEarlierVersion: true}},
			want:   "record(shelved)",
		},
		"lost in a merge and unrepaired": {
			change: stub{measurement: Measurement{HasEarlierVersion: true, Unrepaired: true}, refused: true},
			want:   "land(last=true) record(rejected)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Decide(t.Context(), c.sub, Answer{}, &c.change); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff("measure "+c.want, strings.Join(c.change.calls, " ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnlyTheSameSubmissionGetsTheSameAnswer(t *testing.T) {
	latest := Answer{Seq: 2, Landing: changeset.Landing{Outcome: changeset.Returned, Feedback: "no"}}
	landed := changeset.Landing{Outcome: changeset.Landed, Files: oneFile, Verify: changeset.VerifyNone, Note: "noted"}
	for seq, want := range map[int][]any{
		2: {latest.Landing, "repeat", nil},
		3: {landed, "measure", nil},
	} {
		change := &stub{measurement: Measurement{Files: oneFile, Note: "noted"}}
		got, err := Decide(t.Context(), changeset.Submission{Seq: seq, Final: true}, latest, change)
		if diff := cmp.Diff(want, []any{got, change.calls[0], err}); diff != "" {
			t.Errorf("submission %d: %s", seq, diff)
		}
	}
}

func TestAPendingSubmissionIsNotRecorded(t *testing.T) {
	change := &stub{measurement: Measurement{Files: oneFile}, err: changeset.ErrPending}
	_, err := Decide(t.Context(), changeset.Submission{Seq: 1}, Answer{}, change)
	if !errors.Is(err, changeset.ErrPending) || len(change.calls) != 2 {
		t.Errorf("got %v after %v", err, change.calls)
	}
}

func TestAnInterruptedWritersChangeIsStillShelved(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	change := &stub{measurement: Measurement{Files: oneFile}}
	got, err := Decide(ctx, changeset.Submission{Intent: changeset.Shelve}, Answer{}, change)
	if err != nil || got.Outcome != changeset.Shelved {
		t.Errorf("got %+v, %v", got, err)
	}
}
