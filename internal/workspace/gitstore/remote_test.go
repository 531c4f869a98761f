package gitstore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAPushDoesNotResendTheHistoryOfARefThatOthersHaveMoved(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	env := fixture.Env(t.TempDir())
	bare := t.TempDir()
	fixture.Git(t, bare, "init", "-q", "--bare")
	fixture.Git(t, bare, "config", "receive.unpackLimit", "1") // so that each push stays a pack, whose objects are counted
	store, err := Open(t.Context(), Options{Project: t.TempDir(), Dir: t.TempDir(), Env: env})
	check(err)
	t.Cleanup(store.Close)
	remote, err := store.Remote(t.Context(), bare, "refs/x/", env)
	check(err)
	t.Cleanup(remote.Close)

	const history = 10
	var tip string
	for i := range history {
		tip, err = store.CommitData(fmt.Append(nil, i), tip)
		check(err)
	}
	check(remote.Push(t.Context(), Move{Name: "tip", New: tip}))
	fixture.Git(t, bare, "update-ref", "refs/x/tip", fixture.Git(t, bare, "commit-tree", "-p", tip, "-m", "Move on", tip+"^{tree}"))
	next, err := store.CommitData([]byte("next"), tip)
	check(err)
	check(remote.Push(t.Context(), Move{Name: "next", New: next}))

	// Each commit has a tree and a blob.
	if counts := fixture.Git(t, bare, "count-objects", "-v"); !strings.Contains(counts, fmt.Sprintf("in-pack: %d\n", 3*(history+1))) {
		t.Errorf("the remote has:\n%s", counts)
	}
}
