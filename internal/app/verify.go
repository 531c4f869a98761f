package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/inplace"
	"github.com/muster/muster/internal/workspace/isolated"
	"github.com/muster/muster/internal/workspace/judge"
	"github.com/muster/muster/orchestrator"
)

// This file has what verifies without a model.

// approveVerify holds the verify commands of an untrusted project to the rules for a worker's commands.
// A detected command that may not run is dropped.
func (p *Project) approveVerify(ctx context.Context, gate *permit.Gate) error {
	c := p.opts.Config
	if detected := p.commands.Detected; detected != "" {
		why := commands.Refusal(ctx, gate, "verify", detected)
		if why != "" && ctx.Err() == nil {
			p.commands.Detected = ""
			p.unverified = fmt.Sprintf("this run is not verified, because the project's `%s` may not run: %s. Pass it as --verify, or pass --yes", detected, why)
		}
		return ctx.Err()
	}
	for _, command := range p.commands.Verifier(runs.Run{}, nil).Commands() {
		origin := c.Origins["verify.rules"]
		if command == c.Verify.Command {
			origin = c.Origins["verify.command"]
		}
		if c.Trusts(origin) {
			continue
		}
		why := commands.Refusal(ctx, gate, "verify", command)
		if why != "" && ctx.Err() == nil {
			return fmt.Errorf("%s: the project's verify command `%s` is not trusted, and %s. Run muster trust, or pass --trust or your own --verify", origin, command, why)
		}
	}
	return ctx.Err()
}

// DescribeVerify says in a line how changes are verified.
func (p *Project) DescribeVerify() string {
	v := p.commands.Verifier(runs.Run{}, nil)
	switch {
	case v.Detected:
		return v.Command + " (detected; --verify sets another, or none)"
	case len(v.Commands()) > 0:
		return text.OneLine(strings.Join(v.Commands(), ", and "))
	case p.opts.Config.Verify.Command == "" && p.opts.Config.Origins["verify.command"] == "":
		return "none, since muster found no test command that it may run; --verify sets one"
	}
	return "none"
}

// notices collects what a workspace tells the user when there is no run to record it.
type notices struct {
	redact func(string) string
	mu     sync.Mutex
	texts  []string
}

func (p *Project) newNotices() *notices {
	return &notices{redact: p.commands.Redact}
}

func (n *notices) add(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	text = n.redact(text)
	if text != "" && !slices.Contains(n.texts, text) {
		n.texts = append(n.texts, text)
	}
}

// Baselines runs setup and the project's check in a slot, as a run would before any change. It also returns what a run would tell the user.
func (p *Project) Baselines(ctx context.Context) (baselines []judge.Baseline, told []string, err error) {
	n := p.newNotices()
	gate := p.newGate()
	if err := p.approveVerify(ctx, gate); err != nil {
		return nil, nil, err
	}
	n.add(p.unverified)
	// The folder stays until the next call, since it has the logs.
	run := runs.Run{Project: p.opts.Dir, Dir: p.state().Project(p.opts.Dir).Doctor()}
	if err := errors.Join(ondisk.RemoveAll(run.Dir), os.MkdirAll(run.Dir, 0o700)); err != nil {
		return nil, nil, err
	}
	w := isolated.New(ctx, p.isolatedConfig(ctx, run, gate, changeset.Host{Notify: n.add}))
	baselines, err = w.Baselines(ctx)
	err = errors.Join(err, w.Release())
	for i, b := range baselines {
		baselines[i].Summary = n.redact(b.Summary)
	}
	return baselines, n.texts, err
}

