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
	// program is the one that started last.
	program *commands.Program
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
	program, err := o.startProgram(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s cannot start: %w", o.seat.Type.Name, err)
	}
	o.program = program
	return &acpclient.Process{
		Dir:    program.Dir,
		Stdin:  program.Stdin,
		Stdout: program.Stdout,
		Stderr: program.Stderr,
		Wait:   program.Wait,
		Kill:   program.Close,
		Hint:   program.Hint,
	}, nil
}

func (o *outsider) startProgram(ctx context.Context) (*commands.Program, error) {
	if err := o.approveUnconfined(ctx); err != nil {
		return nil, err
	}
	policy := o.project.commands
	return policy.StartOutside(commands.Outside{
		Type:     o.seat.Type,
		Dir:      policy.Root(o.seat.Dir()),
		State:    o.run.Outside(o.seat.Agent),
		SpillDir: o.run.Output(),
		Writes:   o.writes(),
		Readable: o.readable,
		Notify:   o.seat.Notify,
	})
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
	if o.program == nil {
		return answer, err
	}
	if removeErr := o.program.RemoveSignIn(); removeErr != nil {
		return answer, errors.Join(err, fmt.Errorf("search its files for its sign-in: %w", removeErr), o.Close())
	}
	return answer, err
}
