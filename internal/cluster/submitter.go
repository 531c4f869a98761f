package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/ui/tracing"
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
	DefaultLostAfter = time.Minute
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
}

func refused(err error) orchestrator.Result {
	return new(orchestrator.State).Summarize(orchestrator.StatusInvalid, err.Error())
}

// mistake is an error of the user's that shows only once a run has its folder.
type mistake struct{ error }

func (s *Submitter) state() runs.State { return runs.State(s.Options.Env.StateDir()) }

// Batch submits b, follows it to its end and delivers the change. Cancelling ctx leaves it running.
func (s *Submitter) Batch(ctx context.Context, b app.Batch) orchestrator.Result {
	f, err := s.follower(&runs.Batch{Spec: b.Spec, Check: b.Check, Scope: b.Scope, Key: b.Key, MaxFailures: s.Options.Batch.MaxFailures}, runs.Cluster{})
	if err == nil {
		err = cmp.Or(commands.CheckSpec(b.Spec, b.Check, b.Scope), f.target.Check(ctx, s.state(), f.commands.Dir, f.commands.Env), f.locate(ctx), f.gather())
	}
	if err == nil {
		err = f.explain(gitstore.Reach(ctx, f.address, f.commands.Dir, f.commands.Env))
	}
	if err != nil {
		return refused(err)
	}
	return f.begin(ctx, func() (runs.Run, func() error, error) { return s.state().Create(f.commands.Dir) }, func() (err error) {
		var start gitstore.Snapshot
		if f.change, start, err = delivery.Begin(ctx, s.state(), f.run, f.commands.Env); err != nil {
			return fmt.Errorf("take a snapshot of the project: %w", err)
		}
		// Workers need the files, and not their history.
		root, err := f.change.Store.Orphan(ctx, start.Commit)
		f.notices = append(f.notices, start.LeftOut...)
		return cmp.Or(err, f.change.Update(func(r *delivery.Record) { r.Start, r.Tip = root, root }))
	})
}

// Adopt follows a batch that was submitted on another machine, into the project here.
func (s *Submitter) Adopt(ctx context.Context, id string) orchestrator.Result {
	status, err := s.Engine.Status(ctx, id)
	if err != nil || !validName(id) {
		return refused(fmt.Errorf("batch %s: %w; muster-cluster status lists them", id, cmp.Or(err, ErrUnknown)))
	}
	f, err := s.follower(nil, runs.Cluster{Remote: status.Remote, Queue: status.Queue, Window: status.Window, LostAfter: status.LostAfter, Job: status.Job})
	if err = cmp.Or(err, f.locate(ctx)); err != nil {
		return refused(err)
	}
	return f.begin(ctx, func() (runs.Run, func() error, error) { return s.state().CreateAs(f.commands.Dir, id) }, func() (err error) {
		if f.change, _, err = delivery.Begin(ctx, s.state(), f.run, f.commands.Env); err != nil {
			return err
		}
		j, err := f.fetchJob(ctx)
		if err != nil {
			return err
		}
		return f.adopt(ctx, j, status.Start)
	})
}

// Attach follows a run of this machine to its end. With again, one that has stopped or has items
// left is submitted anew, with the settings that [app.Reopen] would give it.
func (s *Submitter) Attach(ctx context.Context, run runs.Run, again bool) orchestrator.Result {
	b, err := run.Batch()
	saved, savedErr := run.Cluster()
	if err = cmp.Or(err, savedErr); err == nil && (b == nil || saved == nil) {
		err = fmt.Errorf("run %s was not submitted to a cluster; muster resume continues it", run.ID)
	}
	if err = cmp.Or(err, s.restore(run)); err != nil {
		return refused(err)
	}
	f, err := s.follower(b, *saved)
	if err == nil {
		f.run, f.again = run, again
		err = cmp.Or(f.locate(ctx), f.target.CheckFor(ctx, s.state(), run, f.commands.Env))
	}
	if err == nil && again {
		err = f.gather()
	}
	if err != nil {
		return refused(err)
	}
	if f.release, err = run.Hold(); err != nil {
		return refused(fmt.Errorf("another process here follows the batch: %w", err))
	}
	history := new(orchestrator.History)
	f.journal, err = journal.Open(run.Dir, func(e orchestrator.Event) { history.Apply(e); f.count(e) })
	if err == nil {
		f.change, err = delivery.Open(ctx, s.state(), run, f.commands.Env)
	}
	if err != nil {
		return refused(errors.Join(err, f.close()))
	}
	if done := history.Result; done != nil && f.saved.Job == "" && !again && !done.Status.Resumable() {
		done.Notices = append(done.Notices, "this batch had been delivered already")
		_ = f.close() // nothing was written
		return *done
	}
	return f.carryOut(ctx, history)
}

