package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// Approval is a request to run a command that the rules leave to the user.
type Approval struct {
	// Agent is the id of the agent that asks, or a name such as "verify" for a command of the project's.
	Agent, Command string
	// Reason says why the user is asked, and Rules would allow the command without asking.
	Reason string
	Rules  []string
}

// newGate returns the gate for one run.
func (p *Project) newGate() *permit.Gate {
	if !p.opts.Yes && p.opts.Approve == nil {
		return p.commands.Gate(nil)
	}
	return p.commands.Gate(func(ctx context.Context, q permit.Question) bool {
		return p.opts.Yes || p.opts.Approve(ctx, Approval(q))
	})
}

func (p *Project) approve(ctx context.Context, gate *permit.Gate, seat orchestrator.Seat, command string) error {
	t := seat.Type
	err := gate.Check(ctx, permit.Request{Agent: seat.Agent, Command: command, Granted: t.Commands(), Denied: t.Deny, Trusted: p.opts.Config.Trusts(t.Origins["tools"])})
	if unasked, ok := errors.AsType[permit.Unasked](err); ok {
		seat.Notify(unasked.Notice())
	}
	return err
}

// Untrusted says in a line which of the project's settings were ignored, or is "".
func (p *Project) Untrusted() string {
	keys := map[string][]string{} // by file
	for _, grant := range p.opts.Config.Ignored() {
		file := configs.ProjectFile
		if line := strings.LastIndexByte(grant.Origin, ':'); line > 0 {
			file = filepath.Base(grant.Origin[:line])
		}
		if !slices.Contains(keys[file], grant.Key) {
			keys[file] = append(keys[file], grant.Key)
		}
	}
	var places []string
	for _, file := range slices.Sorted(maps.Keys(keys)) {
		places = append(places, text.List(keys[file])+" in "+file)
	}
	if places == nil {
		return ""
	}
	return fmt.Sprintf("ignored %s, because the project is not trusted; read them, then run muster trust or pass --trust", strings.Join(places, ", and "))
}

// ownFiles returns a test of whether a slash path from the project's folder configures muster.
func (p *Project) ownFiles() func(path string) bool {
	c := p.opts.Config
	dir := p.opts.Dir
	own := slices.Concat(
		[]string{filepath.Join(dir, configs.MCPFile)},
		c.Files,
		c.SkillFolders(dir, p.opts.Env),
		configs.AgentFolders(dir, p.opts.Env),
	)
	for _, t := range p.types.All() {
		if t.PromptFile != "" {
			own = append(own, t.PromptFile)
		}
	}
	return func(path string) bool {
		if configs.IsProjectFile(path) {
			return true
		}
		// Some file systems ignore case.
		path = strings.ToLower(filepath.Join(dir, path)) + string(filepath.Separator)
		return slices.ContainsFunc(own, func(own string) bool {
			return strings.HasPrefix(path, strings.ToLower(own)+string(filepath.Separator))
		})
	}
}