// NeededOnBranch returns the user's uncommitted files without which a branch of commit would fail.
// It is for a run that was verified elsewhere, whose record it leaves alone.
func (p *Project) NeededOnBranch(ctx context.Context, run runs.Run, commit string, notify func(string)) (needed []string, err error) {
	gate := p.newGate()
	if err := p.approveVerify(ctx, gate); err != nil {
		return nil, err
	}
	if p.unverified != "" {
		return nil, errors.New("the verify command may not run")
	}
	record, err := delivery.Load(run)
	if err != nil {
		return nil, err
	}
	run.Dir, err = os.MkdirTemp(run.Dir, "branch-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, ondisk.RemoveAll(run.Dir)) }()
	if err := delivery.Create(run, record); err != nil {
		return nil, err
	}
	cfg := p.isolatedConfig(ctx, run, gate, changeset.Host{Notify: notify})
	cfg.Verifier.AtEnd = true // so that no baseline runs beside this
	w, err := isolated.Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	needed, err = w.NeededOnBranch(ctx, commit)
	return needed, errors.Join(err, w.Release())
}

// Verify checks the change of an earlier run under today's settings, gives its rejected changes
// another try, and delivers what passes. It calls no model. id is as for [Reopen].
// A batch with --split or --pr is published again, and progress is as for [Publish].
func Verify(ctx context.Context, opts Options, id string, progress func(string)) orchestrator.Result {
	target := delivery.Target{Branch: opts.Branch, Patch: opts.Patch}
	opts, run, saved, err := reopenOptions(opts, id)
	if err != nil {
		return refused(err)
	}
	saved.RestoreCheck(opts.Config)
	if target != (delivery.Target{}) && target != (delivery.Target{Branch: saved.Branch}) {
		opts.Branch = target.Branch
		opts.Patch = target.Patch
		opts.Onto = ""
		opts.Publish = runs.Publication{}
		opts.Commit = false
	}
	p, err := Open(opts)
	if err != nil {
		return refused(err)
	}
	if err := errors.Join(p.checkWorkspace(&run), p.checkSandbox()); err != nil {
		return refused(err)
	}
	h, err := hold(run)
	if err != nil {
		return refused(err)
	}
	result := withNotice(p.recheck(ctx, h), run.SaveSettings(p.commands.SealSettings(saved.WithCheck(p.opts.Config))))
	stopped := h.history.Result == nil || h.history.Result.Status.Resumable()
	result = withNotice(result, h.close())
	switch {
	case !opts.Publish.Wanted():
		return result
	case stopped: // it publishes nothing until it is resumed
		result.Delivery = ""
		return result
	}
	return Publish(ctx, opts, result, progress)
}

// recheck verifies a run's change again, and records the result.
func (p *Project) recheck(ctx context.Context, h heldRun) orchestrator.Result {
	unclaim, err := p.claimTarget(ctx, h.run)
	if err != nil {
		return refused(err)
	}
	defer unclaim()
	n := p.newNotices()
	n.add(p.Untrusted())
	gate := p.newGate()
	if err := p.approveVerify(ctx, gate); err != nil {
		return refused(err)
	}
	n.add(p.unverified)
	n.add("verified with: " + p.DescribeVerify())
	outcome, err := p.recheckWorkspace(ctx, h, gate, changeset.Host{Notify: n.add, Request: h.history.Request})
	if err != nil {
		return failure(ctx, err)
	}
	result, events := h.history.Recheck(text.MapStrings(outcome, n.redact), n.texts)
	for i, e := range events {
		e.Seq = h.history.Seq + 1 + i
		e.Time = time.Now().UTC()
		if err := h.events.Append(e); err != nil {
			return withNotice(result, err)
		}
	}
	return result
}

func (p *Project) recheckWorkspace(ctx context.Context, h heldRun, gate *permit.Gate, host changeset.Host) (changeset.Recheck, error) {
	cfg := p.isolatedConfig(ctx, h.run, gate, host)
	if !delivery.Recorded(h.run) {
		direct := inplace.New(h.run.Project, h.run.Dir, cfg.Verifier)
		direct.Advise(cfg.Advisers)
		return direct.Recheck(ctx)
	}
	cfg.Afresh = true
	cfg.Verifier.AtEnd = false
	var rejected []isolated.Pending
	for _, a := range h.history.Rejected() {
		rejected = append(rejected, isolated.Pending{Agent: a.ID, Submission: changeset.Submission{Title: a.Task.Title, Subject: a.Task.Subject, Summary: a.Report.Summary}})
	}
	w := isolated.New(ctx, cfg)
	outcome, err := w.Recheck(ctx, rejected)
	return outcome, errors.Join(err, w.Release())
}
