package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app/cleanup"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/ui/tracing"
	"github.com/muster/muster/orchestrator"
)

// Run carries out a task, and returns when every agent and command has ended.
// Cancelling ctx interrupts it. Whatever goes wrong is in the result.
func (m *Session) Run(ctx context.Context, task string) orchestrator.Result {
	if strings.TrimSpace(task) == "" {
		return refused(errors.New("the task is empty; say what to do"))
	}
	return m.begin(ctx, task, nil)
}

// begin starts a run, which is a batch if b is set.
func (m *Session) begin(ctx context.Context, task string, b *runs.Batch) orchestrator.Result {
	gate := m.newGate()
	if err := m.approveVerify(ctx, gate); err != nil && ctx.Err() == nil {
		return refused(err)
	}
	if err := m.models.Start(ctx); err != nil {
		return failure(ctx, err)
	}
	run, release, err := m.state().Create(m.opts.Dir)
	if err != nil {
		return failure(ctx, err)
	}
	var events *journal.Writer
	if err = run.SaveSettings(m.settings()); err == nil && b != nil {
		err = run.SaveBatch(*b)
	}
	if err == nil {
		events, err = journal.Create(run.Dir)
	}
	if err != nil {
		return failure(ctx, errors.Join(err, release()))
	}
	m.latest = &run
	return m.carryOut(ctx, gate, heldRun{run, release, events, new(orchestrator.History), b}, task)
}

// heldRun is a run that this process holds.
type heldRun struct {
	run     runs.Run
	release func() error
	events  *journal.Writer
	history *orchestrator.History
	batch   *runs.Batch
}

// hold takes up an earlier run.
func hold(run runs.Run) (s heldRun, err error) {
	s.run, s.history = run, new(orchestrator.History)
	if s.release, err = run.Hold(); err != nil {
		return s, err
	}
	if s.events, err = journal.Open(run.Dir, s.history.Apply); err != nil {
		return s, errors.Join(err, s.release())
	}
	return s, nil
}

func (s heldRun) close() error { return errors.Join(s.events.Close(), s.release()) }

// carryOut works on a run until it ends, and lets go of it.
func (m *Session) carryOut(ctx context.Context, gate *permit.Gate, s heldRun, message string) orchestrator.Result {
	m.opts.Log.Info().Str("folder", s.run.Dir).Msg("run started")
	followUp := s.history.Result != nil && !s.history.Result.Status.Resumable()
	cfg := m.sessionConfig(gate, s.run)
	cfg.Journal = s.events
	if notice := m.Untrusted(); notice != "" {
		cfg.Notices = append(cfg.Notices, notice)
	}
	if s.batch != nil {
		var err error
		if cfg.Leader, err = m.leader(s.run, s.batch, func(text string) { m.models.Notify(text) }); err != nil {
			return *closed(new(refused(err)), s.close())
		}
	}
	cfg.Workspace = func(ctx context.Context, notify func(string)) changeset.Workspace {
		m.models.Notify = notify
		return m.workspace(ctx, s.run, followUp, notify)
	}
	hooked := m.commands.Hooks(ctx, s.run, cfg.Redact)
	hooked.Recall(s.history.Agents)
	cfg.Wrap = hooked.Wrap
	tracer := tracing.Start(m.opts.Env.List(), func(text string) { m.opts.Log.Warn().Msg(text) })
	tracer.Recall(s.history.Agents)
	cfg.Observe = func(e orchestrator.Event) {
		hooked.Observe(e)
		tracer.Observe(e)
		if m.opts.Observe != nil {
			m.opts.Observe(e)
		}
	}
	result := orchestrator.Resume(ctx, cfg, s.history, message)
	closed(&result, s.close(), tracer.Close())
	result.Notices = append(slices.Clip(result.Notices), hooked.Finish(m.top.Name, result)...)
	if ctx.Err() == nil {
		if err := cleanup.Routine(ctx, m.state(), m.opts.Env); err != nil {
			m.opts.Log.Warn().Msgf("could not clean old runs and slots: %v", err)
		}
	}
	return result
}

// closed adds to r what went wrong in letting go of its run.
func closed(r *orchestrator.Result, errs ...error) *orchestrator.Result {
	if err := errors.Join(errs...); err != nil {
		r.Notices = append(r.Notices, err.Error())
	}
	return r
}

func refused(err error) orchestrator.Result {
	return new(orchestrator.State).Summarize(orchestrator.StatusInvalid, err.Error())
}

// failure is the result of a run that could not begin.
func failure(ctx context.Context, err error) orchestrator.Result {
	if ctx.Err() != nil {
		return new(orchestrator.State).Summarize(orchestrator.StatusInterrupted, "the run was interrupted")
	}
	return new(orchestrator.State).Summarize(orchestrator.StatusFailed, err.Error())
}

// archive saves text in dir, and returns its path, or "" if it cannot.
func archive(dir, text string) string {
	path := filepath.Join(dir, fmt.Sprintf("%.5x.txt", sha256.Sum256([]byte(text))))
	if os.MkdirAll(dir, 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
		return ""
	}
	return path
}
