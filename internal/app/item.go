package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// ItemRunner runs the items of a batch one by one, with the session's agents, models, tools and tool hooks.
// The caller provides each item's slot, keeps its events, and verifies and delivers the whole.
// Any number of different items may run at once. It serves until its session is closed.
type ItemRunner struct {
	config orchestrator.Config
	batch  *batchrun.Batch
	prompt string
	// Writes says that the items' workers can change the project.
	Writes bool
}

// ItemRun is one attempt at an item, as far as it has come.
type ItemRun struct {
	Turn batchrun.Turn
	// Earlier are the events of its agents so far, and Observe gets all further events.
	Earlier []orchestrator.Event
	Observe func(orchestrator.Event)
}

// ItemBudget bounds all that an attempt uses, with its earlier events. See [orchestrator.Limits].
type ItemBudget struct {
	Tokens int
	Cost   float64
	Share  bool
}

// Commands returns how the project's commands run, and which of them verifies it.
func (p *Project) Commands() commands.Policy { return p.commands }

// CheckCodemod returns an error if no machine could run a batch of the type top with exec, which may be "", as its codemod.
func (p *Project) CheckCodemod(exec string, top agenttypes.Type) error {
	c := p.opts.Config
	switch {
	case exec == "" && c.Model == NoModel && !top.Outside():
		return errors.New("only a batch with --exec works without a model; pass another --model")
	case exec != "" && !p.types.Writes(top, c.Limits.Depth):
		return fmt.Errorf("--exec changes files, which the agent type %s may not; leave out --read-only, or pass another --agent", top.Name)
	}
	return nil
}

// NewItemRunner starts the session's models for the items of b. run is only a name and a private
// folder for long output. notify gets the notices that belong to no one item.
func (s *Session) NewItemRunner(ctx context.Context, run runs.Run, b *runs.Batch, notify func(string)) (*ItemRunner, error) {
	if err := s.checkHasModel(b); err != nil {
		return nil, err
	}
	s.commands.Privacy.SearchFirstSlot()
	gate := s.newGate()
	if err := s.approveVerify(ctx, gate); err != nil {
		return nil, err
	}
	s.models.Notify = func(text string) { s.opts.Log.Warn().Msg(text) }
	if err := s.models.Start(ctx); err != nil {
		return nil, err
	}
	items, err := batchrun.New(b.Spec, batch.Control{}, s.commands.ForBatch(b, s.writes(), run, notify))
	if err != nil {
		return nil, err
	}

	cfg := s.sessionConfig(gate, run)
	cfg.Wrap = s.commands.Hooks(context.Background(), run, cfg.Redact).Wrap
	cfg.Inbox = nil
	if modelFor := cfg.Model; modelFor != nil {
		cfg.Model = func(seat orchestrator.Seat) workers.Model { return itemModel{modelFor(seat)} }
	}
	for _, notice := range cfg.Notices {
		notify(notice)
	}
	cfg.Notices = nil
	cfg.Limits.Time = 0
	return &ItemRunner{config: cfg, batch: items, prompt: b.Prompt, Writes: s.writes()}, nil
}

// Work has the item's worker go on, in the slot that claim gives it. If the item comes back
// pending, the run's result says what stopped it. That may be a [changeset.ErrPending] from the slot.
func (r *ItemRunner) Work(ctx context.Context, run ItemRun, budget ItemBudget, claim func(changeset.Claim) changeset.Slot) (orchestrator.ItemResult, orchestrator.Result) {
	cfg := r.config
	cfg.Limits.Tokens = budget.Tokens
	cfg.Limits.Cost = budget.Cost
	cfg.Limits.Share = budget.Share
	return r.resume(ctx, cfg, run, claim)
}

