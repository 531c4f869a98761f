package muster

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/instructions"
	"github.com/muster/muster/internal/proc"
	"github.com/muster/muster/internal/sandbox"
)

// Protection says what the operating system enforces on commands.
type Protection struct {
	// Confined is false if there is no sandbox.
	Confined bool `json:"confined"`
	// Complete is false if, besides, the network cannot be turned off.
	Complete bool `json:"complete"`
	// Summary says in a line what is enforced, or why nothing is.
	Summary string `json:"summary"`
	// Gaps are what a sandbox leaves open on this machine.
	Gaps []string `json:"gaps"`
}

func (p *Project) confined() bool {
	return p.opts.Config.Sandbox.Mode != configs.SandboxOff && sandbox.Probe().Files
}

// leaksNetwork reports whether commands get a network that the settings do not give them.
func (p *Project) leaksNetwork() bool {
	return sandbox.Probe().Network == sandbox.NetworkOpen && !p.opts.Config.Sandbox.Network
}

// Protection returns what holds for this project's commands on this machine.
func (p *Project) Protection() Protection {
	const consequence = "; commands need a rule, an approval or --yes, and types that do not write have no open shell"
	settings := p.opts.Config.Sandbox
	if settings.Mode == configs.SandboxOff {
		return Protection{Summary: "none (sandbox.mode is off)" + consequence, Gaps: []string{}}
	}
	support := sandbox.Probe()
	if !support.Files {
		return Protection{Summary: "none (" + support.Mechanism + ")" + consequence, Gaps: []string{}}
	}
	network := "network off"
	if settings.Network {
		network = "network on (sandbox.network)"
	} else if p.leaksNetwork() {
		network = "network ON (this system cannot turn it off)"
	}
	summary := fmt.Sprintf("%s: writes confined, credentials hidden, %s", support.Mechanism, network)
	return Protection{Confined: true, Complete: !p.leaksNetwork(), Summary: summary, Gaps: append([]string{}, support.Gaps...)}
}

// checkSandbox enforces sandbox.mode: required.
func (p *Project) checkSandbox() error {
	c := p.opts.Config
	if c.Sandbox.Mode != configs.SandboxRequired || p.Protection().Complete {
		return nil
	}
	return fmt.Errorf("%s: sandbox.mode is required, but this machine gives: %s. Use Linux 6.7 or later with Landlock, or set it to auto",
		cmp.Or(c.Origins["sandbox.mode"], "the configuration"), p.Protection().Summary)
}

// ceiling lowers a type to what this run allows.
func (p *Project) ceiling(t agenttypes.Type) agenttypes.Type {
	drop := func(match func(entry string) bool) { t.Tools = slices.DeleteFunc(slices.Clone(t.Tools), match) }
	if p.opts.ReadOnly {
		wrote := t.Writer()
		drop(func(entry string) bool {
			// A writer's patterns may write, and only the kernel could stop them.
			return entry == "write" || entry == "edit" || wrote && !p.confined() && strings.HasPrefix(entry, "bash(")
		})
		if t.Writes = nil; wrote || t.Has("task") {
			t.Prompt = strings.TrimSpace(t.Prompt) + "\n\nThis run is read-only: no agent can change a file. Where a change is asked for, describe it."
		}
	}
	if !t.Writer() && !p.confined() {
		drop(func(entry string) bool { return entry == "bash" })
	}
	return t
}

// rights are what one kind of command may do.
type rights struct {
	writes, network bool
	// setting is the key that would turn the network on.
	setting string
	// readable returns more that it must be able to read.
	readable func() []string
}

func (p *Project) agentRights(t agenttypes.Type, readable func() []string) rights {
	r := rights{writes: t.Writer(), network: p.opts.Config.Sandbox.Network, setting: "sandbox.network", readable: readable}
	if t.Network != nil {
		r.network, r.setting = *t.Network, "agents."+t.Name+".network"
	}
	return r
}

// confine returns a function that fits a command with the environment and sandbox for its folder.
func (p *Project) confine(r rights) func(*proc.Command) {
	env, state := p.opts.Env, p.state().Project(p.opts.Dir)
	return func(c *proc.Command) {
		c.Project, c.Secrets = p.opts.Dir, p.secrets()
		if c.Env, c.Withheld = p.commandEnv(c.Secrets); !p.confined() {
			return
		}
		top, private := state.Checkout(c.Dir)
		if !private {
			top = c.Dir
		}
		c.Sandbox = &sandbox.Policy{
			Hidden:   []string{env.StateDir(), env.ConfigDir()},
			Readable: []string{top, state.Store(), c.SpillDir},
			Network:  r.network, NetworkSetting: r.setting, Home: env.Home(), CacheDir: state.BuildCache(env.CacheDir()),
		}
		if r.readable != nil {
			c.Sandbox.Readable = append(c.Sandbox.Readable, r.readable()...)
		}
		if !r.writes || p.opts.ReadOnly && !private {
			return
		}
		if c.Sandbox.Writable = []string{top}; !p.opts.ReadOnly {
			c.Sandbox.Writable = append(c.Sandbox.Writable, p.opts.Config.Sandbox.Writable...)
		}
		if !private {
			folders := instructions.Ancestors(top)
			c.Sandbox.Protected = []string{filepath.Join(folders[len(folders)-1], ".git")}
		}
	}
}

// private reports whether path is or holds something that commands may not read.
func (p *Project) private(path string) bool {
	env := p.opts.Env
	return sandbox.Conceals(sandbox.Policy{Home: env.Home(), Hidden: []string{env.StateDir(), env.ConfigDir()}}, env.List(), path)
}

// commandEnv returns the environment without keys and tokens, and the names that it lacks.
func (p *Project) commandEnv(secrets []string) (env, withheld []string) {
	all, pass := p.opts.Env.List(), p.opts.Config.Sandbox.Env
	env = sandbox.Scrub(all, pass)
	// A key may go by any name.
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return !slices.Contains(pass, name) && slices.Contains(secrets, strings.TrimSpace(value))
	})
	for _, entry := range all {
		if name, _, _ := strings.Cut(entry, "="); !slices.Contains(env, entry) {
			withheld = append(withheld, name)
		}
	}
	return env, withheld
}
