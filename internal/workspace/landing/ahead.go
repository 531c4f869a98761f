package landing

import "slices"

// This file foresees the trials that the queue will ask for, so that several can run at once.

// Step is the Base and Commit of a [Trial] to come.
type Step = struct{ Base, Commit string }

// divide cuts a stack of changes into one batch for each verification that may run at once.
func (q *Queue) divide(stacked []*entry) [][]*entry {
	size := (len(stacked) + q.cfg.Parallel - 1) / q.cfg.Parallel
	return slices.Collect(slices.Chunk(stacked, size))
}

// trialsAbove returns the trials of the later batches, should batch and each of them pass.
func trialsAbove(batch []*entry, later [][]*entry) []Step {
	var steps []Step
	base := top(batch)
	for _, next := range later {
		steps = append(steps, Step{Base: base, Commit: top(next)})
		base = top(next)
	}
	return steps
}

// laterHalvings returns the trials that may follow the first in a bisection of batch, the nearest first.
func (q *Queue) laterHalvings(batch []*entry) []Step {
	type suspects struct {
		base    string
		changes []*entry
	}
	var steps []Step
	open := []suspects{{base: q.State().Good, changes: batch}}
	for ; len(open) > 0 && len(steps) < q.cfg.Parallel; open = open[1:] {
		s := open[0]
		if len(s.changes) < 2 {
			continue
		}
		first := s.changes[:len(s.changes)/2]
		second := s.changes[len(first):]
		steps = append(steps, Step{Base: s.base, Commit: top(first)})
		open = append(open, suspects{base: top(first), changes: second}, suspects{base: s.base, changes: first})
	}
	return steps[1:]
}
