package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/inplace"
	"github.com/muster/muster/internal/workspace/isolated"
	"github.com/muster/muster/internal/workspace/judge"
)

func (p *Project) state() runs.State { return runs.State(p.opts.Env.StateDir()) }

func (p *Project) target() delivery.Target {
	if p.opts.Onto != "" {
		return delivery.Target{Branch: p.opts.Onto, Onto: true}
	}
	return delivery.Target{Branch: p.opts.Branch, Patch: p.opts.Patch, Parts: p.opts.Publish.Wanted()}
}

// checkWorkspace finds, before anything is paid for, what would keep a change from being delivered.
func (p *Project) checkWorkspace(earlier *runs.Run) error {
	c := p.opts.Config
	if err := deps.Check(c.Workspace.Copy); err != nil {
		return fmt.Errorf("%s: workspace.copy: %w", c.Origins["workspace.copy"], err)
	}
	commits := p.opts.Commit || p.opts.Onto != ""
	switch {
	case commits && p.opts.Branch+p.opts.Patch != "":
		return errors.New("--commit and --onto add to an existing branch, so they go with neither --branch nor --patch")
	case commits && c.Workspace.Mode == "inplace":
		return errors.New("--commit and --onto need each task's change, which workspace.mode: inplace does not record; use isolated")
	case p.opts.Commit && p.opts.Onto == "":
		return delivery.CheckCommit(context.Background(), p.state(), p.opts.Dir, p.opts.Env)
	case p.target() == delivery.Target{}:
		return nil
	}
	if c.Workspace.Mode == "inplace" {
		return errors.New("--branch and --patch leave your files alone, which workspace.mode: inplace cannot do; use isolated")
	}
	if earlier != nil {
		return p.target().CheckFor(context.Background(), p.state(), *earlier, p.opts.Env)
	}
	return p.target().Check(context.Background(), p.state(), p.opts.Dir, p.opts.Env)
}

// claimTarget keeps other runs from the branch or the patch until release is called.
// An interruption does not stop it, so that its error is always the user's to fix.
func (p *Project) claimTarget(ctx context.Context, run runs.Run) (release func(), err error) {
	return p.target().Claim(context.WithoutCancel(ctx), p.state(), run, p.opts.Env)
}

func (p *Project) isolatedConfig(ctx context.Context, run runs.Run, gate *permit.Gate, host changeset.Host) isolated.Config {
	verifier := p.commands.Verifier(run, host.Notify)
	return isolated.Config{
		State:     p.state(),
		Run:       run,
		Env:       p.opts.Env,
		Verifier:  verifier,
		Advisers:  judge.Advisers{Host: host, AskUser: p.opts.AllowWeakening, ManyTasks: run.IsBatch()},
		Writers:   p.opts.Config.Limits.Parallel,
		Target:    p.target(),
		Commits:   p.opts.Commit && p.opts.Onto == "",
		Request:   Requests(run),
		Autorun:   p.commands.Autorun(ctx, gate),
		Notify:    host.Notify,
		Hide:      p.opts.Config.Sandbox.Hide,
		Overlooks: p.commands.Overlooks,
		Deps:      p.commands.Deps(verifier, gate),
		Packages:  p.commands.Packages(run, gate, host.Notify),
	}
}

func (p *Project) workspace(ctx context.Context, run runs.Run, gate *permit.Gate, followUp bool, host changeset.Host) changeset.Workspace {
	gitstore.RemoveLeftovers(p.state().Project(run.Project).Store())
	cfg := p.isolatedConfig(ctx, run, gate, host)
	cfg.FollowUp = followUp
	direct := inplace.New(run.Project, run.Dir, cfg.Verifier)
	direct.Advise(cfg.Advisers)
	direct.LeaveUncopied(p.commands.HidesInPlace)
	direct.UsePackages(cfg.Packages)
	if followUp {
		direct.FollowUp()
	}
	if p.opts.Config.Workspace.Mode == "inplace" && !p.opts.ReadOnly {
		return direct
	}
	return &workspace.Fallback{
		Preferred: isolated.New(ctx, cfg),
		Otherwise: direct,
		Always:    cfg.Verifier.Always,
		Usable: func() bool {
			err := gitstore.Check(context.WithoutCancel(ctx))
			if err != nil {
				host.Notify(fmt.Sprintf("%v. Workers will edit your files in place, one at a time", err))
			}
			return err == nil
		},
	}
}
