package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/inplace"
	"github.com/muster/muster/orchestrator"
)

// member is one turn of a group.
type member struct {
	attempt Attempt
	// out is filled in as the work goes, so that the cost is known after an error too.
	out Outcome
	// stage is set while it waits for its push, in place of the commit old. result says how the work on it stopped.
	stage  *stage
	old    string
	result orchestrator.Result
	// waited is how long its model requests took.
	waited time.Duration
	// unlock lets another attempt on this machine have the turn.
	unlock func()
}

// advance takes a turn as far as it can, and leaves its stage for [replica.pushMembers].
// A turn whose stage on the remote is ready for the lander is not done again.
func (r *replica) advance(ctx context.Context, m *member) error {
	a := m.attempt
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
	m.unlock = sync.OnceFunc(func() { lock.Release(1) })

	s := &stage{Turn: turn}
	if a.Begun {
		s, m.old, err = r.fetchStage(ctx, turn)
		if err != nil {
			return err
		}
	}
	before := s.used()
	m.out = Outcome{Step: StepPaused, Used: before, Found: before.Tokens > a.Used.Tokens}
	if s.forLander() {
		return m.out.setStep(s, orchestrator.Result{})
	}

	pushedEvents := len(s.Events)
	m.result, err = r.work(ctx, m, s)
	m.out.Wasted = s.used().Minus(before) // until the stage is pushed
	if err != nil {
		return err
	}
	if err := r.withholdUnfiltered(context.WithoutCancel(ctx), s, pushedEvents); err != nil {
		return err
	}
	if len(s.Events) == 0 { // without events, the submitter could not tell that there is a stage
		return m.out.setStep(s, m.result)
	}
	m.stage = s
	return nil
}

// pushMembers pushes the stages that wait, together if it can, and completes their outcomes. It goes on if ctx ends.
func (r *replica) pushMembers(ctx context.Context, members []*member) error {
	ctx = context.WithoutCancel(ctx)
	members = slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.stage == nil })
	if len(members) == 0 {
		return nil
	}
	var moves []gitstore.Move
	for _, m := range members {
		commit, err := r.writeStage(ctx, *m.stage)
		if err != nil {
			return err
		}
		moves = append(moves, gitstore.Move{Name: refStage(m.stage.Agent), Old: m.old, New: commit})
	}
	pushErr := r.pushStages(ctx, moves...)
	if pushErr != nil && !errors.Is(pushErr, gitstore.ErrMoved) {
		return pushErr
	}

	var faults error
	for i, m := range members {
		standing := m.stage
		if pushErr != nil {
			var err error
			standing, err = r.pushAmongOthers(ctx, m.stage, moves[i])
			if err != nil {
				return err
			}
		}
		m.out.Used = standing.used()
		if standing == m.stage {
			m.out.Wasted = Amount{}
		}
		m.stage = nil
		m.unlock()
		faults = errors.Join(faults, m.out.setStep(standing, m.result))
	}
	return faults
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

// pushStages makes the moves unless the batch's refs have been deleted, since nobody would delete a later one.
func (r *replica) pushStages(ctx context.Context, moves ...gitstore.Move) error {
	batchExists := gitstore.Move{Name: refStart, Old: r.ref.Start, New: r.ref.Start}
	return r.push(ctx, append([]gitstore.Move{batchExists}, moves...)...)
}

// pushAmongOthers makes the move that pushes s, and returns the stage that stands.
// That may be another one, which a worker that was given up for lost has pushed meanwhile.
func (r *replica) pushAmongOthers(ctx context.Context, s *stage, move gitstore.Move) (*stage, error) {
	for {
		err := r.pushStages(ctx, move)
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
		move.Old = otherCommit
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
func (r *replica) work(ctx context.Context, m *member, s *stage) (orchestrator.Result, error) {
	a := m.attempt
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

	var asked time.Time
	observe := func(e orchestrator.Event) {
		if e.Type == orchestrator.EventRequest {
			asked = time.Now()
		} else if e.Usage != nil && !asked.IsZero() {
			m.waited += time.Since(asked)
		}
		s.observe(e)
	}
	run := app.ItemRun{Turn: s.Turn, Earlier: s.Events, Observe: observe}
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
