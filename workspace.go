package muster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/muster/muster/internal/delivery"
	"github.com/muster/muster/internal/gitstore"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/internal/workspace"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/inplace"
	"github.com/muster/muster/internal/workspace/isolated"
	"github.com/muster/muster/orchestrator"
)

// setupTimeout allows for a cold install of a large project.
const setupTimeout = 30 * time.Minute

func (p *Project) state() runs.State { return runs.State(p.opts.Env.StateDir()) }

func (p *Project) target() delivery.Target {
	return delivery.Target{Branch: p.opts.Branch, Patch: p.opts.Patch}
}

func spillDir(run runs.Run) string { return filepath.Join(run.Dir, "output") }

// checkWorkspace finds, before anything is paid for, what would keep a change from being delivered.
func (p *Project) checkWorkspace(earlier *runs.Run) error {
	c := p.opts.Config
	if err := deps.Check(c.Workspace.Copy); err != nil {
		return fmt.Errorf("%s: workspace.copy: %w", c.Origins["workspace.copy"], err)
	}
	if p.target() == (delivery.Target{}) {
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

func (p *Project) workspace(ctx context.Context, run runs.Run, followUp bool, notify func(string)) orchestrator.Workspace {
	c := p.opts.Config
	verifier := verify.Verifier{
		Command: c.Verify.Command, AtEnd: c.Verify.When == "end", Always: c.Verify.Always,
		Timeout: c.Verify.Timeout, SpillDir: spillDir(run), Notify: notify,
		Prepare: p.confine(rights{writes: true, network: c.Verify.Network, setting: "verify.network"}),
	}
	direct := inplace.New(run.Project, run.Dir, verifier)
	if followUp {
		direct.FollowUp()
	}
	if c.Workspace.Mode == "inplace" && !p.opts.ReadOnly {
		return direct
	}
	setup := func(ctx context.Context, dir, command string) (string, error) {
		installer := verifier
		installer.Name, installer.Command, installer.Timeout = "Setup", command, setupTimeout
		installer.Prepare = p.confine(rights{writes: true, network: true})
		result, err := installer.Run(ctx, dir)
		return result.Failure, err
	}
	return &workspace.Fallback{
		Preferred: isolated.New(ctx, isolated.Config{
			State: p.state(), Run: run, Env: p.opts.Env, Verifier: verifier, Writers: c.Limits.Parallel, Target: p.target(), Notify: notify, FollowUp: followUp,
			Deps: deps.Spec{Private: p.private, Copy: c.Workspace.Copy, Setup: c.Workspace.Setup, Run: setup},
		}),
		Otherwise: direct,
		Always:    verifier.Always,
		Usable: func() bool {
			err := gitstore.Check(context.WithoutCancel(ctx))
			if err != nil {
				notify(fmt.Sprintf("%v. Workers will edit your files in place, one at a time", err))
			}
			return err == nil
		},
	}
}
