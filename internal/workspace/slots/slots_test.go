package slots_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/slots"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func acquire(t *testing.T, root, want string) *slots.Slot {
	t.Helper()
	slot, err := slots.Acquire(root)
	must(t, err)
	t.Cleanup(func() { must(t, slot.Release()) })
	if slot.Path != filepath.Join(root, want) {
		t.Fatalf("got %s, want slot %s", slot.Path, want)
	}
	return slot
}

func TestLowestFreeSlotKeepsItsContents(t *testing.T) {
	root := filepath.Join(t.TempDir(), "new")
	first := acquire(t, root, "0")
	acquire(t, root, "1")
	fixture.Write(t, first.Path, fixture.Files{"a": "warm"})
	must(t, first.Release())
	if got := fixture.Read(acquire(t, root, "0").Path, "a"); got != "warm" {
		t.Errorf("a = %q", got)
	}
	must(t, first.Release()) // must not free the next holder's
	acquire(t, root, "2")
}

func TestRemove(t *testing.T) {
	root := fixture.Dir(t, fixture.Files{"7.trash/a": "1", "notes/a": "kept"})
	var all []*slots.Slot
	for _, n := range []string{"0", "1", "2", "3", "4"} {
		all = append(all, acquire(t, root, n))
		fixture.Write(t, filepath.Join(root, n), fixture.Files{"sub/a": "ten bytes!"})
	}
	for _, n := range []int{0, 1, 3} {
		must(t, all[n].Release())
	}
	must(t, os.Chmod(filepath.Join(root, "1", "sub"), 0o500))
	old := time.Now().Add(-2 * time.Hour)
	for _, lock := range []string{"1.lock", "2.lock"} {
		must(t, os.Chtimes(filepath.Join(root, lock), old, old))
	}
	if removed, bytes, err := slots.Remove(root, time.Hour, 3); removed != 2 || bytes != 21 || err != nil {
		t.Errorf("Remove = %d, %d, %v", removed, bytes, err)
	}
	for name, want := range map[string]bool{"0": true, "1": false, "2": true, "3": false, "4": true, "7.trash": false, "notes": true} {
		if _, err := os.Stat(filepath.Join(root, name)); (err == nil) != want {
			t.Errorf("%s exists: %v", name, !want)
		}
	}
	if removed, _, err := slots.Remove(filepath.Join(root, "missing"), 0, 0); removed != 0 || err != nil {
		t.Errorf("Remove of a missing root = %d, %v", removed, err)
	}
}

func TestRemoveAllFollowsNoLinks(t *testing.T) {
	outside, dir := fixture.Dir(t, fixture.Files{"a": "kept"}), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(dir, "link")); err != nil {
		t.Skip(err)
	}
	if bytes, err := slots.RemoveAll(dir); bytes != 0 || err != nil || fixture.Read(outside, "a") != "kept" {
		t.Errorf("RemoveAll = %d, %v", bytes, err)
	}
}

func TestHoldersAreAloneDespiteRemove(t *testing.T) {
	root := t.TempDir()
	use := func() error {
		slot, err := slots.Acquire(root)
		if err != nil {
			return err
		}
		// Mkdir fails for a second holder, and the last step if the slot was deleted.
		mine := filepath.Join(slot.Path, "mine")
		if err := os.Mkdir(mine, 0o700); err != nil {
			return err
		}
		if _, _, err := slots.Remove(root, 0, 0); err != nil {
			return err
		}
		if err := os.Remove(mine); err != nil {
			return err
		}
		return slot.Release()
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 30 {
				if err := use(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}
