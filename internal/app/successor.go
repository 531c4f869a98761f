package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/batch/carry"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/slots"
	"github.com/muster/muster/orchestrator"
)

// This file starts a run that takes over the work of an earlier run of its batch.

// A newBatch is the first run of a batch, or a successor, before it has a folder.
type newBatch struct {
	runs.Batch
	// identity is zero if the caller has none for it.
	identity runs.Identity
	// predecessor is nil for the first run.
	predecessor *runs.Run
	amendments  []carry.Amendment
	// sameStart has it start from the files that its predecessor started from.
	sameStart bool
}

// Amend drops some items of the batch that [Reopen] found, and has others done again. That takes a new run, which keeps the rest.
// With sameStart, a branch or a patch stays on the commit that it had, which the project must still have.
func (s *Session) Amend(ctx context.Context, amendments []carry.Amendment, sameStart bool) orchestrator.Result {
	s.commands.Refresh()
	b, err := s.amended(amendments)
	if err == nil {
		err = s.checkRedo(ctx, b)
	}
	if err != nil {
		return s.redacted(refused(err))
	}
	b.sameStart = sameStart && s.target() != delivery.Target{}
	return s.redacted(s.begin(ctx, b.Prompt, b))
}

func (s *Session) amended(amendments []carry.Amendment) (*newBatch, error) {
	saved, err := s.latest.Batch()
	if err != nil {
		return nil, err
	}
	if saved == nil {
		return nil, fmt.Errorf("run %s is not a batch, so it takes neither --redo nor --drop", s.latest.ID)
	}
	series, err := s.latest.Series()
	if err != nil {
		return nil, err
	}
	work, err := carry.Load(*s.latest)
	if err != nil {
		return nil, err
	}
	b := &newBatch{Batch: *saved, identity: series.Identity, predecessor: s.latest}
	for _, a := range amendments {
		a.Note = s.commands.Redact(a.Note)
		item, err := work.Resolve(b.Items, a.Item)
		a.Item = item.Name
		switch {
		case err != nil:
			return nil, err
		case !a.Drop && s.modelless:
			return nil, errors.New("--redo gives an item to a worker, which needs a model; pass --model")
		case slices.ContainsFunc(b.amendments, func(other carry.Amendment) bool { return other.Item == a.Item && other.Drop != a.Drop }):
			return nil, fmt.Errorf("the item %q is given to both --redo and --drop; choose one", a.Item)
		}
		if !slices.ContainsFunc(b.Items, func(other batch.Item) bool { return other.Name == item.Name }) {
			b.Items = append(b.Items, item)
		}
		b.amendments = append(b.amendments, a)
	}
	return b, nil
}

// targetOwner returns the run whose branch or patch is not in the way of a new run. It has only a Project if there is none.
func (s *Session) targetOwner(predecessor *runs.Run) runs.Run {
	var owner runs.Run
	if predecessor != nil {
		owner = *predecessor
	}
	owner.Project = s.opts.Dir // it may have worked in another copy
	return owner
}

