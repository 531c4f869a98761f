//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestAFollowUpKnowsThatAnUndoWasTakenBack(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Write("a.txt", "a\n")), s.Say("written"), s.Say("UNCHANGED: noted")}}.Play)
	p := command(t, server, nil, "run", "--agent", "code", "GO").exits(0)
	p.then("apply").exits(0)
	fixture.Contains(t, p.then("undo").exits(0).stdout.String(), "undid run ")
	fixture.Contains(t, p.then("apply").exits(0).stdout.String(), "applied run ")
	p.then("apply").exits(0)
	p.then("resume", "And now?").exits(0)

	heard := fmt.Sprint(server.Requests()[2].Messages)
	_, afterUndo, _ := strings.Cut(heard, "I undid")
	fixture.Contains(t, afterUndo, "applied your change to a.txt", "And now?")
	if n := strings.Count(heard, "applied your change"); n != 1 {
		t.Errorf("told of %d applies, want only the one that changed the files", n)
	}
}
