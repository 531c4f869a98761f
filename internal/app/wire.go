package app

import (
	"context"
	"path/filepath"

	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/orchestrator"
)

// Wire returns the agents, models, tools and tool hooks that [Session.Run] would use, for a caller that gives
// [orchestrator.Resume] a Workspace and Journal of its own. Any number of such runs may share
// the result at once, if their agents' ids differ. dir is a private folder for long output. The result serves until m is closed.
func (m *Session) Wire(ctx context.Context, id, dir string) (orchestrator.Config, error) {
	gate := m.newGate()
	if err := m.approveVerify(ctx, gate); err != nil {
		return orchestrator.Config{}, err
	}
	m.models.Notify = func(text string) { m.opts.Log.Warn().Msg(text) }
	run := runs.Run{ID: id, Dir: filepath.Clean(dir)}
	cfg := m.sessionConfig(gate, run)
	cfg.Inbox, cfg.Wrap = nil, m.commands.Hooks(context.Background(), run, cfg.Redact).Wrap
	return cfg, m.models.Start(ctx)
}

func (m *Session) sessionConfig(gate *permit.Gate, run runs.Run) orchestrator.Config {
	cfg := m.runConfig(gate, run.Output())
	cfg.ID, cfg.Agent = run.ID, m.top
	cfg.Sandbox, cfg.Redact, cfg.OwnFile = m.Protection().Summary, secret.Redactor(m.commands.Secrets()), m.ownFiles()
	cfg.Archive = func(text string) string { return archive(run.Output(), text) }
	cfg.Preload, cfg.Plan, cfg.Chat, cfg.Inbox = m.opts.Skills, m.opts.Plan, m.opts.Chat, &m.inbox
	return cfg
}
