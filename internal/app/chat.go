package app

import (
	"context"
	"errors"

	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Send gives a message to the top agent of the run that is under way, at its next turn. It reports
// false if there is none; [Session.Resume] then takes the message. It is safe to call from any
// goroutine that [Options.Observe] does not wait for.
func (m *Session) Send(message string) bool { return m.inbox.Send(orchestrator.TopAgent, message) }

// Tell leaves a message in a run that is not under way. The top agent reads it when the run is
// next resumed, by any process, before the message of that resume.
func (m *Session) Tell(message string) error {
	if m.latest == nil {
		return errors.New("there is no run to tell; use Reopen")
	}
	release, err := m.latest.Hold()
	if err != nil {
		return err
	}
	return errors.Join(journal.Tell(m.latest.Dir, secret.Redactor(m.commands.Secrets())(message)), release())
}

// Compact has the top agent of a finished run sum up its conversation, so that follow-ups cost less.
// It returns nil if the conversation is too short to gain from that.
func (m *Session) Compact(ctx context.Context) (*workers.Compaction, error) {
	if m.latest == nil {
		return nil, nil
	}
	s, err := hold(*m.latest)
	if err != nil {
		return nil, err
	}
	var compaction *workers.Compaction
	if err = m.models.Start(ctx); err == nil {
		cfg := m.sessionConfig(m.newGate(), s.run)
		cfg.Journal = s.events
		compaction, err = orchestrator.Compact(ctx, cfg, s.history)
	}
	return compaction, errors.Join(err, s.close())
}
