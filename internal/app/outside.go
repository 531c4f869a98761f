package app

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/protocol/acpclient"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

// outsider is the program of a type with a command, confined and held to the project's rules.
type outsider struct {
	orchestrator.Outsider
	project *Project
	seat    orchestrator.Seat
	gate    *permit.Gate
	run     runs.Run
	// started is where the program last started.
	started commands.Outside
}

func (p *Project) outsider(seat orchestrator.Seat, gate *permit.Gate, run runs.Run) orchestrator.Outsider {
	t := seat.Type
	signIn := commands.Known(t).Login
	if signIn == "" {
		signIn = fmt.Sprintf("Sign it in outside muster, and name its files in `agents.%[1]s.sign_in` or its variables in `agents.%[1]s.env`.", t.Name)
	}
	o := &outsider{project: p, seat: seat, gate: gate, run: run}
	o.Outsider = acpclient.New(acpclient.Config{
		Name:    filepath.Base(t.Command[0]),
		SignIn:  signIn,
		Start:   o.start,
		Permit:  o.permit,
		Model:   t.Model,
		Effort:  t.Effort,
		Silence: t.Silence,
		Notify:  seat.Notify,
	})
	return o
}

// writes reports whether the program may change the project.
func (o *outsider) writes() bool {
	return o.seat.Type.Writer() && !o.seat.Planning && !o.project.opts.ReadOnly
}

func (o *outsider) readable() []string { return append(o.seat.Readable(), o.run.Output()) }

func (o *outsider) start(ctx context.Context) (*acpclient.Process, error) {
	policy := o.project.commands
	if err := o.approveUnconfined(ctx); err != nil {
		return nil, err
	}
	o.started = commands.Outside{
		Type:     o.seat.Type,
		Dir:      policy.Root(o.seat.Dir()),
		State:    o.run.Outside(o.seat.Agent),
		SpillDir: o.run.Output(),
		Writes:   o.writes(),
		Readable: o.readable,
		Notify:   o.seat.Notify,
	}
	process, dir, err := policy.StartOutside(o.started)
	if err != nil {
		return nil, err
	}
	return &acpclient.Process{
		Dir:    dir,
		Stdin:  process.Stdin,
		Stdout: process.Stdout,
		Stderr: process.Stderr,
		Wait:   process.Wait,
		Kill:   process.Close,
		Hint:   process.Hint,
	}, nil
}

// approveUnconfined holds the program itself to the rules for a command, if there is no sandbox.
func (o *outsider) approveUnconfined(ctx context.Context) error {
	policy := o.project.commands
	if policy.Confined() {
		return nil
	}
	if err := policy.CheckOutside(o.seat.Type, o.writes()); err != nil {
		return err
	}
	line := commands.CommandLine(o.seat.Type.Command)
	err := o.gate.Check(ctx, permit.Request{Agent: o.seat.Agent, Command: line, Granted: []string{"bash"}})
	if unasked, ok := errors.AsType[permit.Unasked](err); ok {
		return errors.New(unasked.Notice())
	}
	if err != nil {
		return fmt.Errorf("there is no sandbox, and `%s` was not allowed to run without one", line)
	}
	o.seat.Notify("there is no sandbox, so `" + line + "` runs with all your rights")
	return nil
}

// Prompt implements [orchestrator.Outsider].
func (o *outsider) Prompt(ctx context.Context, prompt orchestrator.OutsidePrompt) (orchestrator.OutsideAnswer, error) {
	answer, err := o.Outsider.Prompt(ctx, prompt)
	if removeErr := o.project.commands.RemoveSignIn(o.started); removeErr != nil {
		return answer, errors.Join(err, fmt.Errorf("search its files for its sign-in: %w", removeErr), o.Close())
	}
	return answer, err
}
