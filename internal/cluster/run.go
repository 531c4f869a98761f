package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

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

// newFollower lays the submitter's choices over those that a run has saved.
func (s *Submitter) newFollower(spec *runs.Batch, saved runs.Cluster) (*follower, error) {
	o := s.Options
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	project, err := app.Open(o)
	if err != nil {
		return nil, err
	}
	top, err := project.Types().Get(cmp.Or(o.Agent, "code"))
	if err != nil {
		return nil, err
	}
	saved.Remote = cmp.Or(s.Remote, saved.Remote, "origin")
	saved.Queue = cmp.Or(s.Queue, saved.Queue, DefaultQueue)
	saved.Window = cmp.Or(s.Window, saved.Window, DefaultWindow)
	saved.LostAfter = cmp.Or(s.LostAfter, saved.LostAfter, defaultLostAfter)
	if spec != nil {
		spec = new(project.Commands().SealBatch(*spec))
	}
	return &follower{
		Submitter: s,
		commands:  commands.Policy{Dir: dir, Config: o.Config, Env: o.Env, Privacy: project.Commands().Privacy},
		project:   project,
		top:       top,
		target:    delivery.Target{Branch: o.Branch, Patch: o.Patch, Parts: o.Publish.Wanted()},
		spec:      spec,
		saved:     saved,
		imported:  map[string]tally{},
	}, nil
}

// findRemote sets the remote's address, and the form in which the run remembers it.
func (f *follower) findRemote(ctx context.Context) error {
	address, err := gitstore.Address(ctx, f.commands.Dir, f.saved.Remote, f.commands.Env)
	if err != nil {
		return fmt.Errorf("--remote: %w; name a git remote that this machine and the workers can push to", err)
	}
	f.address = address
	// A name is saved as it is, since its URL may have the credentials. A path is made absolute.
	f.saved.Remote = withoutCredentials(f.saved.Remote)
	if strings.ContainsAny(f.saved.Remote, `/\.`) && filepath.IsAbs(address) {
		f.saved.Remote = address
	}
	return nil
}

func (f *follower) gatherSettings() error {
	for _, preload := range f.Options.Skills {
		if _, err := f.project.Skills().Get(preload.Name); err != nil {
			return err
		}
	}
	var err error
	f.settings, f.notices, err = gather(f.project, f.commands, f.top)
	return err
}

// begin saves a new run, which has its folder and its change, and carries it out.
func (f *follower) begin(ctx context.Context) orchestrator.Result {
	if err := f.saveNewRun(); err != nil {
		return f.abort(ctx, err)
	}
	f.resubmit = f.saved.Job == ""
	return f.carryOut(ctx, new(orchestrator.History))
}

func (f *follower) saveNewRun() error {
	if err := f.run.SaveSettings(f.runSettings()); err != nil {
		return err
	}
	if err := f.run.SaveBatch(*f.spec); err != nil {
		return err
	}
	if err := f.run.SaveCluster(f.saved); err != nil {
		return err
	}
	var err error
	f.journal, err = journal.Create(f.run.Dir)
	return err
}

// abort closes a new run that could not begin, and returns its result.
func (f *follower) abort(ctx context.Context, err error) orchestrator.Result {
	_, isUsage := errors.AsType[usageError](err)
	status := orchestrator.StatusFailed
	switch {
	case ctx.Err() != nil:
		status = orchestrator.StatusInterrupted
	case isUsage || errors.Is(err, errGone):
		status = orchestrator.StatusInvalid
	}
	err = errors.Join(err, f.close())
	return new(orchestrator.State).Summarize(status, err.Error())
}

// runSettings returns what the run must remember of the options.
func (f *follower) runSettings() runs.Settings {
	o := f.Options
	s := runs.SettingsOf(o.Config)
	s.Agent = f.top.Name
	s.ReadOnly = o.ReadOnly
	s.Yes = o.Yes
	for _, skill := range o.Skills {
		s.Skills = append(s.Skills, runs.Skill(skill))
	}
	if f.adopted != nil {
		s = *f.adopted
		s.Yes = false
	}
	s = f.commands.SealSettings(s)
	s.State = o.Env.StateDir()
	s.Branch = f.target.Branch
	s.Publish = o.Publish.Stored()
	s.Patch = ""
	if f.target.Patch != "" {
		s.Patch, _ = filepath.Abs(f.target.Patch) // it fails only if the current folder is gone
	}
	return s
}

// carryOut leads the run until it ends, and closes it.
func (f *follower) carryOut(ctx context.Context, history *orchestrator.History) orchestrator.Result {
	o := f.Options
	redact := secret.Redactor(f.commands.Secrets())
	hooks := f.commands.Hooks(ctx, f.run, redact)
	hooks.Recall(history.Agents)
	tracer := tracing.Start(o.Env.List(), func(text string) { o.Log.Warn().Msg(text) })
	tracer.Recall(history.Agents)

	cfg := orchestrator.Config{
		ID:      f.run.ID,
		Dir:     f.run.Project,
		Agent:   f.top,
		Types:   f.project.Types(),
		Leader:  f,
		Journal: f.journal,
		Redact:  redact,
		Limits:  orchestrator.Limits{Tokens: o.Config.Limits.Tokens, Cost: o.Config.Limits.Cost},
		Notices: f.notices,
		Check:   redact(f.project.DescribeVerify()),
		Workspace: func(_ context.Context, host changeset.Host) changeset.Workspace {
			f.notify = host.Notify
			return f
		},
		Observe: func(e orchestrator.Event) {
			f.count(e)
			hooks.Observe(e)
			tracer.Observe(e)
			if o.Observe != nil {
				o.Observe(e)
			}
		},
	}
	if untrusted := f.project.Untrusted(); untrusted != "" {
		cfg.Notices = append(cfg.Notices, untrusted)
	}
	message := f.spec.Prompt
	if history.Seq > 0 {
		message = ""
	}

	result := orchestrator.Resume(ctx, cfg, history, message)
	if err := errors.Join(f.close(), tracer.Close()); err != nil {
		result.Notices = append(result.Notices, err.Error())
	}
	result.Notices = append(result.Notices, hooks.Finish(f.top.Name, result)...)
	return result
}

func (f *follower) close() error {
	if f.remote != nil {
		f.remote.Close()
	}
	var err error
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
