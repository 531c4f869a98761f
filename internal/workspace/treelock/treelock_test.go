package treelock

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestATreeExcludesThoseInsideAndAroundIt(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{"held/inner/f": "", "beside/f": ""})
	release, err := Try(filepath.Join(dir, "held"))
	if err != nil {
		t.Fatal(err)
	}
	for other, want := range map[string]error{".": ErrBusy, "held": ErrBusy, "held/inner": ErrBusy, "beside": nil} {
		unlock, err := Try(filepath.Join(dir, other))
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", other, err, want)
		}
		if err == nil {
			unlock()
		}
	}

	giveUp := make(chan struct{})
	_, err = Waiter{GiveUp: giveUp, Notify: func(string) { close(giveUp) }}.Lock(dir)
	if !errors.Is(err, ErrBusy) {
		t.Errorf("a wait that was given up ended with %v", err)
	}
	release()
	unlock, err := Try(dir)
	if err != nil {
		t.Fatal(err)
	}
	unlock()
}
