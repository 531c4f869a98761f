package slots_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/workspace/slots"
)

func TestAMarkLastsAsLongAsItsOwner(t *testing.T) {
	root, owner := t.TempDir(), t.TempDir()
	slot, err := slots.Acquire(root)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(slot.Mark(owner), slot.Note("a\nb"), slot.Release()); err != nil {
		t.Fatal(err)
	}
	if n, _, err := slots.Remove(root, 0, 0); n != 0 || err != nil {
		t.Errorf("removed %d reserved slots: %v", n, err)
	}
	var notes []string
	err = slots.Reclaim(t.Context(), root, owner, func(_ *slots.Slot, found []string) error { notes = found; return nil })
	if err != nil || !slices.Equal(notes, []string{"a\nb"}) {
		t.Errorf("notes %q: %v", notes, err)
	}
	if err := os.Remove(owner); err != nil {
		t.Fatal(err)
	}
	if n, _, err := slots.Remove(root, 0, 0); n != 1 || err != nil {
		t.Errorf("removed %d slots without an owner: %v", n, err)
	}
}

func TestANewerMarkIsRefused(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "0.mark"), []byte(`{"version":2,"owner":"run"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := slots.Reclaim(t.Context(), root, filepath.Join(root, "run"), nil); err == nil || !strings.Contains(err.Error(), "newer muster") {
		t.Errorf("got %v", err)
	}
}
