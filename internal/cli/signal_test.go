//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestASignalAfterTheEchoIsFatal(t *testing.T) {
	seen, aborted := make(chan os.Signal, 1), make(chan syscall.Signal, 2)
	signal.Notify(seen, syscall.SIGTERM)
	defer signal.Stop(seen)
	stop := onFatalSignal(func(s syscall.Signal) { aborted <- s })
	defer stop()
	for range 2 {
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		fixture.Await(t, seen)
		time.Sleep(3 * echoTime)
	}
	if stop(); len(aborted) != 1 {
		t.Errorf("%d aborts, want 1", len(aborted))
	}
}
