package app_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestDiffShowsAWorkersChangeSoFar(t *testing.T) {
	const secret = "sk-live-4f9a8b7c6d5e4f3a2b1c"
	const want = "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n" +
		"diff --git a/gone.txt b/gone.txt\ndeleted file mode 100644\n--- a/gone.txt\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-gone\n"
	for _, mode := range []string{"isolated", "inplace"} {
		t.Run(mode, func(t *testing.T) {
			tr := new(supervised)
			tr.yaml = "workspace: {mode: " + mode + "}"
			tr.files = fixture.Files{"a.txt": "one\ntwo\n", "gone.txt": "gone\n", ".env": "API_KEY=" + secret + "\n"}
			var watching sync.WaitGroup
			defer watching.Wait()
			command := "printf 'one\\n2\\n' > a.txt; rm gone.txt; echo A=b > new.env; echo " + secret[:9] + "''" + secret[9:] + " > z.txt"
			tr.play(t, s.Parts{
				"GO":   {s.Use(s.Task("code", "EDIT")), s.Say("done")},
				"EDIT": {s.Use(s.Tool("bash", s.Args{"command": command})), s.Say("edited")},
			}, map[string]func(*s.Request){
				"EDIT/0": func(*s.Request) {
					watching.Go(func() { // until the worker has ended
						for {
							if _, err := tr.session.Diff(t.Context(), "code-1-1"); err != nil {
								return
							}
						}
					})
				},
				"EDIT/1": func(r *s.Request) {
					patch, err := tr.session.Diff(r.Context(), "code-1-1")
					first, last, found := strings.Cut(patch, "diff --git a/z.txt")
					if diff := cmp.Diff(want, first); diff != "" || err != nil || !found || strings.Contains(last, secret) {
						t.Errorf("%v\n%s\n%s", err, diff, last)
					}
					if _, err := tr.session.Diff(r.Context(), "nobody"); err == nil {
						t.Error("an unknown agent has a diff")
					}
				},
			})
			tr.wantAgents("main:done code-1-1:done")
			tr.wantFile("a.txt", "one\n2\n")
		})
	}
}
