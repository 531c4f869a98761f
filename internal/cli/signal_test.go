//go:build unix

package cli

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestASignalAfterTheEchoIsFatal(t *testing.T) {
	if aborts := abortsForTwoSignals(t, 3*echoTime); aborts != 1 {
		t.Errorf("%d aborts, want 1", aborts)
	}
}

func TestTheEchoOfASignalIsNotFatal(t *testing.T) {
	if aborts := abortsForTwoSignals(t, echoTime); aborts != 0 {
		t.Errorf("%d aborts, want 0", aborts)
	}
}

// abortsForTwoSignals sends this process two real signals, which a fake clock puts gap apart.
func abortsForTwoSignals(t *testing.T, gap time.Duration) int {
	clock := time.Unix(0, 0)
	seen := make(chan struct{}, 2)
	now := func() time.Time {
		clock = clock.Add(gap)
		seen <- struct{}{}
		return clock
	}
	aborts := 0
	stop := onFatalSignal(now, func(syscall.Signal) { aborts++ })
	defer stop()
	for range 2 {
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		fixture.Await(t, seen)
	}
	stop()
	return aborts
}
