package muster

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/internal/tools"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

var builtinTools = []string{"read", "write", "edit", "glob", "grep", "bash"}

// toolset is one agent's built-in tools, under the caller's own.
type toolset struct {
	*tools.Set
	seat   orchestrator.Seat
	custom map[string]func(orchestrator.Seat) workers.Tool
}

func (t toolset) Tool(name string) (workers.Tool, bool) {
	if build, ok := t.custom[name]; ok {
		return build(t.seat), true
	}
	return t.Set.Tool(name)
}

func (m *Muster) toolset(seat orchestrator.Seat, spillDir string, readOnly []string) toolset {
	return toolset{seat: seat, custom: m.opts.Tools, Set: tools.New(tools.Config{
		Root:        seat.Dir,
		Project:     m.opts.Dir,
		ReadOnly:    append(slices.Clip(readOnly), spillDir),
		SpillDir:    spillDir,
		Env:         m.opts.Env,
		BeforeWrite: seat.Track,
		Approve:     func(ctx context.Context, command string) error { return m.approve(ctx, seat, command) },
	})}
}

func (m *Muster) approve(ctx context.Context, seat orchestrator.Seat, command string) error {
	switch {
	case m.opts.Approve == nil:
		seat.Notify("a command was refused, because nobody is there to approve it; pass --yes to allow commands")
		return errors.New("commands are not approved in this run (the user did not pass --yes). Go on without bash, and say what you could not check")
	case !m.opts.Approve(ctx, Approval{Agent: seat.Agent, Command: command}):
		return errors.New("the user did not approve this command. Do not repeat it; find another way, or say what you could not do")
	}
	return nil
}
