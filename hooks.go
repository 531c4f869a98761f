package muster

import (
	"context"

	"github.com/muster/muster/internal/hooks"
	"github.com/muster/muster/internal/proc"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/orchestrator"
)

func (p *Project) hooks(ctx context.Context, run runs.Run, redact func(string) string) *hooks.Runner {
	return hooks.Start(ctx, hooks.Config{
		Hooks: p.opts.Config.Hooks, Run: run.ID, Project: p.opts.Dir, SpillDir: spillDir(run), Redact: redact, Root: p.root,
		Confine: func(seat orchestrator.Seat, c *proc.Command) { p.confine(p.agentRights(seat.Type, seat.Readable))(c) },
		Env:     p.opts.Env.List(),
	})
}
