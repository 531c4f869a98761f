package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// Attempt takes a turn as far as it can, and pushes where that is. If ctx ends, it pushes what it has.
// A turn that is through on the remote is not done again.
func (n *Node) Attempt(ctx context.Context, a Attempt) Outcome {
	out := Outcome{Used: a.Used}
	err := n.with(ctx, a.Ref, func(p *place) error {
		if err := p.ready(ctx); err != nil {
			return err
		}
		return p.attempt(ctx, a, &out)
	})
	switch {
	case err != nil && ctx.Err() != nil:
		out.Step = StepPaused
	case err != nil:
		out.Step, out.Problem = StepFault, n.problem(err)
	}
	n.Log.Info().Str("batch", a.Batch).Str("agent", a.Agent).Str("next", string(out.Step)).Int("tokens", out.Used.Tokens).Msg("attempt")
	return out
}

func (p *place) attempt(ctx context.Context, a Attempt, out *Outcome) (err error) {
	if a.Index < 0 || a.Index >= len(p.job.Batch.Items) || !validName(a.Agent) {
		return fmt.Errorf("the batch has no turn %v", a.Turn.Turn)
	}
	release, err := p.holdAgent(ctx, a.Agent)
	if err != nil {
		return err
	}
	defer release()
	s, old := &stage{Turn: a.Turn.Turn}, ""
	if a.Begun {
		if s, old, err = p.stage(ctx, s.Turn); err != nil {
			return err
		}
	}
	before := s.used()
	out.Used, out.Found = before, before.Tokens > a.Used.Tokens
	if s.Item != nil {
		out.Step, out.Failed = StepLand, s.Item.Status == orchestrator.ItemFailed
		return nil
	}
	result, err := p.advance(ctx, a, s)
	out.Wasted = s.used().Plus(-1, before)
	if err != nil {
		return err
	}
	kept := s
	if len(s.Events) > 0 { // or the submitter could not tell that there is a stage
		if kept, err = p.publish(context.WithoutCancel(ctx), s, old); err != nil {
			return err
		}
	}
	if out.Used = kept.used(); kept == s {
		out.Wasted = Amount{}
	}
	switch {
	case kept.Item != nil:
		out.Step, out.Failed = StepLand, kept.Item.Status == orchestrator.ItemFailed
	case result.Status == orchestrator.StatusBudget:
		out.Step = StepStarved
	case result.Status == orchestrator.StatusFailed:
		return errors.New(*result.Error)
	default:
		out.Step = StepPaused
	}
	return nil
}

// stage returns the turn's stage on the remote, which is empty if there is none, and its commit.
func (p *place) stage(ctx context.Context, t batchrun.Turn) (*stage, string, error) {
	refs, err := p.fetch(ctx, refTip, refStage(t.Agent))
	if err == nil && refs[refTip] == "" {
		err = errGone
	}
	commit := refs[refStage(t.Agent)]
	if err != nil || commit == "" {
		return &stage{Turn: t}, "", err
	}
	s, err := unpack[stage](ctx, p.link, commit)
	return s, commit, err
}

// publish pushes s in place of old, and returns the stage that stands. A worker that was
// given up for lost may have pushed meanwhile, and only one that is through replaces that.
func (p *place) publish(ctx context.Context, s *stage, old string) (*stage, error) {
	commit, err := p.pack(s, s.commits()...)
	// This moves nothing, but fails once the batch's refs are deleted. Nobody would delete a later one.
	alive := gitstore.Move{Name: refStart, Old: p.ref.Start, New: p.ref.Start}
	for err == nil {
		if err = p.push(ctx, alive, gitstore.Move{Name: refStage(s.Agent), Old: old, New: commit}); !errors.Is(err, gitstore.ErrMoved) {
			return s, err
		}
		var other *stage
		if other, old, err = p.stage(ctx, s.Turn); err == nil && (s.Item == nil || other.Item != nil || old == "" || other.Task.Seq > 0 && other.Task.Seq >= s.submitted()) {
			return other, nil
		}
	}
	return nil, err
}

// submitted is the number of the latest submission.
func (s *stage) submitted() int {
	if s.Submission != nil {
		return s.Submission.Seq
	}
	return s.Task.Seq + 1
}

