package muster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/delivery"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/orchestrator"
)

// Reopen is [New] for the earlier run whose id is, starts with or ends with id; "" is the latest in opts.Dir.
//
// The run keeps its folder, top agent, skills, target, verify command and workspace settings, and
// whatever flags set, unless a flag in opts.Config sets it anew. The other settings are those of today.
func Reopen(opts Options, id string) (*Muster, error) {
	dir, err := projectDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	run, err := runs.State(opts.Env.StateDir()).Find(dir, id)
	if err != nil {
		return nil, err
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
	if err := restore(opts.Config, saved); err != nil {
		return nil, err
	}
	return open(opts, &run)
}

// Resume continues the run that [Reopen] found, or else the last that m began. Each agent goes on
// where it was. A message is more to do; without one, a plan is approved, and a run that has
// finished only gives its result again.
func (m *Muster) Resume(ctx context.Context, message string) orchestrator.Result {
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

func (m *Muster) hasItemsLeft(b *runs.Batch, r *orchestrator.Result) bool {
	// A branch or patch may be gone, as in a fresh clone, and delivering it again costs nothing.
	return b != nil && (m.target() != delivery.Target{} || len(r.Items) < len(b.Items) || slices.ContainsFunc(r.Items, func(item orchestrator.ItemResult) bool {
		return item.Status == orchestrator.ItemPending || item.Status == orchestrator.ItemFailed && m.opts.Batch.RetryFailed
	}))
}

// settings returns what a resume must know of m.
func (m *Muster) settings() runs.Settings {
	o, c := m.opts, m.opts.Config
	s := runs.Settings{
		State: o.Env.StateDir(), Agent: m.top.Name, Branch: o.Branch, ReadOnly: o.ReadOnly, Yes: o.Yes, Chat: o.Chat, ConfigFile: c.File,
		Model: c.Model, BaseURL: c.BaseURL, Parallel: c.Limits.Parallel, Tokens: c.Limits.Tokens, Cost: c.Limits.Cost, Time: c.Limits.Time,
		Flags:     map[string]string{},
		Verify:    runs.Verify{Command: c.Verify.Command, When: c.Verify.When, Timeout: c.Verify.Timeout, Always: c.Verify.Always},
		Workspace: runs.Workspace(c.Workspace),
	}
	if o.Patch != "" {
		s.Patch, _ = filepath.Abs(o.Patch) // it fails only if the current folder is gone
	}
	if len(secret.Usable(secret.InURL(c.BaseURL))) > 0 {
		s.BaseURL, s.SecretURL = "", true
	}
	for _, skill := range o.Skills {
		s.Skills = append(s.Skills, runs.Skill(skill))
	}
	for _, grant := range c.Grants {
		if grant.Trusted {
			s.Trusted = append(s.Trusted, grant.ID)
		}
	}
	for key, origin := range c.Origins {
		if isFlag(origin) {
			s.Flags[key] = origin
		}
	}
	return s
}

func isFlag(origin string) bool { return strings.HasPrefix(origin, "--") }

// restore lays a run's settings over today's configuration.
func restore(c *configs.Config, s runs.Settings) error {
	if c.Origins == nil {
		c.Origins = map[string]string{}
	}
	prefix, _, _ := strings.Cut(c.Model, "/")
	_, routed := c.Providers[prefix]
	if movesAway := isFlag(c.Origins["model"]) && c.Model != s.Model && (routed || prefix == "local"); c.BaseURL == "" && !movesAway {
		if c.BaseURL = s.BaseURL; s.SecretURL {
			return errors.New("the run's --base-url held a key, so it was not stored; pass it again")
		}
	}
	for key, set := range map[string]func(){
		"model":           func() { c.Model = s.Model },
		"limits.parallel": func() { c.Limits.Parallel = s.Parallel },
		"limits.tokens":   func() { c.Limits.Tokens = s.Tokens },
		"limits.cost":     func() { c.Limits.Cost = s.Cost },
		"limits.time":     func() { c.Limits.Time = s.Time },
	} {
		if s.Flags[key] != "" && !isFlag(c.Origins[key]) {
			set()
			c.Origins[key] = s.Flags[key]
		}
	}
	if !isFlag(c.Origins["verify.command"]) {
		c.Verify.Command, c.Verify.Always, c.Origins["verify.command"] = s.Verify.Command, s.Verify.Always, "the run"
	}
	c.Model, c.Verify.When, c.Verify.Timeout, c.Workspace = cmp.Or(c.Model, s.Model), s.Verify.When, s.Verify.Timeout, configs.Workspace(s.Workspace)
	return nil
}
