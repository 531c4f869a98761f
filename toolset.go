package muster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/instructions"
	"github.com/muster/muster/internal/shellrule"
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

func (p *Project) toolset(seat orchestrator.Seat, spillDir string) toolset {
	var nested instructions.Nested
	return toolset{seat: seat, custom: p.opts.Tools, Set: tools.New(tools.Config{
		Root:        seat.Dir,
		Project:     p.opts.Dir,
		ReadOnly:    func() []string { return append(seat.Readable(), spillDir) },
		SpillDir:    spillDir,
		Env:         p.opts.Env,
		BeforeWrite: seat.Track,
		Approve:     func(ctx context.Context, command string) error { return p.approve(ctx, seat, command) },
		Touched: func(rel string) string {
			found, notices := nested.Enter(seat.Dir(), rel)
			for _, notice := range notices {
				seat.Notify(notice)
			}
			return found
		},
	})}
}

func (p *Project) approve(ctx context.Context, seat orchestrator.Seat, command string) error {
	if err := withinType(seat.Type, command); err != nil {
		return err
	}
	switch {
	case p.opts.Approve == nil:
		seat.Notify("a command was refused, because nobody is there to approve it; pass --yes to allow commands")
		return errors.New("commands are not approved in this run (the user did not pass --yes). Go on without bash, and say what you could not check")
	case !p.opts.Approve(ctx, Approval{Agent: seat.Agent, Command: command}):
		return errors.New("the user did not approve this command. Do not repeat it; find another way, or say what you could not do")
	}
	return nil
}

// withinType refuses a command that the type's own rules do not grant.
func withinType(t agenttypes.Type, command string) error {
	if len(t.Deny) == 0 && slices.Contains(t.Commands(), "bash") {
		return nil
	}
	line, err := shellrule.Parse(command)
	if err != nil {
		return fmt.Errorf("the command cannot be checked against your rules: %w. Write it more simply", err)
	}
	if rule, part, found := line.Matching(rules(t.Deny)); found {
		return fmt.Errorf("`%s` is denied to you by the rule %s", part, rule)
	}
	if part, ok := line.Uncovered(rules(t.Commands())); !ok {
		return fmt.Errorf("`%s` is not among the commands that you may run: %s", part, strings.Join(t.Commands(), ", "))
	}
	return nil
}

// rules parses entries that have been checked already.
func rules(entries []string) []shellrule.Rule {
	var parsed []shellrule.Rule
	for _, entry := range entries {
		if rule, err := shellrule.ParseRule(entry); err == nil {
			parsed = append(parsed, rule)
		}
	}
	return parsed
}
