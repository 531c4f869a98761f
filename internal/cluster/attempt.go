package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/inplace"
	"github.com/muster/muster/orchestrator"
)

// Attempt takes a turn as far as it can, and pushes its stage. If ctx ends, it pushes what it has.
// A turn whose stage on the remote is ready for the lander is not done again.
func (n *Node) Attempt(ctx context.Context, a Attempt) Outcome {
	out := Outcome{Used: a.Used}
	err := n.serve(ctx, a.Ref, func(r *replica) error {
		if err := r.prepare(ctx); err != nil {
			return err
		}
		return r.attempt(ctx, a, &out)
	})
	switch {
	case err != nil && ctx.Err() != nil:
		out.Step = StepPaused
	case err != nil:
		out.Step = StepFault
		out.Problem = err.Error()
	}
	n.Log.Info().Str("batch", a.Batch).Str("agent", a.Agent).Str("next", string(out.Step)).Int("tokens", out.Used.Tokens).Msg("attempt")
	return out
}

// attempt fills in out as it goes, so that the cost is known after an error too.
func (r *replica) attempt(ctx context.Context, a Attempt, out *Outcome) error {
	turn := a.Turn.Turn
	if turn.Index < 0 || turn.Index >= len(r.job.Batch.Items) || !validName(turn.Agent) {
		return fmt.Errorf("the batch has no turn %v", turn)
	}
	// An earlier attempt at the same turn may still be here, although it was given up for lost.
	lock := r.agentLock(turn.Agent)
	err := lock.Acquire(ctx, 1)
	if err != nil {
		return err
	}
	defer lock.Release(1)

	s := &stage{Turn: turn}
	var commit string
	if a.Begun {
		s, commit, err = r.fetchStage(ctx, turn)
		if err != nil {
			return err
		}
	}
	before := s.used()
	out.Used = before
	out.Found = before.Tokens > a.Used.Tokens
	if s.forLander() {
		return out.setStep(s, orchestrator.Result{})
	}

	pushedEvents := len(s.Events)
	result, err := r.work(ctx, a, s)
	out.Wasted = s.used().Minus(before) // until the stage is pushed
	if err != nil {
		return err
	}
	if err := r.withholdUnfiltered(context.WithoutCancel(ctx), s, pushedEvents); err != nil {
		return err
	}
	standing := s
	if len(s.Events) > 0 { // without events, the submitter could not tell that there is a stage
		standing, err = r.pushStage(context.WithoutCancel(ctx), s, commit)
		if err != nil {
			return err
		}
	}
	out.Used = standing.used()
	if standing == s {
		out.Wasted = Amount{}
	}
	return out.setStep(standing, result)
}

// setStep says what is left to do for a stage, given how the work on it stopped. A fault is returned as an error.
func (o *Outcome) setStep(s *stage, result orchestrator.Result) error {
	switch {
	case s.forLander():
		o.Step = StepLand
		o.Failed = s.Item != nil && s.Item.Status == orchestrator.ItemFailed
	case result.Status == orchestrator.StatusBudget:
		o.Step = StepStarved
	case result.Status == orchestrator.StatusFailed:
		return errors.New(*result.Error)
	default:
		o.Step = StepPaused
	}
	return nil
}

// fetchStage returns the turn's stage on the remote, which is empty if there is none, and its commit.
func (r *replica) fetchStage(ctx context.Context, t batchrun.Turn) (*stage, string, error) {
	refs, err := r.fetchRequired(ctx, refTip, refStage(t.Agent))
	if err != nil {
		return nil, "", err
	}
	commit := refs[refStage(t.Agent)]
	s, err := r.readStage(ctx, t, commit)
	return s, commit, err
}

// pushStage pushes s in place of the commit old, and returns the stage that stands.
// That may be another one, which a worker that was given up for lost has pushed meanwhile.
func (r *replica) pushStage(ctx context.Context, s *stage, old string) (*stage, error) {
	commit, err := r.writeStage(ctx, *s)
	if err != nil {
		return nil, err
	}
	// This moves nothing, but fails once the batch's refs are deleted. Nobody would delete a later one.
	batchExists := gitstore.Move{Name: refStart, Old: r.ref.Start, New: r.ref.Start}
	for {
		err := r.push(ctx, batchExists, gitstore.Move{Name: refStage(s.Agent), Old: old, New: commit})
		if !errors.Is(err, gitstore.ErrMoved) {
			return s, err
		}
		other, otherCommit, err := r.fetchStage(ctx, s.Turn)
		if err != nil {
			return nil, err
		}
		turnEnded := otherCommit == ""
		if turnEnded || !s.supersedes(other) {
			return other, nil
		}
		old = otherCommit
	}
}