// Finish ends an item that stopped at [changeset.ErrPending], and whose change has landed since.
// The worker has no more to do then, so Finish needs no files, starts no tool and calls no model.
func (r *ItemRunner) Finish(ctx context.Context, run ItemRun, landed changeset.Landing) (orchestrator.ItemResult, error) {
	cfg := r.config
	cfg.Tools = func(orchestrator.Seat) orchestrator.Toolset { return noTools{} }
	cfg.Guided = nil
	cfg.Skills = nil
	cfg.Preload = nil

	last := ItemRun{Turn: run.Turn}
	for _, e := range run.Earlier {
		if e.Agent == run.Turn.Agent { // its own workers have ended, and may be of types that only another machine has
			last.Earlier = append(last.Earlier, e)
		}
	}
	last.Observe = func(e orchestrator.Event) {
		if e.Type != orchestrator.EventSubmitted { // the earlier events have this submission
			run.Observe(e)
		}
	}
	item, result := r.resume(ctx, cfg, last, func(changeset.Claim) changeset.Slot { return landedSlot{verdict: landed} })
	if result.Error != nil {
		return item, fmt.Errorf("finish %s: %s", run.Turn.Agent, *result.Error)
	}
	return item, nil
}

func (r *ItemRunner) resume(ctx context.Context, cfg orchestrator.Config, run ItemRun, claim claimOnly) (orchestrator.ItemResult, orchestrator.Result) {
	var history orchestrator.History
	for _, e := range run.Earlier {
		history.Apply(e)
	}
	leader := &oneItem{batch: r.batch, turn: run.Turn, result: orchestrator.ItemResult{Status: orchestrator.ItemPending}}
	cfg.Leader = leader
	cfg.Observe = run.Observe
	cfg.Workspace = func(context.Context, changeset.Host) changeset.Workspace { return claim }
	result := orchestrator.Resume(ctx, cfg, &history, r.prompt)
	return leader.result, result
}

// itemModel makes a wrong name or address of the model a fault of this machine. It would otherwise fail each item, which another could do.
type itemModel struct{ workers.Model }

func (m itemModel) Generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	response, err := m.Model.Generate(ctx, req)
	if refusal, ok := errors.AsType[*workers.ModelError](err); ok && refusal.Misconfigured {
		fault := *refusal
		fault.Kind = workers.KindUnavailable
		return response, &fault
	}
	return response, err
}

// Window implements [workers.Windowed].
func (m itemModel) Window(ctx context.Context) int {
	if windowed, ok := m.Model.(workers.Windowed); ok {
		return windowed.Window(ctx)
	}
	return 0
}

// oneItem is the [orchestrator.Leader] of a run with a single item.
type oneItem struct {
	batch  *batchrun.Batch
	turn   batchrun.Turn
	result orchestrator.ItemResult
}

func (l *oneItem) Lead(ctx context.Context, d *orchestrator.Dispatcher) (err error) {
	l.result, err = l.batch.Attempt(ctx, d, l.turn, func() {})
	return err
}

func (*oneItem) Conclude(*orchestrator.Result) {}

// claimOnly is a workspace that gives out slots, and has nothing to verify or deliver.
type claimOnly func(changeset.Claim) changeset.Slot

func (claim claimOnly) Claim(c changeset.Claim) changeset.Slot { return claim(c) }

func (claimOnly) Settle(context.Context) (changeset.Landing, error) {
	return changeset.Landing{}, nil
}

func (claimOnly) Finish(context.Context, bool) (changeset.Delivery, error) {
	return changeset.Delivery{}, nil
}

// landedSlot is the slot of a task whose change has landed. It has only the verdict, and none of the methods for working on files.
type landedSlot struct {
	changeset.Slot
	verdict changeset.Landing
}

func (s landedSlot) Submit(context.Context, changeset.Submission) (changeset.Landing, error) {
	return s.verdict, nil
}

func (landedSlot) Resolve(context.Context, bool) (changeset.Resolution, error) {
	return changeset.Resolution{}, nil
}

func (landedSlot) Open(context.Context) error        { return nil }
func (landedSlot) Nested() changeset.Workspace       { return nil }
func (landedSlot) Pause() (changeset.Landing, error) { return changeset.Landing{}, nil }
func (landedSlot) Close() error                      { return nil }

// noTools is an empty [orchestrator.Toolset].
type noTools struct{}

func (noTools) Tool(string) (workers.Tool, bool) { return nil, false }
func (noTools) Close() error                     { return nil }
