package app_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestAnOldFailureReturnsOnlyWithANewChange(t *testing.T) {
	for name, yaml := range map[string]string{
		"at the end": "verify: {command: '! test -f a', when: end}",
		"in place":   "verify: {command: '! test -f a', when: end}\nworkspace: {mode: inplace}",
		"always":     "verify: {command: 'test -f never', always: true}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := (&trial{rewrites: true, opts: app.Options{Chat: true}, yaml: yaml, script: func(r *s.Request) s.Reply {
				file, isWorker := strings.CutPrefix(r.Task(), "WRITE ")
				switch {
				case isWorker && r.Turn() == 0:
					return s.Use(s.Write(file, "1"))
				case r.Turn() == 0:
					return s.Use(s.Task("code", "WRITE a"))
				case r.Last().Text == "more":
					return s.Use(s.Task("code", "WRITE b"))
				}
				return s.Say("that is all")
			}}).run(t)
			for _, question := range []string{"why?", "really?"} {
				before := len(tr.server.Requests())
				tr.resume("", question)
				if n := len(tr.server.Requests()) - before; n != 1 {
					t.Errorf("%q took %d requests", question, n)
				}
			}
			tr.resume("", "more")
			requests := tr.server.Of("GO")
			if last := requests[len(requests)-1].Last().Text; !strings.Contains(last, "not done until this passes") {
				t.Errorf("after a new change, the planner last heard %q", last)
			}
		})
	}
}
