package muster

import (
	"context"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/orchestrator"
)

// Batch is one prompt over many items.
type Batch struct {
	batch.Spec
	// Check, if set, is a command that must pass in an item's own slot. Placeholders reach it as data.
	Check string
	// Scope, if set, has globs that every changed path must match. They may hold placeholders.
	Scope []string
}

// Batch gives each item to a worker of the type [Options.Agent], and returns when all have ended.
// Cancelling ctx interrupts it, and [Muster.Resume] continues it. Whatever goes wrong is in the result.
func (m *Muster) Batch(ctx context.Context, b Batch) orchestrator.Result {
	return m.session.Batch(ctx, app.Batch{Spec: b.Spec, Check: b.Check, Scope: b.Scope})
}
