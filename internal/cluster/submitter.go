package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// StatusDetached is that of a batch which goes on without its submitter.
const StatusDetached orchestrator.Status = "detached"

// The defaults of [Choices], and the largest window, which is half of the children that Temporal lets a workflow have.
const (
	DefaultQueue     = "muster"
	DefaultWindow    = 64
	defaultLostAfter = time.Minute
	MaxWindow        = 1000
)

// Choices say how a batch uses the cluster. A zero field is as it was for the run, or the default.
type Choices struct {
	Remote, Queue string
	Window        int
	LostAfter     time.Duration
	// Detach returns once the batch is submitted.
	Detach bool
}

// Submitter is the user's end of a batch. To the rest of muster that is a run like any other: the
// workers' events join its journal as their items end, and what has landed is its change.
type Submitter struct {
	Engine Engine
	Choices
	// Options must have a Config. No model is called here.
	Options app.Options

	leftRunning atomic.Bool
}

// LeftRunning reports whether the submitter was interrupted while its batch went on in the cluster.
// It may be called from any goroutine, and has its answer by the time of [orchestrator.EventRunFinished].
func (s *Submitter) LeftRunning() bool { return s.leftRunning.Load() }

func refused(err error) orchestrator.Result {
	return new(orchestrator.State).Summarize(orchestrator.StatusInvalid, err.Error())
}

// usageError is an error of the user's that shows only once a run has its folder.
type usageError struct{ error }

func (s *Submitter) state() runs.State { return runs.State(s.Options.Env.StateDir()) }

// Batch submits b, follows it to its end and delivers the change. Cancelling ctx leaves it running.
func (s *Submitter) Batch(ctx context.Context, b app.Batch) orchestrator.Result {
	spec := &runs.Batch{Spec: b.Spec, Check: b.Check, Scope: b.Scope, Key: b.Key, MaxFailures: s.Options.Batch.MaxFailures}
	f, err := s.newFollower(spec, runs.Cluster{})
	if err != nil {
		return refused(err)
	}
	if err := f.checkNewBatch(ctx); err != nil {
		return refused(err)
	}
	unclaim, err := f.target.Claim(ctx, f.state(), runs.Run{Project: f.commands.Dir}, f.commands.Env)
	if err != nil {
		return refused(err)
	}
	defer unclaim()
	f.run, f.release, err = s.state().Create(f.commands.Dir)
	if err != nil {
		return f.abort(ctx, err)
	}
	if err := f.takeSnapshot(ctx); err != nil {
		return f.abort(ctx, err)
	}
	return f.begin(ctx)
}

// checkNewBatch finds what is wrong before anything is submitted, and gathers the settings.
func (f *follower) checkNewBatch(ctx context.Context) error {
	if err := commands.CheckSpec(f.spec.Spec, f.spec.Check, f.spec.Scope); err != nil {
		return err
	}
	if err := f.project.CheckCodemod(f.spec.Exec, f.top); err != nil {
		return err
	}
	if err := f.target.Check(ctx, f.state(), f.commands.Dir, f.commands.Env); err != nil {
		return err
	}
	if err := f.findRemote(ctx); err != nil {
		return err
	}
	if err := f.gatherSettings(); err != nil {
		return err
	}
	return f.explain(gitstore.Reach(ctx, f.address, f.commands.Dir, f.commands.Env))
}

// takeSnapshot starts the run's change from the user's files. Workers do not need their history, so it is left out.
func (f *follower) takeSnapshot(ctx context.Context) error {
	change, start, err := delivery.Begin(ctx, f.state(), f.run, f.commands.Env, f.commands.Config.Sandbox.Hide...)
	if err != nil {
		return fmt.Errorf("take a snapshot of the project: %w", err)
	}
	f.change = change
	f.notices = append(f.notices, start.LeftOut...)
	root, err := change.Store.Orphan(ctx, start.Commit)
	if err != nil {
		return err
	}
	return change.Update(func(r *delivery.Record) {
		r.Start = root
		r.Tip = root
	})
}

// Adopt follows a batch that was submitted on another machine, into the project here.
func (s *Submitter) Adopt(ctx context.Context, id string) orchestrator.Result {
	status, err := s.Engine.Status(ctx, id)
	if err == nil && !validName(id) {
		err = ErrUnknown
	}
	if err != nil {
		return refused(fmt.Errorf("batch %s: %w; muster-cluster status lists them", id, err))
	}
	f, err := s.newFollower(nil, runs.Cluster{
		Remote:    status.Remote,
		Queue:     status.Queue,
		Window:    status.Window,
		LostAfter: status.LostAfter,
		Job:       status.Job,
	})
	if err != nil {
		return refused(err)
	}
	if err := f.findRemote(ctx); err != nil {
		return refused(err)
	}
	f.run, f.release, err = s.state().CreateAs(f.commands.Dir, id)
	if err != nil {
		return f.abort(ctx, err)
	}
	if err := f.adopt(ctx, status.Start); err != nil {
		return f.abort(ctx, err)
	}
	return f.begin(ctx)
}

