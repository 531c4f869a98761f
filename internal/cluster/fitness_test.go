package cluster

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestOnlyWorkThatBeganAfterAWorkerLeftIsItsSecondLook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		n := &Node{Log: zerolog.New(&log)}
		outage := errors.New("the provider is down")
		var d duty
		began := time.Now()
		_ = n.leave(d, began, outage)

		time.Sleep(time.Minute)
		if n.leave(d, began, outage).Lasting || n.fitness.refusal(d) != nil {
			t.Error("a slot that met the same outage has cost the worker its second look")
		}
		if !n.leave(d, time.Now(), outage).Lasting || !n.leave(d, began, outage).Lasting || n.fitness.refusal(d) == nil {
			t.Error("the worker stays after a second look that failed")
		}
		n.prove(d)
		if n.fitness.refusal(d) != nil {
			t.Error("the worker stays out after a success")
		}
		fixture.Contains(t, log.String(), "leaving the batch", "next try in 5m", "back in the batch")
	})
}
