package gitstore

import (
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAnIndexInMemoryHidesNothingThatFollowsItsCollection(t *testing.T) {
	t.Parallel()
	// other is the same store, as another process has it.
	other := func(r *rig) *rig {
		state := filepath.Dir(r.work)
		s, err := Open(r.t.Context(), Options{Project: r.top, Dir: filepath.Join(state, "store"), Env: fixture.Env(state)})
		check(r.t, err)
		r.t.Cleanup(s.Close)
		return &rig{Store: s, t: r.t, work: r.work}
	}
	for name, afterwards := range map[string]func(r *rig){
		"nothing":      func(*rig) {},
		"another edit": func(r *rig) { r.shell("echo 111 >a; echo TWO >d/b") },
		"a new file":   func(r *rig) { r.shell("echo new >d/new") },
		"a removal":    func(r *rig) { r.shell("rm -r d") },
		"its index":    func(r *rig) { r.shell("git add a; ln .git/index ../twin") },
		"a kill":       func(r *rig) { r.Store = other(r).Store },
		"another process": func(r *rig) {
			o := other(r)
			o.checkout(r.start.Commit)
			o.shell("echo TEN >f/b")
			o.collect(r.start.Commit)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := watchedRig(t)
			r.shell("echo ONE >a")
			commit := r.collect(r.start.Commit).Commit
			sl := r.slot(r.work)
			if _, held := r.unsaved.Load(sl.dir); !held || exists(sl.collected) {
				t.Fatal("the index is not only in memory")
			}
			afterwards(r)
			for _, next := range []string{commit, r.start.Commit} {
				r.checkout(next)
				equal(t, onDisk(t, r.work), r.files(next))
				r.shell(`test -z "$(git status --porcelain)"`)
			}
		})
	}
}
