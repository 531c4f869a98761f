//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestItemsThatAddALineToOneFileNeedOneRepairEach(t *testing.T) {
	t.Parallel()
	names := strings.Fields("one two three four five six")
	for attributes, most := range map[string]int{"": 4, "list merge=union": 2} {
		t.Run(attributes, func(t *testing.T) {
			t.Parallel()
			files := fixture.Files{"list": "start\n", "items": strings.Join(names, "\n"), ".gitattributes": attributes}
			r := newRig(t, files, func(request *s.Request) s.Reply {
				switch {
				case request.Last().Role == "tool":
					return s.Say("done")
				case request.Turn() == 0:
					return s.Use(s.Bash("echo " + itemOf(request) + " >>list"))
				}
				return s.Use(s.Bash("grep -v '^[<=>]' list >new; mv new list"))
			})
			r.worker(t.TempDir(), "--yes")
			r.do("batch", prompt, "--items", "items").exits(0)
			fixture.Contains(t, fixture.Read(r.project, "list"), names...)
			for _, name := range names {
				if got := len(r.model.Of("Update " + name)); got == 0 || got > most {
					t.Errorf("%s took %d requests, want at most %d", name, got, most)
				}
			}
		})
	}
}