// supersedes reports whether s has come further than another worker's stage of the same turn.
func (s *stage) supersedes(other *stage) bool {
	if !s.forLander() || other.forLander() {
		return false
	}
	seq := s.Task.Seq + 1
	if s.Submission != nil {
		seq = s.Submission.Seq
	}
	return other.Task.Seq < seq // otherwise the other has had its verdict, and is past this point
}

// work has the turn's worker go on from s, which it updates even if it fails.
func (r *replica) work(ctx context.Context, a Attempt, s *stage) (orchestrator.Result, error) {
	if s.Task.Head == "" {
		tip, err := r.latestTip(ctx, a.Tip)
		if err != nil {
			return orchestrator.Result{}, err
		}
		tip, err = r.converter.FromRemote(ctx, tip)
		if err != nil {
			return orchestrator.Result{}, err
		}
		s.Task.Head = tip
		s.Task.Files = tip
		s.Task.Given = tip
	}
	if err := r.importEdits(s); err != nil {
		return orchestrator.Result{}, err
	}

	run := app.ItemRun{Turn: s.Turn, Earlier: s.Events, Observe: s.observe}
	item, result := r.items.Work(ctx, run, a.budget(), func(c changeset.Claim) changeset.Slot {
		c.Resumed = true // the task has been imported
		return stageSlot{Slot: r.workspace.Claim(c), stage: s}
	})
	if item.Status == orchestrator.ItemPending {
		s.Seconds = item.Seconds
	} else {
		s.Item = &item
	}
	for _, text := range r.notices.take() {
		s.addNotice(notice{Text: text})
	}
	return result, r.exportEdits(s)
}

// budget is the most that the turn may have used when the attempt ends.
func (a Attempt) budget() app.ItemBudget {
	budget := app.ItemBudget{Share: !a.Last}
	ceiling := a.Used.Plus(a.Grant)
	if a.Grant.Tokens > 0 {
		budget.Tokens = ceiling.Tokens
	}
	if a.Grant.Cost > 0 {
		budget.Cost = ceiling.Cost
	}
	return budget
}

// stageSlot is a slot that puts a pending submission in the stage, which takes it to the lander.
type stageSlot struct {
	changeset.Slot
	stage *stage
}

func (s stageSlot) Submit(ctx context.Context, sub changeset.Submission) (changeset.Landing, error) {
	l, err := s.Slot.Submit(ctx, sub)
	if errors.Is(err, changeset.ErrPending) {
		s.stage.Submission = &sub
	}
	return l, err
}

// nestedLog is where the workspace logs what an agent's own workers have edited. Without it,
// one that goes on elsewhere would seem to have changed nothing. The copies of files beside it only
// serve to count lines, and are as large as the project, so they do not travel.
func (r *replica) nestedLog(agent string) string {
	return filepath.Join(r.run.Nested(agent), inplace.LogFile)
}

// importEdits gives the workspace the edits and the log that s carries.
func (r *replica) importEdits(s *stage) error {
	log := r.nestedLog(s.Agent)
	if err := os.RemoveAll(filepath.Dir(log)); err != nil {
		return err
	}
	if s.Nested != "" {
		if err := writePrivate(log, s.Nested); err != nil {
			return err
		}
	}
	return r.workspace.ImportTasks(map[string]delivery.Task{s.Agent: s.Task})
}

// exportEdits moves the turn's edits and their log from the workspace to s.
func (r *replica) exportEdits(s *stage) error {
	exports, err := r.workspace.ExportTasks(s.Agent)
	export := exports[s.Agent]
	s.Task = export.Task
	s.Shelved = cmp.Or(export.Shelved, s.Shelved)
	if s.Task.Slot != "" {
		err = errors.Join(fmt.Errorf("the edits of %s could not be collected", s.Agent), err)
	}

	log := r.nestedLog(s.Agent)
	data, readErr := os.ReadFile(log)
	if !errors.Is(readErr, fs.ErrNotExist) { // there is none once the agent has submitted its change
		err = errors.Join(err, readErr)
	}
	s.Nested = string(data)
	return errors.Join(err, os.RemoveAll(filepath.Dir(log)))
}
