package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Batch is one prompt over many items.
type Batch struct {
	batch.Spec
	// Check, if set, is a command that must pass in an item's own slot. Placeholders reach it as data.
	Check string
	// Scope, if set, has globs that every changed path must match. They may hold placeholders.
	Scope []string
	// Key is the caller's, for telling this batch from others with the same work.
	Key string
	// Identity is the caller's too, for finding this batch again on another commit.
	Identity runs.Identity
}

// Batch gives each item to a worker of the type [Options.Agent], and returns when all have ended.
// Cancelling ctx interrupts it, and [Session.Resume] continues it. Whatever goes wrong is in the result.
func (s *Session) Batch(ctx context.Context, b Batch) orchestrator.Result {
	s.commands.Refresh()
	if err := s.checkBatch(ctx, b); err != nil {
		return s.redacted(refused(err))
	}
	sealed := s.commands.SealBatch(runs.Batch{Spec: b.Spec, Check: b.Check, Scope: b.Scope, Key: b.Key, MaxFailures: s.opts.Batch.MaxFailures})
	return s.redacted(s.begin(ctx, sealed.Prompt, &newBatch{Batch: sealed, identity: b.Identity, predecessor: s.opts.Predecessor}))
}

func (s *Session) checkBatch(ctx context.Context, b Batch) error {
	if err := commands.CheckSpec(b.Spec, b.Check, b.Scope); err != nil {
		return err
	}
	if b.Exec != "" && !s.writes() {
		return fmt.Errorf("--exec changes files, which the agent type %s may not; leave out --read-only, or pass another --agent", s.top.Name)
	}
	err := errors.Join(s.commands.CheckProgram(ctx, "--exec", b.Exec), s.commands.CheckProgram(ctx, "--check", b.Check))
	if err != nil || !s.writes() {
		return err
	}
	if s.opts.Config.Workspace.Mode == "inplace" {
		return errors.New("a batch needs workspace.mode: isolated, or one bad item's edits would spoil the others")
	}
	return gitstore.Check(ctx)
}

func (s *Session) writes() bool { return s.types.Writes(s.top, s.opts.Config.Limits.Depth) }

// leader returns what hands out a batch's items.
func (s *Session) leader(run runs.Run, b *runs.Batch, notify func(string)) (*batchrun.Batch, error) {
	control := s.opts.Batch
	control.MaxFailures = cmp.Or(control.MaxFailures, b.MaxFailures)
	leader, err := batchrun.New(b.Spec, control, s.commands.ForBatch(b, s.writes(), run, notify))
	if err != nil {
		return nil, err
	}
	leader.Verifiers = s.opts.Config.Verify.Parallel
	leader.Modelless = new(s.modelless)
	return leader, nil
}

// Estimate is a guess at what a batch will take, made without calling a model.
type Estimate struct {
	// Prompt is the first item's brief.
	Prompt string `json:"prompt"`
	// Usage supposes three requests an item, and no cache hits.
	Usage workers.Usage `json:"usage"`
}

// Estimate checks a batch for the agent type, and guesses its cost. It may start the type's MCP
// servers for that time, and ask a provider for its prices.
func (p *Project) Estimate(ctx context.Context, agent string, b Batch) (Estimate, error) {
	const (
		requests      = 3 // a change, a check and an answer
		replyTokens   = 200
		bytesPerToken = 4
	)
	var e Estimate
	t, err := p.types.Get(agent)
	if err != nil {
		return e, err
	}
	if err := commands.CheckSpec(b.Spec, b.Check, b.Scope); err != nil {
		return e, err
	}
	system, tools := p.Preview(ctx, t)
	sharedBytes := len(system)
	for _, tool := range tools {
		sharedBytes += len(tool.Description) + len(tool.Schema)
	}
	for _, item := range b.Items {
		shown := slices.DeleteFunc(slices.Clone(item.Paths), func(path string) bool { return p.commands.HidesInPlace(path, false) })
		if t.Outside() { // it reads them itself
			shown = nil
		}
		brief := p.commands.Redact(strings.TrimSpace(batchrun.Brief(b.Spec, item) + "\n\n" + batchrun.Show(p.opts.Dir, shown, batchrun.MaxShown)))
		e.Prompt = cmp.Or(e.Prompt, brief)
		// The average request also holds one earlier reply and its result.
		input := (sharedBytes+len(brief))/bytesPerToken + 2*replyTokens
		e.Usage = e.Usage.Add(workers.Usage{Requests: requests, InputTokens: requests * input, OutputTokens: requests * replyTokens, Estimated: true})
	}

	if t.Outside() { // nobody knows what its program will use
		return Estimate{Prompt: e.Prompt, Usage: workers.Usage{Unreported: true}}, ctx.Err()
	}
	if p.opts.Config.Model == NoModel {
		return Estimate{}, nil
	}
	name := p.modelNames(t)[0]
	models := newPool(p.opts)
	_ = models.Add(name) // a dry run needs no key
	if price := models.Price(ctx, name); price != nil {
		e.Usage.CostUSD = new(price.Cost(e.Usage))
	}
	return e, errors.Join(ctx.Err(), models.Close())
}
