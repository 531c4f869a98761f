package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/isolated"
	"github.com/muster/muster/orchestrator"
)

// prepare makes the replica fit for attempts and rounds. After a failure, the next call reads the settings and the trust again.
func (r *replica) prepare(ctx context.Context) error {
	r.preparing.Lock()
	defer r.preparing.Unlock()
	if r.workspace != nil {
		return nil
	}
	if err := r.remote.CheckPush(ctx, refStart, r.ref.Start); err != nil { // before anything is paid for
		return r.explain(err)
	}
	opts, err := r.options()
	if err != nil {
		return err
	}
	untrusted := r.takeUntrusted(opts.Config)
	session, err := app.New(opts)
	if err != nil && untrusted != "" {
		return fmt.Errorf("%w\n%s", err, untrusted)
	}
	if err != nil {
		return err
	}
	if err := r.start(ctx, session, opts); err != nil {
		return errors.Join(err, session.Close())
	}
	r.onClose(session.Close)
	r.onClose(r.workspace.Release)
	if untrusted != "" {
		r.notices.put(untrusted)
	}
	return nil
}

// options returns what the submitter chose, as far as this machine trusts it.
func (r *replica) options() (app.Options, error) {
	n := r.node
	chosen := r.job.Run
	c, err := r.configure()
	if err != nil {
		return app.Options{}, err
	}
	if chosen.BaseURL != "" && !granted(c, grantBaseURL) {
		return app.Options{}, fmt.Errorf("it does not trust %s; %s", grantBaseURL, r.trustAdvice())
	}
	c.BaseURL = chosen.BaseURL
	if chosen.Model == app.NoModel { // whatever the worker's own settings say, nothing is to be paid for
		c.Model = app.NoModel
	}
	opts := app.Options{
		Dir:      r.run.Project,
		Config:   c,
		Env:      n.Env,
		Agent:    chosen.Agent,
		ReadOnly: chosen.ReadOnly,
		Yes:      n.Yes || granted(c, grantYes),
		Log:      n.Log,
	}
	for _, skill := range chosen.Skills {
		opts.Skills = append(opts.Skills, orchestrator.Preload(skill))
	}
	return opts, nil
}

// start sets the fields that attempts and rounds need, and the workspace last.
func (r *replica) start(ctx context.Context, session *app.Session, opts app.Options) error {
	var err error
	r.items, err = session.NewItemRunner(ctx, r.run, &r.job.Batch, r.notices.put)
	if err != nil {
		return err
	}
	policy := session.Commands()
	var approve func(context.Context, permit.Question) bool
	if opts.Yes {
		approve = func(context.Context, permit.Question) bool { return true }
	}
	gate := policy.Gate(approve)
	if err := r.approveCheck(ctx, gate); err != nil {
		return err
	}
	r.commands = policy
	r.verifier = policy.Verifier(r.run, r.notices.put)
	r.deps = policy.Deps(r.verifier, gate)
	r.packages = policy.Packages(r.run, gate, r.notices.put)
	start, err := r.converter.FromRemote(ctx, r.ref.Start)
	if err != nil {
		return err
	}
	r.workspace, err = r.openWorkspace(isolated.Config{Run: r.run, LandsElsewhere: true}, delivery.Record{Start: start, Tip: start})
	return err
}

// approveCheck holds the submitter's --exec and --check to the rules of a worker's command, unless the node trusts everything.
func (r *replica) approveCheck(ctx context.Context, gate *permit.Gate) error {
	b := r.job.Batch
	if len(b.Items) == 0 || r.node.Trust {
		return nil
	}
	approve := func(role, command string) error {
		if command == "" {
			return nil
		}
		script, _, err := items.Command(command, b.Items[0])
		if err != nil {
			return err
		}
		if why := commands.Refusal(ctx, gate, role, script); why != "" {
			return fmt.Errorf("it does not trust the %s `%s`, and %s; start it with --trust or --yes", role, command, why)
		}
		return nil
	}
	return errors.Join(approve("codemod", b.Exec), approve("check", b.Check))
}

// checkItemPrograms returns an error if this machine lacks the program of --exec or --check, which would fail every item.
func (r *replica) checkItemPrograms(ctx context.Context) error {
	r.preparing.Lock()
	defer r.preparing.Unlock()
	if r.hasItemPrograms {
		return nil
	}
	b := r.job.Batch
	err := errors.Join(r.commands.CheckProgram(ctx, "--exec", b.Exec), r.commands.CheckProgram(ctx, "--check", b.Check))
	r.hasItemPrograms = err == nil
	return err
}

// checkVerifyPrograms is checkItemPrograms for the lander, which may take over a tip that passed on another machine.
func (r *replica) checkVerifyPrograms(ctx context.Context) error {
	if !r.items.Writes && !r.verifier.Always {
		return nil
	}
	for _, command := range r.verifier.Commands() {
		if err := r.commands.CheckProgram(ctx, "the verify command", command); err != nil {
			return err
		}
	}
	return nil
}

// openWorkspace gives the run of c a record, and opens a workspace on it as a resumed run would.
func (r *replica) openWorkspace(c isolated.Config, record delivery.Record) (*isolated.Workspace, error) {
	if err := os.MkdirAll(c.Run.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := delivery.Create(c.Run, record); err != nil {
		return nil, err
	}
	c.State = r.node.state()
	c.Env = r.node.Env
	c.Writers = r.node.Parallel
	c.Deps = r.deps
	c.Packages = r.packages
	c.Notify = r.notices.put
	return isolated.Open(context.Background(), c)
}