// adopt makes the run that of the remote's job, which began on the commit start. Its target is the submitter's, unless another is given.
func (f *follower) adopt(ctx context.Context, start string) error {
	var err error
	f.change, _, err = delivery.Begin(ctx, f.state(), f.run, f.commands.Env, f.commands.Config.Sandbox.Hide...)
	if err != nil {
		return err
	}
	j, err := f.fetchJob(ctx, "")
	if err != nil {
		return err
	}
	start, err = f.converter.FromRemote(ctx, start)
	if err != nil {
		return err
	}
	f.spec = &j.Batch
	f.adopted = &j.Run
	if f.target == (delivery.Target{}) {
		f.target.Branch = j.Run.Branch
		if j.Run.Patch != "" {
			f.target.Patch = filepath.Base(j.Run.Patch)
		}
	}
	if f.target.Branch != "" {
		f.Options.Publish = f.Options.Publish.Or(j.Run.Publish.Adopted())
		f.target.Parts = f.Options.Publish.Wanted()
	}

	if _, err := f.change.Store.Tree(ctx, j.Head); err != nil && f.target.Patch == "" {
		return usageError{fmt.Errorf("the batch began on the commit %s, which %s lacks; fetch it, or use --patch", j.Head, f.commands.Dir)}
	}
	if err := f.target.Check(ctx, f.state(), f.commands.Dir, f.commands.Env); err != nil {
		return usageError{err}
	}
	return f.change.Update(func(r *delivery.Record) {
		r.Start = start
		r.Tip = start
		r.Head = j.Head
		r.Branch = j.Branch
	})
}

// Attach follows a run of this machine to its end. With resubmit, one that has stopped or has items
// left is submitted anew, with the settings that [app.Reopen] would give it.
func (s *Submitter) Attach(ctx context.Context, run runs.Run, resubmit bool) orchestrator.Result {
	f, err := s.followerOf(run)
	if err != nil {
		return refused(err)
	}
	f.resubmit = resubmit
	if err := f.findRemote(ctx); err != nil {
		return refused(err)
	}
	if err := f.target.CheckFor(ctx, f.state(), run, f.commands.Env); err != nil {
		return refused(err)
	}
	if resubmit {
		if err := f.gatherSettings(); err != nil {
			return refused(err)
		}
	}
	f.release, err = run.Hold()
	if err != nil {
		return refused(fmt.Errorf("another process here follows the batch: %w", err))
	}
	unclaim, err := f.target.Claim(ctx, f.state(), run, f.commands.Env)
	if err != nil {
		return refused(errors.Join(err, f.release()))
	}
	defer unclaim()
	history, err := f.reopen(ctx)
	if err != nil {
		return refused(errors.Join(err, f.close()))
	}

	done := history.Result
	delivered := done != nil && !done.Status.Resumable() && f.saved.Job == ""
	if delivered && !resubmit {
		done.Notices = append(done.Notices, "this batch had been delivered already")
		_ = f.close() // nothing was written
		return *done
	}
	return f.carryOut(ctx, history)
}

// followerOf returns the follower of an earlier run, with the options that the run has saved.
func (s *Submitter) followerOf(run runs.Run) (*follower, error) {
	spec, err := run.Batch()
	if err != nil {
		return nil, err
	}
	saved, err := run.Cluster()
	if err != nil {
		return nil, err
	}
	if spec == nil || saved == nil {
		return nil, fmt.Errorf("run %s was not submitted to a cluster; muster resume continues it", run.ID)
	}
	if err := s.restoreOptions(run); err != nil {
		return nil, err
	}
	f, err := s.newFollower(spec, *saved)
	if err != nil {
		return nil, err
	}
	f.run = run
	return f, nil
}

func (s *Submitter) restoreOptions(run runs.Run) error {
	saved, err := run.Settings()
	if err != nil {
		return err
	}
	o := &s.Options
	if o.Branch == "" && o.Patch == "" {
		o.Branch = saved.Branch
		o.Patch = saved.Patch
	}
	o.Dir = run.Project
	o.Agent = saved.Agent
	o.ReadOnly = o.ReadOnly || saved.ReadOnly
	o.Yes = o.Yes || saved.Yes
	for _, skill := range saved.Skills {
		o.Skills = append(o.Skills, orchestrator.Preload(skill))
	}
	return saved.Restore(o.Config)
}

// reopen opens the journal and the change of a run that is held.
func (f *follower) reopen(ctx context.Context) (*orchestrator.History, error) {
	history := new(orchestrator.History)
	var err error
	f.journal, err = journal.Open(f.run.Dir, func(e orchestrator.Event) {
		history.Apply(e)
		f.count(e)
	})
	if err != nil {
		return nil, err
	}
	f.change, err = delivery.Open(ctx, f.state(), f.run, f.commands.Env)
	return history, err
}
