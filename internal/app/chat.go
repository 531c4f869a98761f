package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// createRun makes the folder of a new run, and holds it.
func (s *Session) createRun() (run runs.Run, release func() error, err error) {
	id := s.opts.RunID
	if id == "" {
		return s.state().Create(s.opts.Dir)
	}
	run, release, err = s.state().CreateAs(s.opts.Dir, id)
	if err != nil {
		return run, nil, err
	}
	file := filepath.Join(run.Dir, runs.JournalFile)
	records, err := os.ReadFile(file)
	switch {
	case errors.Is(err, os.ErrNotExist):
		err = nil
	case bytes.Contains(records, []byte("\n")):
		err = fmt.Errorf("run %s has begun in another process, or its journal is damaged; open the conversation again, or start a new one", id)
	case err == nil: // a kill has left it without a whole record
		err = os.Remove(file)
	}
	if err != nil {
		return run, nil, errors.Join(err, release())
	}
	return run, release, nil
}

// Give passes an order to the run that is under way. If there is none, the error is [orchestrator.ErrNotListening].
// It is safe to call from any goroutine that [Options.Observe] does not wait for.
func (s *Session) Give(order orchestrator.Order) error { return s.inbox.Give(order) }

// Send is [Session.Give] for a message to all agents. If it reports false, [Session.Resume] takes the message.
func (s *Session) Send(message string) bool { return s.Give(orchestrator.Order{Text: message}) == nil }

// Tell leaves a message in a run that is not under way. The top agent reads it when the run is
// next resumed, by any process, before the message of that resume.
func (s *Session) Tell(message string) error {
	if s.latest == nil {
		return errors.New("there is no run to tell; use Reopen")
	}
	release, err := s.latest.Hold()
	if err != nil {
		return err
	}
	redact := secret.Redactor(s.commands.Secrets())
	err = journal.Tell(s.latest.Dir, redact(message))
	return errors.Join(err, release())
}

// Compact has the top agent of a finished run sum up its conversation, so that follow-ups cost less.
// It returns nil if the conversation is too short to gain from that.
func (s *Session) Compact(ctx context.Context) (*workers.Compaction, error) {
	if s.latest == nil {
		return nil, nil
	}
	h, err := hold(*s.latest)
	if err != nil {
		return nil, err
	}
	if err := s.models.Start(ctx); err != nil {
		return nil, errors.Join(err, h.close())
	}
	cfg := s.sessionConfig(s.newGate(), h.run)
	cfg.Journal = h.events
	compaction, err := orchestrator.Compact(ctx, cfg, h.history)
	return compaction, errors.Join(err, h.close())
}
