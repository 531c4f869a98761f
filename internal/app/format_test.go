package app_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/oldrun"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// resumeFormat1 continues a run that a release with format 1 left. The archives are never written again.
func resumeFormat1(t *testing.T, name string, script s.Script) *trial {
	t.Helper()
	tr := &trial{t: t, task: "GO", home: t.TempDir(), server: fixture.Server(t, script)}
	tr.dir = oldrun.Unpack(t, "testdata/format1/"+name+".zip", tr.home)
	m := tr.open(func(opts app.Options) (*app.Session, error) { return app.Reopen(opts, "") })
	tr.result = m.Resume(t.Context(), "")
	return tr
}

// The planner had heard "use tabs", and "keep it short" was still waiting for it.
func TestFormat1PendingSteeringArrivesOnce(t *testing.T) {
	tr := resumeFormat1(t, "steering", func(*s.Request) s.Reply { return s.Say("the answer") })
	tr.want("done none [1:done] []")
	if n := len(tr.server.Of("GO")); n > 2 {
		t.Errorf("the planner made %d requests, and needs one for the message and one for the report", n)
	}
	for _, message := range []string{"use tabs", "keep it short"} {
		if n := strings.Count(tr.heard("GO"), message); n != 1 {
			t.Errorf("the planner heard %q %d times", message, n)
		}
	}
}

// The worker had written a.txt, was told to wrap up, and answered that b.txt is left.
func TestFormat1WrapUpGoesOnWithALargerBudget(t *testing.T) {
	tr := resumeFormat1(t, "wrapup", inOrder(s.Use(s.Write("b.txt", "b\n")), s.Say("wrote b.txt"), s.Say("done")))
	tr.want("done none [1:done] [a.txt b.txt]")
	fixture.Contains(t, tr.server.Requests()[0].Last().Text, "has been raised")
}

// a.txt had landed, b.txt was written but not handed in, and c.txt had not begun.
func TestFormat1BatchDoesWhatIsLeft(t *testing.T) {
	parts := s.Parts{"Write b.txt": writes("b.txt", "written twice\n"), "Write c.txt": writes("c.txt", "c.txt\n")}
	tr := resumeFormat1(t, "batch", parts.Play)
	tr.want("done none [] [a.txt b.txt c.txt]")
	tr.wantFile("b.txt", "b.txt\n")
	tr.wantRequests("Write a.txt", 0)
}