func (s *Submitter) restore(run runs.Run) error {
	saved, err := run.Settings()
	o := &s.Options
	if o.Branch == "" && o.Patch == "" {
		o.Branch, o.Patch = saved.Branch, saved.Patch
	}
	o.Dir, o.Agent, o.ReadOnly, o.Yes = run.Project, saved.Agent, o.ReadOnly || saved.ReadOnly, o.Yes || saved.Yes
	for _, skill := range saved.Skills {
		o.Skills = append(o.Skills, orchestrator.Preload(skill))
	}
	return cmp.Or(err, saved.Restore(o.Config))
}

func (s *Submitter) follower(b *runs.Batch, saved runs.Cluster) (*follower, error) {
	o := s.Options
	f := &follower{Submitter: s, spec: b, saved: saved, imported: map[string]tally{}, target: delivery.Target{Branch: o.Branch, Patch: o.Patch}}
	f.saved.Remote, f.saved.Queue = cmp.Or(s.Remote, saved.Remote, "origin"), cmp.Or(s.Queue, saved.Queue, DefaultQueue)
	f.saved.Window, f.saved.LostAfter = cmp.Or(s.Window, saved.Window, DefaultWindow), cmp.Or(s.LostAfter, saved.LostAfter, DefaultLostAfter)
	dir, err := filepath.Abs(o.Dir)
	if f.commands = (commands.Policy{Dir: dir, Config: o.Config, Env: o.Env}); err != nil {
		return f, err
	}
	if f.project, err = app.Open(o); err != nil {
		return f, err
	}
	f.top, err = f.project.Types().Get(cmp.Or(o.Agent, "code"))
	return f, err
}

func (f *follower) locate(ctx context.Context) (err error) {
	if f.address, err = gitstore.Address(ctx, f.commands.Dir, f.saved.Remote, f.commands.Env); err != nil {
		return fmt.Errorf("--remote: %w; name a git remote that this machine and the workers can push to", err)
	}
	// A name stays, since its URL may have the credentials.
	if f.saved.Remote = public(f.saved.Remote); strings.ContainsAny(f.saved.Remote, `/\.`) && filepath.IsAbs(f.address) {
		f.saved.Remote = f.address
	}
	return nil
}

func (f *follower) gather() (err error) {
	for _, preload := range f.Options.Skills {
		if _, err := f.project.Skills().Get(preload.Name); err != nil {
			return err
		}
	}
	f.settings, f.notices, err = gather(f.project, f.commands, f.top)
	return err
}

// begin makes the run's folder, has fill give it a change, and carries it out.
func (f *follower) begin(ctx context.Context, create func() (runs.Run, func() error, error), fill func() error) orchestrator.Result {
	var err error
	if f.run, f.release, err = create(); err == nil {
		err = fill()
	}
	if err == nil {
		err = cmp.Or(f.run.SaveSettings(f.runSettings()), f.run.SaveBatch(*f.spec), f.run.SaveCluster(f.saved))
	}
	if err == nil {
		f.journal, err = journal.Create(f.run.Dir)
	}
	if err != nil {
		status := orchestrator.StatusFailed
		if ctx.Err() != nil {
			status = orchestrator.StatusInterrupted
		} else if _, wrong := errors.AsType[mistake](err); wrong || errors.Is(err, errGone) {
			status = orchestrator.StatusInvalid
		}
		return new(orchestrator.State).Summarize(status, errors.Join(err, f.close()).Error())
	}
	f.again = f.saved.Job == ""
	return f.carryOut(ctx, new(orchestrator.History))
}

