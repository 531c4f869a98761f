package app

import (
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// sessionConfig is the configuration of one of m's runs, apart from its workspace, journal, leader and hooks.
func (s *Session) sessionConfig(gate *permit.Gate, run runs.Run) orchestrator.Config {
	cfg := s.runConfig(gate, run.Output())
	cfg.ID = run.ID
	cfg.Agent = s.top
	cfg.Outsider = func(seat orchestrator.Seat) orchestrator.Outsider { return s.outsider(seat, gate, run) }
	cfg.Sandbox = s.Protection().Summary
	cfg.Redact = s.commands.Redactor()
	if s.writes() {
		cfg.Check = cfg.Redact(s.DescribeVerify())
		cfg.Unchecked = len(s.commands.Verifier(runs.Run{}, nil).Commands()) == 0
	}
	cfg.Notices = append(cfg.Notices, s.mistakeNotices()...)
	cfg.Notices = append(cfg.Notices, s.limitNotices()...)
	if s.modelless {
		cfg.Model = nil
	}
	if s.unverified != "" {
		cfg.Notices = append(cfg.Notices, s.unverified)
	}
	if notice := s.hostsNotice(); notice != "" {
		cfg.Notices = append(cfg.Notices, notice)
	}
	cfg.Private = func(path string) bool { return s.commands.Hides(path, false) }
	cfg.OwnFile = s.ownFiles()
	cfg.Archive = func(text string) string { return archive(run.Output(), text) }
	cfg.Preload = s.opts.Skills
	cfg.Plan = s.opts.Plan
	cfg.Chat = s.opts.Chat
	cfg.Attached = s.attached(run)
	cfg.Inbox = &s.inbox
	cfg.Ask = s.opts.Ask
	return cfg
}