// advance has the turn's worker go on from s, which it updates even if it fails.
func (p *place) advance(ctx context.Context, a Attempt, s *stage) (result orchestrator.Result, err error) {
	if s.Task.Head == "" {
		if s.Task.Head, err = p.tipFrom(ctx, a.Tip); err != nil {
			return result, err
		}
		s.Task.Files, s.Task.Given = s.Task.Head, s.Task.Head
	}
	if err := errors.Join(p.layNested(s), p.bench.Update(func(r *delivery.Record) { r.Tasks[s.Agent] = s.Task })); err != nil {
		return result, err
	}
	var history orchestrator.History
	for _, e := range s.Events {
		history.Apply(e)
	}
	cfg, ceiling := p.wiring, a.Used.Plus(1, a.Grant)
	cfg.Limits.Tokens, cfg.Limits.Cost, cfg.Limits.Time, cfg.Limits.Share = 0, 0, 0, !a.Last
	if a.Grant.Tokens > 0 {
		cfg.Limits.Tokens = ceiling.Tokens
	}
	if a.Grant.Cost > 0 {
		cfg.Limits.Cost = ceiling.Cost
	}
	cfg.Leader = single{p.batch, s}
	cfg.Workspace = func(context.Context, func(string)) changeset.Workspace { return bench{p.bench} }
	cfg.Observe = s.note
	result = orchestrator.Resume(ctx, cfg, &history, p.job.Batch.Prompt)
	s.Notices = append(s.Notices, p.notices.take()...)
	return result, p.collect(s)
}

// note keeps what concerns the turn's agents. A pause is left out, since a stage is one.
func (s *stage) note(e orchestrator.Event) {
	switch {
	case e.Type == orchestrator.EventNotice:
		if !slices.Contains(s.Notices, e.Text) {
			s.Notices = append(s.Notices, e.Text)
		}
	case e.Agent != "" && e.Seq > 0 && e.Type != orchestrator.EventAgentPaused:
		s.Events = append(s.Events, e)
	}
}

// collect moves the turn's edits from the workspace to s.
func (p *place) collect(s *stage) error {
	record := p.bench.Record()
	s.Task = record.Tasks[s.Agent]
	if shelved, ok := record.Shelved[s.Agent]; ok {
		s.Shelved = shelved
	}
	if offer, ok := p.offers.LoadAndDelete(s.Agent); ok {
		cut := len(s.Events)
		for s.Events[cut-1].Type != orchestrator.EventSubmitted || s.Events[cut-1].Agent != s.Agent {
			cut--
		}
		s.Events, s.Tail = slices.Clip(s.Events[:cut]), s.Events[cut:]
		if s.Task, s.Submission = offer.(*stage).Task, offer.(*stage).Submission; s.Item == nil {
			s.reopen()
		}
	}
	var err error
	if s.Task.Slot != "" {
		err = fmt.Errorf("the edits of %s could not be collected", s.Agent)
	}
	return errors.Join(err, p.takeNested(s), p.bench.Update(func(r *delivery.Record) { forget(r, s.Agent) }))
}

func forget(r *delivery.Record, agent string) {
	delete(r.Tasks, agent)
	delete(r.Shelved, agent)
	r.Drop(agent)
}

// single leads a run of one turn.
type single struct {
	batch *batchrun.Batch
	stage *stage
}

func (l single) Lead(ctx context.Context, dispatcher *orchestrator.Dispatcher) error {
	item, err := l.batch.Attempt(ctx, dispatcher, l.stage.Turn)
	if err == nil {
		l.stage.Item = &item
	}
	return err
}

func (single) Conclude(*orchestrator.Result) {}

// bench is a run's view of the workspace that all attempts share. The lander settles, and the submitter delivers.
type bench struct{ shared changeset.Workspace }

func (b bench) Claim(c changeset.Claim) changeset.Slot {
	c.Resumed = true // its start is in the record
	return b.shared.Claim(c)
}

func (bench) Settle(context.Context) (changeset.Landing, error) {
	return changeset.Landing{}, nil
}

func (bench) Finish(context.Context, bool) (changeset.Delivery, error) {
	return changeset.Delivery{}, nil
}
