package app

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// Reopen is [New] for the earlier run whose id is, starts with or ends with id; "" is the latest in opts.Dir.
//
// The run keeps its folder, top agent, skills, target and workspace mode, and
// whatever flags set, unless a flag in opts.Config sets it anew. The other settings are those of today.
// A setting counts as a flag's if its entry in [configs.Config.Origins] starts with "--".
// Reopen writes the run's settings into opts.Config.
func Reopen(opts Options, id string) (*Session, error) {
	opts, run, saved, err := reopenOptions(opts, id)
	if err != nil {
		return nil, err
	}
	if err := saved.Restore(opts.Config); err != nil {
		return nil, err
	}
	s, err := open(opts, &run)
	if err != nil {
		return nil, err
	}
	s.checkChanged = !saved.SameCheck(opts.Config)
	return s, nil
}

// reopenOptions finds an earlier run, and returns opts with what the run keeps apart from its configuration.
func reopenOptions(opts Options, id string) (_ Options, run runs.Run, saved runs.Settings, err error) {
	dir, err := projectDir(opts.Dir)
	if err != nil {
		return opts, run, saved, err
	}
	run, err = runs.State(opts.Env.StateDir()).Find(dir, id)
	if err != nil {
		return opts, run, saved, err
	}
	if onCluster, _ := run.Cluster(); onCluster != nil {
		return opts, run, saved, fmt.Errorf("run %[1]s is a cluster's; muster-cluster resume %[1]s continues it", run.ID)
	}
	saved, err = run.Settings()
	if err != nil {
		return opts, run, saved, err
	}
	b, _ := run.Batch() // the resume reports one that cannot be read
	opts.ModelOptional = b != nil && b.Exec != ""
	opts.Dir = run.Project
	opts.Agent = saved.Agent
	opts.detected = saved.Verify.Detected
	opts.Branch = saved.Branch
	opts.Patch = saved.Patch
	opts.Onto = saved.Onto
	opts.Publish = opts.Publish.Or(saved.Publish)
	opts.Commit = opts.Commit || saved.Commit
	opts.ReadOnly = opts.ReadOnly || saved.ReadOnly
	opts.Yes = opts.Yes || saved.Yes
	opts.Chat = opts.Chat || saved.Chat
	for _, skill := range saved.Skills {
		opts.Skills = append(opts.Skills, orchestrator.Preload(skill))
	}
	if opts.Config == nil {
		opts.Config, err = configs.Load(configs.Sources{Dir: opts.Dir, File: saved.ConfigFile, Env: opts.Env, Trusted: saved.Trusted})
		if err != nil {
			return opts, run, saved, err
		}
	}
	return opts, run, saved, nil
}

// Resume continues the run that [Reopen] found, or else the last that s began. Each agent goes on
// where it was. A message is more to do; without one, a plan is approved, and a run that has
// finished only gives its result again, unless it fell short under other settings for verification. It is then verified again.
func (s *Session) Resume(ctx context.Context, message string) orchestrator.Result {
	if s.latest == nil {
		return refused(errors.New("there is no run to resume; use Reopen"))
	}
	run := *s.latest
	message = strings.TrimSpace(message)
	b, err := run.Batch()
	if err != nil {
		return refused(err)
	}
	if b != nil && message != "" {
		return refused(errors.New("a batch takes no follow-up; start another batch, or use muster run"))
	}
	if err := s.checkHasModel(b); err != nil {
		return refused(err)
	}
	h, err := hold(run)
	if err != nil {
		return refused(err)
	}
	h.batch = b
	if b != nil {
		if err := s.checkIsLast(run); err != nil {
			return withNotice(refused(err), h.close())
		}
	}

	finished := message == "" && s.hasFinished(h)
	if finished && s.checkChanged && h.history.Result.Status != orchestrator.StatusDone {
		s.checkChanged = false
		result := withNotice(s.recheck(ctx, h), run.SaveSettings(s.settings()))
		return withNotice(result, h.close())
	}
	if finished {
		result := *h.history.Result
		notice := "this run had finished already"
		if result.Verify == changeset.VerifyFailed {
			notice += fmt.Sprintf("; muster verify %s checks its change again", run.ID)
		}
		if b == nil {
			notice += fmt.Sprintf(`; muster resume %s "MORE TO DO" follows it up`, run.ID)
		}
		result.Notices = append(result.Notices, notice)
		if s.opts.Commit && delivery.Recorded(run) {
			err := s.commitFinished(ctx, run, &result)
			result = withNotice(result, err)
		}
		return withNotice(result, h.close())
	}
	unclaim, err := s.claimTarget(ctx, run)
	if err != nil {
		return withNotice(refused(err), h.close())
	}
	defer unclaim()
	gate := s.newGate()
	if err := s.approveVerify(ctx, gate); err != nil && ctx.Err() == nil {
		return withNotice(refused(err), h.close())
	}
	if err := run.SaveSettings(s.settings()); err != nil {
		return withNotice(failure(ctx, err), h.close())
	}
	if err := s.models.Start(ctx); err != nil {
		return withNotice(failure(ctx, err), h.close())
	}
	return s.carryOut(ctx, gate, h, message)
}

// hasFinished reports whether a resume without a message has nothing to do.
func (s *Session) hasFinished(h heldRun) bool {
	result := h.history.Result
	if result == nil || result.Status.Resumable() || result.Status == orchestrator.StatusPlanned {
		return false
	}
	if h.batch == nil {
		return true
	}
	// A batch's branch or patch may be gone, as in a fresh clone, and delivering it again costs nothing.
	if s.target() != (delivery.Target{}) || len(result.Items) < len(h.batch.Items) {
		return false
	}
	return !slices.ContainsFunc(result.Items, func(item orchestrator.ItemResult) bool {
		return item.Status == orchestrator.ItemPending || item.Status == orchestrator.ItemFailed && s.opts.Batch.RetryFailed
	})
}

// settings returns what a resume must know of s.
func (s *Session) settings() runs.Settings {
	o := s.opts
	saved := runs.SettingsOf(o.Config)
	saved.State = o.Env.StateDir()
	saved.Agent = s.top.Name
	saved.Verify.Detected = s.commands.Detected
	saved.Branch = o.Branch
	saved.Onto = o.Onto
	saved.Publish = o.Publish.Stored()
	saved.Commit = o.Commit
	saved.ReadOnly = o.ReadOnly
	saved.Yes = o.Yes
	saved.Chat = o.Chat
	if o.Patch != "" {
		saved.Patch, _ = filepath.Abs(o.Patch) // it fails only if the current folder is gone
	}
	for _, skill := range o.Skills {
		saved.Skills = append(saved.Skills, runs.Skill(skill))
	}
	return s.commands.SealSettings(saved)
}
