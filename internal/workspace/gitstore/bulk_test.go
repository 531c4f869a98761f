package gitstore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestBulkIsWhatTheCapsLeaveOut(t *testing.T) {
	for _, bulk := range []string{"data/%d.json", "%d.json", "src/%d.json", "src/data/%d.js", "packages/p%d/index.js", "new/data/p%d/index.js"} {
		t.Run(bulk, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, fixture.Repo(t, files{"src/old.js": "1"}))
			r.untracked.files = 10
			r.checkout(r.start.Commit)
			edits := files{"index.js": "i", "new/app/deep/main.js": "m", "src/deep/er/a.js": "a", "src/index.js": "s"}
			for i := range 30 {
				edits[fmt.Sprintf(bulk, i)] = "bulk"
			}
			edit(t, r.work, edits)
			c := r.collect(r.start.Commit)
			changed, err := r.ChangedPaths(t.Context(), r.start.Commit, c.Commit)
			check(t, err)
			equal(t, strings.Join(changed, " "), "index.js new/app/deep/main.js src/deep/er/a.js src/index.js")
			equal(t, len(c.Left), 30)
		})
	}
}
