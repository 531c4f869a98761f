package flow

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"go.temporal.io/sdk/client"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestEveryWorkerIsCountedUntilItStops(t *testing.T) {
	const workers, slots = 8, 3
	e := dial(t)
	e.namespace = client.DefaultNamespace
	awaitSlots := func(want int) {
		fixture.Eventually(t, func() bool {
			got, err := e.countSlots(t.Context(), "census")
			return err == nil && got == want
		})
	}
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	for i := range workers {
		serving.Go(func() { _ = e.serve(ctx, "census", fmt.Sprint("w", i), &pretend{}, slots, true) })
	}
	awaitSlots(workers * slots)
	stop()
	awaitSlots(0)
}
