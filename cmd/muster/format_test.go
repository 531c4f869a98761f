//go:build unix

package main

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/oldrun"
)

// Each archive holds a run of crashParts that was killed with one change held and another half made.
// They are never written again: every release must resume them.
func TestFormat1StillResumes(t *testing.T) {
	for _, mode := range []string{"isolated", "inplace"} {
		v := newVictim(t, "")
		v.first.Dir = oldrun.Unpack(t, "testdata/format1/"+mode+".zip", v.first.home())
		v.takeStock()
		v.wantWhole(v.first.then("resume", "--output", "json").exits(0).object())
	}
}

// The run delivered a.txt and muster.yaml to the working tree.
func TestFormat1FinishedRunIsShownAndUndone(t *testing.T) {
	v := newVictim(t, "")
	v.first.Dir = oldrun.Unpack(t, "testdata/format1/finished.zip", v.first.home())
	shown := v.first.then("show").exits(0)
	fixture.Contains(t, shown.stdout.String(), "both are written", "a.txt")

	v.first.then("undo").exits(0)
	for name, want := range map[string]string{"a.txt": "<missing>", "muster.yaml": "<missing>", "keep.txt": "k\n"} {
		if got := fixture.Read(v.first.Dir, name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}
