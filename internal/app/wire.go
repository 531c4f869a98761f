package app

import (
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/orchestrator"
)

// sessionConfig is the configuration of one of m's runs, apart from its workspace, journal, leader and hooks.
func (m *Session) sessionConfig(gate *permit.Gate, run runs.Run) orchestrator.Config {
	cfg := m.runConfig(gate, run.Output())
	cfg.ID = run.ID
	cfg.Agent = m.top
	cfg.Sandbox = m.Protection().Summary
	cfg.Redact = secret.Redactor(m.commands.Secrets())
	cfg.OwnFile = m.ownFiles()
	cfg.Archive = func(text string) string { return archive(run.Output(), text) }
	cfg.Preload = m.opts.Skills
	cfg.Plan = m.opts.Plan
	cfg.Chat = m.opts.Chat
	cfg.Inbox = &m.inbox
	return cfg
}
