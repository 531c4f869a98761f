package app

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// takeOrders passes on what muster send and muster stop leave for a run, until done is called.
// The context that it returns also ends when the whole run is told to stop.
func (s *Session) takeOrders(ctx context.Context, run runs.Run) (_ context.Context, done func()) {
	ctx, stopRun := context.WithCancel(ctx)
	var taking sync.WaitGroup
	taking.Go(func() {
		poll := time.NewTicker(runs.OrderPoll)
		defer poll.Stop()
		for {
			select {
			case <-poll.C:
				s.takeWaitingOrders(run, stopRun)
			case <-ctx.Done():
				return
			}
		}
	})
	return ctx, func() {
		stopRun()
		taking.Wait()
	}
}

// dropOldStops removes the stops that were meant for an earlier process. The caller has just taken hold of the run.
func dropOldStops(run runs.Run) error {
	for _, order := range run.Orders() {
		if !stopsRun(order) {
			continue
		}
		if err := run.Answer(order, nil); err != nil {
			return err
		}
	}
	return nil
}

func stopsRun(o runs.Order) bool {
	return o.Stop && (o.Agent == "" || o.Agent == orchestrator.TopAgent)
}

func (s *Session) takeWaitingOrders(run runs.Run, stopRun func()) {
	listening := true // once false, later orders wait too, so that they stay in order
	for _, order := range run.Orders() {
		if stopsRun(order) {
			stopRun()
			s.answer(run, order, nil)
			return
		}
		if !listening {
			continue
		}
		err := s.Give(orchestrator.Order{Agent: order.Agent, Text: order.Text, Stop: order.Stop, Key: order.Key})
		listening = !errors.Is(err, orchestrator.ErrNotListening)
		if listening {
			s.answer(run, order, err)
		}
	}
}

func (s *Session) answer(run runs.Run, order runs.Order, refusal error) {
	if err := run.Answer(order, refusal); err != nil {
		s.opts.Log.Warn().Msgf("could not answer muster send or muster stop: %v", err)
	}
}
