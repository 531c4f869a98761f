package muster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/gitstore"
	"github.com/muster/muster/internal/items"
	"github.com/muster/muster/internal/proc"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/orchestrator/batch"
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
}

// Batch gives each item to a worker of the type [Options.Agent], and returns when all have ended.
// Cancelling ctx interrupts it, and [Muster.Resume] continues it. Whatever goes wrong is in the result.
func (m *Muster) Batch(ctx context.Context, b Batch) orchestrator.Result {
	if err := m.checkBatch(ctx, b); err != nil {
		return refused(err)
	}
	return m.begin(ctx, b.Prompt, &runs.Batch{Spec: b.Spec, Check: b.Check, Scope: b.Scope, Key: b.Key, MaxFailures: m.opts.Batch.MaxFailures})
}

func (p *Project) checkSpec(b Batch) error {
	_, err := batch.New(b.Spec, batch.Control{}, nil)
	if len(b.Items) > 0 && b.Check != "" && err == nil {
		if _, _, err = items.Command(b.Check, b.Items[0]); err != nil {
			err = fmt.Errorf("--check: %w", err)
		}
	}
	return cmp.Or(err, items.CheckScope(b.Scope))
}

func (m *Muster) checkBatch(ctx context.Context, b Batch) error {
	if err := m.checkSpec(b); err != nil || !m.writes() {
		return err
	}
	if m.opts.Config.Workspace.Mode == "inplace" {
		return errors.New("a batch needs workspace.mode: isolated, or one bad item's edits would spoil the others")
	}
	return gitstore.Check(ctx)
}

// writes reports whether the top agent can change the project, itself or through its workers.
func (m *Muster) writes() bool {
	for _, t := range m.types.Reachable(m.top, m.opts.Config.Limits.Depth) {
		if t.Writer() {
			return true
		}
	}
	return false
}

// leader returns what hands out a batch's items.
func (m *Muster) leader(run runs.Run, b *runs.Batch, notify func(string)) (orchestrator.Leader, error) {
	control := m.opts.Batch
	control.MaxFailures = cmp.Or(control.MaxFailures, b.MaxFailures)
	if b.Check == "" && len(b.Scope) == 0 {
		return batch.New(b.Spec, control, nil)
	}
	settings := m.opts.Config.Verify
	confine := m.confine(rights{writes: m.writes(), network: settings.Network, setting: "verify.network"})
	return batch.New(b.Spec, control, func(ctx context.Context, item batch.Item, work orchestrator.Work) (string, error) {
		if problem, err := outOfScope(ctx, b.Scope, item, work); problem != "" || err != nil || b.Check == "" {
			return problem, err
		}
		script, env, err := items.Command(b.Check, item)
		if err != nil {
			return "The check cannot be run: " + err.Error(), nil
		}
		check := verify.Verifier{Name: "The check", Command: item.Expand(b.Check), Timeout: settings.Timeout, SpillDir: spillDir(run), Notify: notify,
			Prepare: func(c *proc.Command) {
				confine(c)
				c.Line, c.Env = script, slices.Concat(c.Env, env)
			}}
		var result verify.Result
		err = work.Try(ctx, func(dir string) (err error) {
			result, err = check.Run(ctx, dir)
			return err
		})
		return result.Failure, err
	})
}

func outOfScope(ctx context.Context, scope []string, item batch.Item, work orchestrator.Work) (string, error) {
	if len(scope) == 0 {
		return "", nil
	}
	changes, err := work.Changes(ctx)
	var outside []string
	for _, change := range changes {
		if !items.InScope(scope, item, change.Path) {
			outside = append(outside, change.Path)
		}
	}
	if outside == nil {
		return "", err
	}
	return fmt.Sprintf("The change is out of scope: it touches %s. Only %s may change, so put the rest back as it was.", text.List(outside), item.Expand(text.List(scope))), err
}

// Estimate is a guess at what a batch will take, made without a request.
type Estimate struct {
	// Prompt is the first item's brief.
	Prompt string `json:"prompt"`
	// Usage supposes three requests an item, and no cache hits.
	Usage workers.Usage `json:"usage"`
}

// Estimate checks a batch for the agent type, and guesses its cost.
func (p *Project) Estimate(agent string, b Batch) (e Estimate, err error) {
	const requests, replyTokens = 3, 200 // a change, a check and an answer
	t, err := p.types.Get(agent)
	if err = cmp.Or(err, p.checkSpec(b)); err != nil {
		return e, err
	}
	system, tools := p.Preview(t)
	for _, tool := range tools {
		system += tool.Description + string(tool.Schema)
	}
	for _, item := range b.Items {
		brief := b.Brief(item, p.opts.Dir)
		e.Prompt = cmp.Or(e.Prompt, brief)
		e.Usage = e.Usage.Add(workers.Usage{Requests: requests, InputTokens: requests * ((len(system)+len(brief))/4 + 2*replyTokens), OutputTokens: requests * replyTokens, Estimated: true})
	}
	name := p.modelNames(t)[0]
	_ = p.models.Add(name) // a dry run needs no key
	if price := p.models.Price(context.Background(), name); price != nil {
		e.Usage.CostUSD = new(price.Cost(e.Usage))
	}
	return e, p.models.Close()
}
