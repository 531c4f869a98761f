package cli

import (
	"runtime/debug"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	// manyItems is the number from which a batch's items are most of its memory.
	manyItems = 100_000
	// tightGCPercent lets the heap grow by a quarter between collections, where Go would let it double.
	tightGCPercent = 25
)

// collectOften keeps the garbage small while a list is read. settle undoes that, unless the list has many items.
func (c *batchCommand) collectOften() (settle func(items int)) {
	if c.source.List == "" || c.Env.Get("GOGC") != "" {
		return func(int) {}
	}
	before := debug.SetGCPercent(tightGCPercent)
	return func(items int) {
		if items < manyItems {
			debug.SetGCPercent(before)
		}
	}
}

// printDryRun writes the JSON of a dry run, one item at a time.
func (c *batchCommand) printDryRun(result orchestrator.Result, spec app.Batch, estimate app.Estimate) error {
	frame := struct {
		orchestrator.Result
		Estimate app.Estimate `json:"estimate"`
	}{result, estimate}
	pending := func(yield func(orchestrator.ItemResult) bool) {
		for _, item := range spec.Items {
			if !yield(batchrun.Pending(item)) {
				return
			}
		}
	}
	return text.WriteJSONList(c.Stdout, frame, "items", pending, marshalInert)
}
