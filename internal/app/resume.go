package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// Reopen is [New] for the earlier run whose id is, starts with or ends with id; "" is the latest in opts.Dir.
//
// The run keeps its folder, top agent, skills, target, verify command and workspace settings, and
// whatever flags set, unless a flag in opts.Config sets it anew. The other settings are those of today.
// A setting counts as a flag's if its entry in [configs.Config.Origins] starts with "--".
// Reopen writes the run's settings into opts.Config.
func Reopen(opts Options, id string) (*Session, error) {
	dir, err := projectDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	run, err := runs.State(opts.Env.StateDir()).Find(dir, id)
	if err != nil {
		return nil, err
	}
	if away, _ := run.Cluster(); away != nil {
		return nil, fmt.Errorf("run %[1]s is a cluster's; muster-cluster resume %[1]s continues it", run.ID)
	}
	saved, err := run.Settings()
	if err != nil {
		return nil, err
	}
	opts.Dir, opts.Agent, opts.Branch, opts.Patch = run.Project, saved.Agent, saved.Branch, saved.Patch
	opts.ReadOnly, opts.Yes, opts.Chat = opts.ReadOnly || saved.ReadOnly, opts.Yes || saved.Yes, opts.Chat || saved.Chat
	for _, skill := range saved.Skills {
		opts.Skills = append(opts.Skills, orchestrator.Preload(skill))
	}
	if opts.Config == nil {
		if opts.Config, err = configs.Load(configs.Sources{Dir: opts.Dir, File: saved.ConfigFile, Env: opts.Env, Trusted: saved.Trusted}); err != nil {
			return nil, err
		}
	}
	if err := saved.Restore(opts.Config); err != nil {
		return nil, err
	}
	return open(opts, &run)
}

// Resume continues the run that [Reopen] found, or else the last that m began. Each agent goes on
// where it was. A message is more to do; without one, a plan is approved, and a run that has
// finished only gives its result again.
func (m *Session) Resume(ctx context.Context, message string) orchestrator.Result {
	if m.latest == nil {
		return refused(errors.New("there is no run to resume; use Reopen"))
	}
	run, message := *m.latest, strings.TrimSpace(message)
	b, err := run.Batch()
	if err == nil && b != nil && message != "" {
		err = errors.New("a batch takes no follow-up; start another batch, or use muster run")
	}
	if err != nil {
		return refused(err)
	}
	s, err := hold(run)
	if err != nil {
		return refused(err)
	}
	s.batch = b
	if done := s.history.Result; done != nil && !done.Status.Resumable() && done.Status != orchestrator.StatusPlanned && message == "" && !m.hasItemsLeft(b, done) {
		notice := "this run had finished already"
		if b == nil {
			notice += fmt.Sprintf(`; muster resume %s "MORE TO DO" follows it up`, run.ID)
		}
		done.Notices = append(done.Notices, notice)
		return *closed(done, s.close())
	}
	if err := cmp.Or(run.SaveSettings(m.settings()), m.models.Start(ctx)); err != nil {
		return *closed(new(failure(ctx, err)), s.close())
	}
	return m.carryOut(ctx, m.newGate(), s, message)
}

func (m *Session) hasItemsLeft(b *runs.Batch, r *orchestrator.Result) bool {
	// A branch or patch may be gone, as in a fresh clone, and delivering it again costs nothing.
	return b != nil && (m.target() != delivery.Target{} || len(r.Items) < len(b.Items) || slices.ContainsFunc(r.Items, func(item orchestrator.ItemResult) bool {
		return item.Status == orchestrator.ItemPending || item.Status == orchestrator.ItemFailed && m.opts.Batch.RetryFailed
	}))
}

// settings returns what a resume must know of m.
func (m *Session) settings() runs.Settings {
	o := m.opts
	s := runs.SettingsOf(o.Config)
	s.State, s.Agent, s.Branch, s.ReadOnly, s.Yes, s.Chat = o.Env.StateDir(), m.top.Name, o.Branch, o.ReadOnly, o.Yes, o.Chat
	if o.Patch != "" {
		s.Patch, _ = filepath.Abs(o.Patch) // it fails only if the current folder is gone
	}
	for _, skill := range o.Skills {
		s.Skills = append(s.Skills, runs.Skill(skill))
	}
	return s
}