// holdPredecessor keeps predecessor, if there is one, from going on until release is called, and checks that a successor may replace what it left.
func (s *Session) holdPredecessor(ctx context.Context, predecessor *runs.Run) (release func(), err error) {
	if predecessor == nil {
		return func() {}, nil
	}
	unlock, err := predecessor.Hold()
	if err != nil {
		return nil, err
	}
	release = sync.OnceFunc(func() { _ = unlock() }) // the end of the process unlocks it too
	err = s.checkIsLast(*predecessor)
	if err == nil {
		err = s.target().CheckAfter(context.WithoutCancel(ctx), s.state(), s.targetOwner(predecessor), s.opts.Env)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// checkIsLast refuses a run that has a successor, since both would pay for the same items. The caller holds the run.
func (s *Session) checkIsLast(run runs.Run) error {
	if later, ok := runs.Successors(s.state().List())[run.ID]; ok {
		return fmt.Errorf("run %s has taken over from run %s; go on with that one", later.ID, run.ID)
	}
	return nil
}

// freeSlots ends the reservations that a killed run has left, once it has been replaced and so will never collect them.
func (s *Session) freeSlots(ctx context.Context, replaced runs.Run) {
	unmark := func(slot *slots.Slot, _ []string) error { return slot.Unmark() }
	if err := slots.Reclaim(ctx, s.state().Project(replaced.Project).Slots(), replaced.Dir, unmark); err != nil {
		s.opts.Log.Warn().Msgf("could not free the slots of run %s: %v", replaced.ID, err)
	}
}

// storeBatch writes a batch into the folder of a new run, with all that it takes over.
func (s *Session) storeBatch(ctx context.Context, run runs.Run, b *newBatch) error {
	series := runs.Series{First: run.ID, Identity: b.identity}
	var err error
	switch {
	case b.predecessor != nil:
		series, err = s.takeOver(ctx, run, b)
		if err != nil {
			return fmt.Errorf("take over the work of run %s: %w; without --resume, the batch starts afresh", b.predecessor.ID, err)
		}
	case !s.writes():
		work, err := carry.Load(run)
		if err != nil {
			return err
		}
		if _, err := work.Audit(ctx, run.Project, b.Items); err != nil {
			return err
		}
		if err := work.Save(); err != nil {
			return err
		}
	}
	if len(series.Prompts) > 0 {
		if err := run.SaveSeries(series); err != nil {
			return err
		}
	}
	return run.SaveBatch(b.Batch)
}

// takeOver gives run the work of b's predecessor, and b's items the user's notes. It returns the run's place in its series.
func (s *Session) takeOver(ctx context.Context, run runs.Run, b *newBatch) (_ runs.Series, err error) {
	from := *b.predecessor
	earlier, err := from.Series()
	if err != nil {
		return runs.Series{}, err
	}
	work, err := carry.Gather(ctx, s.state(), from, run, s.opts.Env)
	if err != nil {
		return runs.Series{}, err
	}
	work.InTree = s.target() == delivery.Target{}
	next := carry.Successor{Spec: b.Spec, Codemod: b.identity.Codemod, Amendments: b.amendments}
	if s.writes() {
		change, leftOut, beginErr := s.target().BeginAfter(ctx, s.state(), run, from, b.sameStart, s.opts.Env, s.opts.Config.Sandbox.Hide...)
		if beginErr != nil {
			return runs.Series{}, beginErr
		}
		defer func() { err = errors.Join(err, change.Close()) }()
		start, err := change.Store.List(ctx, change.Record().Start)
		if err != nil {
			return runs.Series{}, err
		}
		next.Base = carry.Versions(start)
		next.Read = change.Store.ReadBlob
		work.Notices = leftOut
	} else {
		next.Base, err = work.Audit(ctx, run.Project, b.Items)
		if err != nil {
			return runs.Series{}, err
		}
	}
	notice, err := work.Plan(ctx, next, from.ID)
	if err != nil {
		return runs.Series{}, err
	}
	work.Notices = append(work.Notices, notice)
	for i, item := range b.Items {
		if it := work.Items[item.Name]; it != nil && it.Note != "" {
			b.Items[i].Note = it.Note
		}
	}

	series := runs.Series{First: earlier.First, Number: earlier.Number + 1, Predecessor: from.ID, Spent: earlier.Spent.Add(work.Used), Identity: b.identity}
	series.Prompts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier.Prompts, b.identity.Prompts))))
	return series, work.Save()
}

// leadBatch has the held run's batch lead it, with what the earlier runs of that batch have done and spent.
func (s *Session) leadBatch(ctx context.Context, cfg *orchestrator.Config, h heldRun) error {
	work, err := carry.Load(h.run)
	if err != nil {
		return err
	}
	series, err := h.run.Series()
	if err != nil {
		return err
	}
	// The pool has no Notify until the workspace is opened.
	leader, err := s.leader(h.run, h.batch, func(text string) { s.models.Notify(text) })
	if err != nil {
		return err
	}
	cfg.Notices = append(cfg.Notices, s.setAsideClosed(ctx, work, h.batch.Items)...)
	leader.TakeOver(work, h.amending)
	cfg.Leader = leader
	cfg.Spent = series.Spent
	cfg.Notices = append(cfg.Notices, work.Notices...)
	return nil
}