// adopt makes the run that of the job. Its target is the submitter's, unless another is given.
func (f *follower) adopt(ctx context.Context, j *job, start string) error {
	if f.spec, f.adopted = &j.Batch, &j.Run; f.target == (delivery.Target{}) {
		if f.target.Branch = j.Run.Branch; j.Run.Patch != "" {
			f.target.Patch = filepath.Base(j.Run.Patch)
		}
	}
	if _, err := f.change.Store.Tree(ctx, j.Head); err != nil && f.target.Patch == "" {
		return mistake{fmt.Errorf("the batch began on the commit %s, which %s lacks; fetch it, or use --patch", j.Head, f.commands.Dir)}
	}
	if err := f.target.Check(ctx, f.state(), f.commands.Dir, f.commands.Env); err != nil {
		return mistake{err}
	}
	return f.change.Update(func(r *delivery.Record) { r.Start, r.Tip, r.Head, r.Branch = start, start, j.Head, j.Branch })
}

// runSettings returns what the run must remember of the options.
func (f *follower) runSettings() runs.Settings {
	o := f.Options
	s := runs.SettingsOf(o.Config)
	s.Agent, s.ReadOnly, s.Yes = f.top.Name, o.ReadOnly, o.Yes
	for _, skill := range o.Skills {
		s.Skills = append(s.Skills, runs.Skill(skill))
	}
	if f.adopted != nil {
		s = *f.adopted
		s.Yes = false
	}
	if s.State, s.Branch, s.Patch = o.Env.StateDir(), f.target.Branch, ""; f.target.Patch != "" {
		s.Patch, _ = filepath.Abs(f.target.Patch) // it fails only if the current folder is gone
	}
	return s
}

func (f *follower) carryOut(ctx context.Context, history *orchestrator.History) orchestrator.Result {
	o, redact := f.Options, secret.Redactor(f.commands.Secrets())
	hooked := f.commands.Hooks(ctx, f.run, redact)
	tracer := tracing.Start(o.Env.List(), func(text string) { o.Log.Warn().Msg(text) })
	hooked.Recall(history.Agents)
	tracer.Recall(history.Agents)
	message := f.spec.Prompt
	if history.Seq > 0 {
		message = ""
	}
	result := orchestrator.Resume(ctx, orchestrator.Config{
		ID: f.run.ID, Dir: f.run.Project, Agent: f.top, Types: f.project.Types(), Leader: f, Journal: f.journal, Redact: redact,
		Limits:  orchestrator.Limits{Tokens: o.Config.Limits.Tokens, Cost: o.Config.Limits.Cost},
		Notices: slices.DeleteFunc(append(f.notices, f.project.Untrusted()), func(notice string) bool { return notice == "" }),
		Workspace: func(_ context.Context, notify func(string)) changeset.Workspace {
			f.notify = notify
			return f
		},
		Observe: func(e orchestrator.Event) {
			f.count(e)
			hooked.Observe(e)
			if tracer.Observe(e); o.Observe != nil {
				o.Observe(e)
			}
		},
	}, history, message)
	if err := errors.Join(f.close(), tracer.Close()); err != nil {
		result.Notices = append(result.Notices, err.Error())
	}
	result.Notices = append(result.Notices, hooked.Finish(f.top.Name, result)...)
	return result
}

func (f *follower) close() (err error) {
	if f.remote != nil {
		f.remote.Close()
	}
	if f.change != nil {
		err = f.change.Close()
	}
	if f.journal != nil {
		err = errors.Join(err, f.journal.Close())
	}
	if f.release != nil {
		err = errors.Join(err, f.release())
	}
	return err
}
