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
func (s *Session) Run(ctx context.Context, task string) orchestrator.Result {
	if strings.TrimSpace(task) == "" {
		return refused(errors.New("the task is empty; say what to do"))
	}
	s.commands.Refresh()
	return s.redacted(s.begin(ctx, task, nil))
}

// begin starts a run, which is a batch if b is set.
func (s *Session) begin(ctx context.Context, task string, b *newBatch) orchestrator.Result {
	h := heldRun{history: new(orchestrator.History)}
	var predecessor *runs.Run
	if b != nil {
		h.batch = &b.Batch
		h.amending = len(b.amendments) > 0
		predecessor = b.predecessor
	}
	if err := s.checkHasModel(h.batch); err != nil {
		return refused(err)
	}
	releasePredecessor, err := s.holdPredecessor(ctx, predecessor)
	if err != nil {
		return refused(err)
	}
	defer releasePredecessor()
	unclaim, err := s.claimTarget(ctx, s.targetOwner(predecessor))
	if err != nil {
		return refused(err)
	}
	defer unclaim()
	gate := s.newGate()
	if err := s.approveVerify(ctx, gate); err != nil && ctx.Err() == nil {
		return refused(err)
	}
	if err := s.models.Start(ctx); err != nil {
		return failure(ctx, err)
	}
	h.run, h.release, err = s.createRun()
	if err != nil {
		return failure(ctx, err)
	}
	h.events, err = s.store(ctx, h.run, b)
	if err != nil {
		return failure(ctx, errors.Join(err, h.release(), os.RemoveAll(h.run.Dir)))
	}
	if predecessor != nil {
		s.freeSlots(ctx, *predecessor)
	}
	releasePredecessor()
	s.latest = &h.run
	return s.carryOut(ctx, gate, h, task)
}

// store writes what a resume needs into the folder of a new run, and starts its journal.
func (s *Session) store(ctx context.Context, run runs.Run, b *newBatch) (*journal.Writer, error) {
	if err := run.SaveSettings(s.settings()); err != nil {
		return nil, err
	}
	if b != nil {
		if err := s.storeBatch(ctx, run, b); err != nil {
			return nil, err
		}
	}
	return journal.Create(run.Dir)
}

// A heldRun is a run that this process has locked, with its journal open.
type heldRun struct {
	run     runs.Run
	release func() error
	events  *journal.Writer
	history *orchestrator.History
	batch   *runs.Batch // nil unless it is one
	// amending says that this process is only to redo or drop some of its items.
	amending bool
}

// hold takes up an earlier run.
func hold(run runs.Run) (heldRun, error) {
	release, err := run.Hold()
	if err != nil {
		return heldRun{}, err
	}
	if err := dropOldStops(run); err != nil {
		return heldRun{}, errors.Join(err, release())
	}
	history := new(orchestrator.History)
	events, err := journal.Open(run.Dir, history.Apply)
	if err != nil {
		return heldRun{}, errors.Join(err, release())
	}
	return heldRun{run: run, release: release, events: events, history: history}, nil
}

func (h heldRun) close() error { return errors.Join(h.events.Close(), h.release()) }

// carryOut works on a run until it ends, and lets go of it.
func (s *Session) carryOut(ctx context.Context, gate *permit.Gate, h heldRun, message string) orchestrator.Result {
	s.opts.Log.Info().Str("folder", h.run.Dir).Msg("run started")
	if h.history.Seq > 0 {
		s.commands.Refresh()
	}
	ctx, stopTakingOrders := s.takeOrders(ctx, h.run)
	defer stopTakingOrders()
	cfg := s.sessionConfig(gate, h.run)
	cfg.Journal = h.events
	if notice := s.Untrusted(); notice != "" {
		cfg.Notices = append(cfg.Notices, notice)
	}
	if err := s.tellEdits(h); err != nil {
		cfg.Notices = append(cfg.Notices, "the agents were not told of your edits since the last turn: "+err.Error())
	}
	if h.batch != nil {
		if err := s.leadBatch(ctx, &cfg, h); err != nil {
			return withNotice(refused(err), h.close())
		}
	}
	followUp := h.history.Result != nil && !h.history.Result.Status.Resumable()
	cfg.Workspace = func(ctx context.Context, host changeset.Host) changeset.Workspace {
		s.models.Notify = host.Notify
		return s.workspace(ctx, h.run, gate, followUp, host)
	}

	hooks := s.commands.Hooks(ctx, h.run, cfg.Redact)
	hooks.Recall(h.history.Agents)
	cfg.Wrap = hooks.Wrap
	tracer := tracing.Start(s.opts.Env.List(), func(text string) { s.opts.Log.Warn().Msg(text) })
	tracer.Recall(h.history.Agents)
	cfg.Observe = func(e orchestrator.Event) {
		hooks.Observe(e)
		tracer.Observe(e)
		if s.opts.Observe != nil {
			s.opts.Observe(e)
		}
	}

	result := orchestrator.Resume(ctx, cfg, h.history, message)
	result = withNotice(result, errors.Join(s.rememberFiles(h.run), h.close(), tracer.Close()))
	result.Notices = append(slices.Clip(result.Notices), hooks.Finish(s.top.Name, result)...)
	// This comes first, since a run that is cleaned away may have the only token that works.
	s.commands.TakeBackSignIns(func(text string) { result.Notices = append(result.Notices, text) })
	if ctx.Err() == nil {
		if err := cleanup.Routine(ctx, s.state(), s.opts.Env); err != nil {
			s.opts.Log.Warn().Msgf("could not clean old runs and slots: %v", err)
		}
	}
	return result
}

// withNotice adds to r what went wrong in letting go of its run, if anything did.
func withNotice(r orchestrator.Result, err error) orchestrator.Result {
	if err != nil {
		r.Notices = append(r.Notices, err.Error())
	}
	return r
}

// refused is the result of a request that the user must change.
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
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return ""
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return ""
	}
	return path
}
