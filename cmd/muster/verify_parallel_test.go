//go:build unix

package main

import (
	"fmt"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestSeveralVerificationsRunAtOnceOnlyIfAsked(t *testing.T) {
	t.Parallel()
	for _, parallel := range []int{1, 3} {
		marks := t.TempDir()
		// Each run notes whether another is under way. It takes long enough for the other items to queue up.
		check := fmt.Sprintf(`if mkdir %[1]s/busy; then sleep 1; rmdir %[1]s/busy; else touch %[1]s/overlap; fi; ! grep -r --exclude-dir=.git ^bad .`, marks)
		together := fmt.Sprintf(`mkdir -p %[1]s/at/{item}; until [ $(ls %[1]s/at | wc -l) -eq 7 ]; do sleep 0.05; done; `, marks)
		files := oldFiles("a", "b", "bad", "c", "d", "e", "f")
		p := command(t, fixture.Server(t, s.Parts{}.Play), files, "batch", "--grep", "^old", "--exec", together+codemod, "--parallel", "7", "--verify", check, "--output", "json")
		p.settings(fmt.Sprintf("{sandbox: {writable: [%s]}, verify: {parallel: %d}}", marks, parallel))
		p.exits(1).wantItems("a:done b:done bad:failed c:done d:done e:done f:done")
		p.wantFiles(fixture.Files{"a": "new a\n", "bad": "old \n", "f": "new f\n"})
		if overlapped := fixture.Read(marks, "overlap") == ""; overlapped != (parallel > 1) {
			t.Errorf("with verify.parallel %d, an overlap is %v", parallel, overlapped)
		}
	}
}
